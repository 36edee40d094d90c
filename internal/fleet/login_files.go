package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/coderunner/code-runner/internal/text"
)

// These stand in for the client library's options, which take no file with a byte order mark.
// Like those, they read their files at each connection, so a renewed login needs no restart.

func readLoginFile(setting, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("fleet.nats.%s: %w", setting, err)
	}
	return text.Unmarked(data), nil
}

func credsFile(path string) (nats.Option, error) {
	const setting = "creds_file"
	user := func() (string, error) {
		data, err := readLoginFile(setting, path)
		if err != nil {
			return "", err
		}
		return nkeys.ParseDecoratedJWT(data)
	}
	_, err := user()
	return nats.UserJWT(user, signWith(setting, path)), err
}

func nkeyFile(path string) (nats.Option, error) {
	const setting = "nkey_file"
	pair, err := readSeed(setting, path)
	if err != nil {
		return nil, err
	}
	defer pair.Wipe()
	public, err := pair.PublicKey()
	return nats.Nkey(public, signWith(setting, path)), err
}

func signWith(setting, path string) nats.SignatureHandler {
	return func(nonce []byte) ([]byte, error) {
		pair, err := readSeed(setting, path)
		if err != nil {
			return nil, err
		}
		defer pair.Wipe()
		return pair.Sign(nonce)
	}
}

func readSeed(setting, path string) (nkeys.KeyPair, error) {
	data, err := readLoginFile(setting, path)
	if err != nil {
		return nil, err
	}
	defer clear(data)
	pair, err := nkeys.ParseDecoratedUserNKey(data)
	if err != nil {
		return nil, fmt.Errorf("fleet.nats.%s: %s: %w; name a file with a user's seed, which starts with SU", setting, path, err)
	}
	return pair, nil
}

// authorities returns nil for no path, which leaves the system's in use.
func authorities(path string) nats.RootCAsHandler {
	if path == "" {
		return nil
	}
	return func() (*x509.CertPool, error) {
		data, err := readLoginFile("tls.ca_file", path)
		if err != nil {
			return nil, err
		}
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("fleet.nats.tls.ca_file: %s holds no certificate: save it in PEM format", path)
		}
		return pool, nil
	}
}

// certificate returns nil for no certFile.
func certificate(certFile, keyFile string) nats.TLSCertHandler {
	if certFile == "" {
		return nil
	}
	return func() (tls.Certificate, error) {
		cert, err := readLoginFile("tls.cert_file", certFile)
		if err != nil {
			return tls.Certificate{}, err
		}
		key, err := readLoginFile("tls.key_file", keyFile)
		if err != nil {
			return tls.Certificate{}, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return pair, fmt.Errorf("fleet.nats.tls: %w; name a certificate and its key, both in PEM format", err)
		}
		return pair, nil
	}
}
