package fleet_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"golang.org/x/text/encoding/unicode"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fleet"
)

// selfSigned returns one certificate that serves as the CA's, the server's and the client's.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	Check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	cert := Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return TempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		TempFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(private))}))
}

// operatorMode returns a server's config, and the creds file of a user that it trusts.
func operatorMode(t *testing.T) (conf, credsFile string) {
	operator, account, user := Must(nkeys.CreateOperator()), Must(nkeys.CreateAccount()), Must(nkeys.CreateUser())
	conf = fmt.Sprintf("operator: %q\nresolver: MEMORY\nresolver_preload: {%s: %q}",
		Must(jwt.NewOperatorClaims(Must(operator.PublicKey())).Encode(operator)),
		Must(account.PublicKey()), Must(jwt.NewAccountClaims(Must(account.PublicKey())).Encode(operator)))
	return conf, TempFile(t, Must(jwt.FormatUserConfig(Must(jwt.NewUserClaims(Must(user.PublicKey())).Encode(account)), Must(user.Seed()))))
}

// asUTF16 returns a copy of a file, as > writes it in Windows PowerShell.
func asUTF16(t *testing.T, path string) string {
	text := strings.ReplaceAll(string(Must(os.ReadFile(path))), "\n", "\r\n")
	return TempFile(t, Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))))
}

func TestLogins(t *testing.T) {
	t.Setenv("TEST_NATS_SECRET", "s3cret")
	cert, key := selfSigned(t)
	user := Must(nkeys.CreateUser())
	operator, creds := operatorMode(t)
	const token = `authorization {token: "s3cret"}`
	t.Setenv("TEST_NATS_CRLF", "s3cret\r") // as a shell reads it from a file with CRLF
	nkey := fmt.Sprintf("authorization {users: [{nkey: %s}]}", Must(user.PublicKey()))
	seed := TempFile(t, Must(user.Seed()))
	mutual := fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}", cert, key)
	for name, c := range map[string]struct {
		server string
		login  config.NATS
	}{
		"token_file": {token, config.NATS{TokenFile: TempFile(t, []byte("\ufeffs3cret\r\n"))}},
		"token_env":  {token, config.NATS{TokenEnv: "TEST_NATS_SECRET"}},
		"user":       {`authorization {user: u, password: "s3cret"}`, config.NATS{User: "u", PasswordEnv: "TEST_NATS_SECRET"}},
		"nkey_file":  {nkey, config.NATS{NkeyFile: seed}},
		"creds_file": {operator, config.NATS{CredsFile: creds}},
		"tls":        {mutual, config.NATS{TLS: config.TLS{CAFile: cert, CertFile: cert, KeyFile: key}}},

		"token_env from Windows":  {token, config.NATS{TokenEnv: "TEST_NATS_CRLF"}},
		"nkey_file from Windows":  {nkey, config.NATS{NkeyFile: asUTF16(t, seed)}},
		"creds_file from Windows": {operator, config.NATS{CredsFile: asUTF16(t, creds)}},
		"tls from Windows":        {mutual, config.NATS{TLS: config.TLS{CAFile: asUTF16(t, cert), CertFile: asUTF16(t, cert), KeyFile: asUTF16(t, key)}}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := config.Default()
			cfg.StateDir = t.TempDir()
			address := OutsideServer(t, TempFile(t, []byte(c.server)))
			_, err := fleet.Connect(t.Context(), cfg, address, nil)
			WantError(t, err, "fleet.nats")
			cfg.Fleet.NATS = c.login
			cfg.Fleet.NATS.URL = address
			client, err := fleet.Connect(t.Context(), cfg, "", nil)
			Check(t, err)
			client.Close()
		})
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	cfg := config.Default()
	cfg.StateDir = t.TempDir()
	address := OutsideServer(t, TempFile(t, []byte(`authorization {token: "right"}`)))
	for _, url := range []string{"nats://s3cret@%s", "nats://u:s3cret@%s", "u:s3cret@%s", "nats://u:s3cret%%zz@%s", "nats://u:s3cret/x@%s", "nats://u:s3cret,x@%s"} {
		if _, err := fleet.Connect(t.Context(), cfg, fmt.Sprintf(url, address), nil); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v", url, err)
		}
	}
	client := Must(fleet.Connect(t.Context(), cfg, "nats://right@"+address, nil))
	defer client.Close()
	if client.URL() != address {
		t.Errorf("the URL for logs is %s", client.URL())
	}
}

func TestAFileTooLargeForASecretIsRefused(t *testing.T) {
	_, err := fleet.ReadSecret(TempFile(t, make([]byte, 1<<20)))
	WantError(t, err, "limit of 64 KiB")
}
