package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/document"
)

// The files in a state directory through which clients find its embedded server.
const (
	AddressFile = "nats.url"
	TokenFile   = "nats.token"
)

// ErrNoServer means that no URL was given and no worker embeds a server in the state directory.
var ErrNoServer = errors.New("no NATS server")

func noServer(cfg *config.Config) error {
	return fmt.Errorf("%w in %s: start `code-runner worker` with the same --state-dir, or name a server with --nats", ErrNoServer, cfg.StateDir)
}

// locate returns the servers to dial, and the settings that hold for them.
func locate(cfg *config.Config, urls string) (config.NATS, error) {
	urls = cmp.Or(urls, cfg.Fleet.NATS.URL)
	embedded, err := ReadSecret(filepath.Join(cfg.StateDir, AddressFile))
	switch {
	case urls == "" && errors.Is(err, fs.ErrNotExist):
		return config.NATS{}, noServer(cfg)
	case urls == "" && err != nil:
		return config.NATS{}, fmt.Errorf("find the embedded NATS server: %w", err)
	case urls == "" || embedded == urls || embedded == "nats://"+urls:
		// The state directory's token goes to its own server and to no other.
		return config.NATS{URL: embedded, TokenFile: filepath.Join(cfg.StateDir, TokenFile)}, nil
	}
	for one := range strings.SplitSeq(urls, ",") {
		one = strings.TrimSpace(one)
		if !strings.Contains(one, "://") {
			one = "nats://" + one
		}
		// The parser's own error would quote a password.
		if u, err := url.Parse(one); err != nil || (strings.Contains(one, "@") && u.User == nil) {
			return config.NATS{}, errors.New("the NATS URL does not parse: write nats://host:port, and put a login under fleet.nats")
		}
	}
	outside := cfg.Fleet.NATS
	outside.URL = urls
	return outside, nil
}

func login(cfg config.NATS) ([]nats.Option, error) {
	credential, err := credential(cfg)
	if err != nil {
		return nil, fmt.Errorf("read the NATS login: %w", err)
	}
	options := []nats.Option{credential}
	if cfg.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(cfg.InboxPrefix))
	}
	if cfg.TLS.CAFile != "" || cfg.TLS.CertFile != "" {
		options = append(options, nats.ClientTLSConfig(certificate(cfg.TLS.CertFile, cfg.TLS.KeyFile), authorities(cfg.TLS.CAFile)))
	}
	if cfg.TLS.HandshakeFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	return options, nil
}

// credential returns nil, which nats.Connect skips, when cfg names no login.
func credential(cfg config.NATS) (nats.Option, error) {
	switch {
	case cfg.CredsFile != "":
		return credsFile(cfg.CredsFile)
	case cfg.NkeyFile != "":
		return nkeyFile(cfg.NkeyFile)
	case cfg.TokenFile != "":
		token, err := ReadSecret(cfg.TokenFile)
		return nats.Token(token), err
	case cfg.TokenEnv != "":
		token, err := secretVariable("token_env", cfg.TokenEnv)
		return nats.Token(token), err
	case cfg.User != "":
		password, err := secretVariable("password_env", cfg.PasswordEnv)
		return nats.UserInfo(cfg.User, password), err
	}
	return nil, nil
}

// ReadSecret returns the one line of a file such as [TokenFile].
func ReadSecret(path string) (string, error) {
	const limit = 64 << 10
	data, err := document.ReadFile(path, limit)
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("%s is larger than the limit of %d KiB for a secret: name the file that holds only the token", path, limit>>10)
	}
	text, err := document.Text(data)
	return strings.TrimSpace(text), err
}

// secretVariable does not quote name, which may be the secret written in the wrong place.
func secretVariable(setting, name string) (string, error) {
	value := strings.TrimRight(os.Getenv(name), "\r\n") // a file of variables may have CRLF
	if value != "" {
		return value, nil
	}
	return "", fmt.Errorf("the variable that fleet.nats.%s names is not set: export it, and give its name there, not its value", setting)
}

// withoutLogins returns a list of server URLs with no user, password or token in it.
func withoutLogins(urls string) string {
	list := strings.Split(urls, ",")
	for i, one := range list {
		list[i] = one[strings.LastIndexByte(one, '@')+1:]
	}
	return strings.Join(list, ",")
}
