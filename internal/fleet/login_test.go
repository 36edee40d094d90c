package fleet

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/coderunner/code-runner/internal/config"
)

func tempFile(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, text, 0o600))
	return path
}

// outsideServer starts a server from a config file, on loopback, and returns its host and port.
func outsideServer(t *testing.T, conf string) string {
	t.Helper()
	options, err := server.ProcessConfigFile(conf)
	check(t, err)
	options.Host, options.Port, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, t.TempDir(), true
	options.JetStreamMaxStore = 1 << 40
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	eventually(t, "the server", func() bool { return s.ReadyForConnections(time.Second) })
	return s.Addr().String()
}

// selfSigned returns one certificate that serves as the CA's, the server's and the client's.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	cert := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
}

// operatorMode returns a server's config, and the creds file of a user that it trusts.
func operatorMode(t *testing.T) (conf, credsFile string) {
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	conf = fmt.Sprintf("operator: %q\nresolver: MEMORY\nresolver_preload: {%s: %q}",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		must(account.PublicKey()), must(jwt.NewAccountClaims(must(account.PublicKey())).Encode(operator)))
	return conf, tempFile(t, must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed()))))
}

func TestLogins(t *testing.T) {
	t.Setenv("TEST_NATS_SECRET", "s3cret")
	cert, key := selfSigned(t)
	user := must(nkeys.CreateUser())
	operator, creds := operatorMode(t)
	const token = `authorization {token: "s3cret"}`
	for name, c := range map[string]struct {
		server string
		login  config.NATS
	}{
		"token_file": {token, config.NATS{TokenFile: tempFile(t, []byte("\ufeffs3cret\r\n"))}},
		"token_env":  {token, config.NATS{TokenEnv: "TEST_NATS_SECRET"}},
		"user":       {`authorization {user: u, password: "s3cret"}`, config.NATS{User: "u", PasswordEnv: "TEST_NATS_SECRET"}},
		"nkey_file":  {fmt.Sprintf("authorization {users: [{nkey: %s}]}", must(user.PublicKey())), config.NATS{NkeyFile: tempFile(t, must(user.Seed()))}},
		"creds_file": {operator, config.NATS{CredsFile: creds}},
		"tls": {
			fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}", cert, key),
			config.NATS{TLS: config.TLS{CAFile: cert, CertFile: cert, KeyFile: key}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := config.Default()
			cfg.StateDir = t.TempDir()
			address := outsideServer(t, tempFile(t, []byte(c.server)))
			_, err := Connect(t.Context(), cfg, address, nil)
			wantError(t, err, "fleet.nats")
			cfg.Fleet.NATS = c.login
			cfg.Fleet.NATS.URL = address
			client, err := Connect(t.Context(), cfg, "", nil)
			check(t, err)
			client.Close()
		})
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	cfg := config.Default()
	cfg.StateDir = t.TempDir()
	address := outsideServer(t, tempFile(t, []byte(`authorization {token: "right"}`)))
	for _, url := range []string{"nats://s3cret@%s", "nats://u:s3cret@%s", "u:s3cret@%s", "nats://u:s3cret%%zz@%s", "nats://u:s3cret/x@%s", "nats://u:s3cret,x@%s"} {
		if _, err := Connect(t.Context(), cfg, fmt.Sprintf(url, address), nil); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v", url, err)
		}
	}
	client := must(Connect(t.Context(), cfg, "nats://right@"+address, nil))
	defer client.Close()
	if client.URL() != address {
		t.Errorf("the URL for logs is %s", client.URL())
	}
}

func TestTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	cfg, ctx := config.Default(), t.Context()
	cfg.StateDir = t.TempDir()
	_, err := Connect(ctx, cfg, "", nil)
	wantIs(t, err, ErrNoServer)

	var log strings.Builder
	first := must(Embed(cfg.StateDir, "127.0.0.1:0", hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Trace})))
	defer first.Close()
	if mode := must(os.Stat(filepath.Join(cfg.StateDir, TokenFile))).Mode(); mode != 0o600 {
		t.Errorf("the token's mode is %s", mode)
	}
	stranger := *cfg
	stranger.StateDir = t.TempDir()
	_, err = Connect(ctx, &stranger, first.URL(), nil)
	wantError(t, err, "Authorization")
	_, err = Embed(cfg.StateDir, "127.0.0.1:0", nil)
	wantError(t, err, "--nats "+first.URL())
	_, err = Embed(stranger.StateDir, strings.TrimPrefix(first.URL(), "nats://"), nil)
	wantError(t, err, "is in use")

	client := must(Connect(ctx, cfg, first.URL(), nil))
	id := must(client.Submit(ctx, "", []byte("{}")))
	client.Close()
	first.Close()
	if token := must(readSecret(filepath.Join(cfg.StateDir, TokenFile))); strings.Contains(log.String(), "ready") || strings.Contains(log.String(), token) {
		t.Errorf("the log holds the token or the worker's word:\n%s", &log)
	}

	second := must(Embed(cfg.StateDir, "127.0.0.1:0", nil))
	defer second.Close()
	client = must(Connect(ctx, cfg, "", nil))
	defer client.Close()
	if job := must(client.Job(ctx, id)); job.State != StateQueued {
		t.Errorf("after a restart the job is %+v", job)
	}
}

func TestLimitsFollowTheConfig(t *testing.T) {
	r := newRig(t, func(cfg *config.Config) { cfg.Fleet.MaxBytes.Tasks = 1 << 20 })
	job := []byte(strings.Repeat(" ", 600<<10))
	r.submit("", job)
	_, err := r.Submit(t.Context(), "", job)
	wantError(t, err, "the queue is full")
	_, err = r.Submit(t.Context(), "a.>", nil)
	wantError(t, err, "not a queue name")

	r.cfg.Fleet.MaxBytes.Tasks, r.cfg.Fleet.Retention = 2<<20, 2*time.Hour
	r.worker(1, "other")
	r.submit("", job)
	if got := must(r.describe(t.Context(), r.results)).CachedInfo().Config.MaxAge; got != 2*time.Hour {
		t.Errorf("results are kept for %s", got)
	}
}
