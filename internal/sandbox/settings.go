package sandbox

import (
	"encoding/xml"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// certificateVariables name files or folders of CA certificates.
var certificateVariables = []string{
	"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
	"CARGO_HTTP_CAINFO", "PIP_CERT",
}

// credential matches a URL with a user or a query, and a reference to a variable.
var credential = lazyregexp.New(`://[^/\s]*@|://\S*\?|:[^/\s]*@|\$\{`)

// harmless reports whether a setting has a value, with no credential in it.
func harmless(value string) bool { return value != "" && !credential.MatchString(value) }

func setHarmless(env map[string]string, name, value string) {
	if harmless(value) {
		env[name] = value
	}
}

// pass copies host variables to env, if they are harmless.
func (h *host) pass(env map[string]string, names ...string) {
	for _, name := range names {
		setHarmless(env, name, h.env[name])
	}
}

func (h *host) addNetworkSettings() {
	h.pass(h.online, certificateVariables...)
	h.pass(h.online, "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
}

// certificates lists the paths that the host's settings name as trusted.
func (h *host) certificates() (paths []string) {
	for _, name := range certificateVariables {
		for _, path := range filepath.SplitList(h.online[name]) {
			if resolved := hostpath.Real(path); filepath.IsAbs(path) && !isShared(resolved) && !h.holdsHome(resolved) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// parseINI reads the "key = value" lines of a file, whatever their section.
func parseINI(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, "="); ok {
			values[strings.TrimSpace(key)] = strings.Trim(value, " \t\r\n\"")
		}
	}
	return values
}

// cargoSources cuts a Cargo config down to where crates come from. Cargo names
// its cache folders after those addresses, so it finds nothing without them.
func cargoSources(text string) string {
	var config struct {
		Source     map[string]map[string]any `toml:"source,omitempty"`
		Registries map[string]map[string]any `toml:"registries,omitempty"`
	}
	if _, err := toml.Decode(text, &config); err != nil {
		return ""
	}
	wanted := []string{"replace-with", "registry", "index", "protocol", "directory", "local-registry"}
	for _, tables := range []map[string]map[string]any{config.Source, config.Registries} {
		for _, table := range tables {
			for key, value := range table {
				if text, _ := value.(string); !slices.Contains(wanted, key) || !harmless(text) {
					delete(table, key)
				}
			}
		}
	}
	kept, _ := toml.Marshal(config)
	return string(kept)
}

// mavenSettings is the part of a settings.xml that says where artifacts are.
type mavenSettings struct {
	XMLName         xml.Name      `xml:"settings"`
	LocalRepository string        `xml:"localRepository,omitempty"`
	Mirrors         []mavenMirror `xml:"mirrors>mirror"`
}

type mavenMirror struct {
	ID      string `xml:"id"`
	Of      string `xml:"mirrorOf"`
	URL     string `xml:"url"`
	Blocked string `xml:"blocked,omitempty"`
}

// parseMavenSettings returns as much as can be read.
func parseMavenSettings(text string) (settings mavenSettings) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	_ = decoder.Decode(&settings)
	settings.Mirrors = slices.DeleteFunc(settings.Mirrors, func(m mavenMirror) bool { return !harmless(m.URL) })
	return settings
}

func (s mavenSettings) mirrorsOnly() string {
	text, _ := xml.MarshalIndent(mavenSettings{Mirrors: s.Mirrors}, "", "  ")
	return string(text) + "\n"
}
