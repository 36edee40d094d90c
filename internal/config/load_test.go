package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const twoBackends = `
backends:
  main: {api: openai-chat, base_url: "http://127.0.0.1:1/v1", model: small, aliases: codex, price: {input: "0.5", output: 2}}
  big: {api: openai-chat, base_url: "http://127.0.0.1:1/v1", model: large}
`

func loadText(t *testing.T, text string) (*Config, string, error) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(file)
	return c, dir, err
}

func TestLoadReadsShortFormsOverTheDefaults(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	got, dir, err := loadText(t, "\ufeff"+strings.ReplaceAll(`
x-shared: &shared {api: openai-chat, base_url: "http://127.0.0.1:1/v1"}
state_dir: state
output_roots: ~/results
repos: [../src/*, "~/code/**", /srv/**, "git@git.example.com:team/*", "https://git.example.com/**", "**"]
backends:
  main: {<<: *shared, model: 3.10, params: {temperature: 0.2, stream_options: null}}
git: {sign: "yes", branches: null, author: A Bot <bot@example.com>}
disk: {mirrors: 1.5 GiB, artifacts: 512MB}
fleet: {ack_wait: 2m, max_attempts: "4", retention: 7d}
`, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.StateDir, want.OutputRoots = dir+"/state", []string{"/home/u/results"}
	want.Repos = []string{filepath.Dir(dir) + "/src/*", "/home/u/code/**", "/srv/**", "git@git.example.com:team/*", "https://git.example.com/**", "**"}
	want.Backends = map[string]Backend{"main": {
		API: APIOpenAIChat, BaseURL: "http://127.0.0.1:1/v1", Model: "3.10",
		Params: map[string]any{"temperature": 0.2, "stream_options": nil},
	}}
	want.Git = Git{Sign: true, Branches: []string{"**"}, Author: "A Bot <bot@example.com>"}
	want.Disk.Mirrors, want.Disk.Artifacts = 3<<29, 512e6
	want.Fleet.AckWait, want.Fleet.MaxAttempts, want.Fleet.Retention = 2*time.Minute, 4, 7*24*time.Hour
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Config{})); diff != "" {
		t.Error(diff)
	}
	if name, email := got.Git.Identity(); name != "A Bot" || email != "bot@example.com" {
		t.Errorf("identity is %q, %q", name, email)
	}
}

func TestLoadNamesTheKeyAndTheFix(t *testing.T) {
	for text, says := range map[string]string{
		"repos: []\nsandbox:\n  alow_network: true":       `line 3: sandbox: unknown key "alow_network"; the nearest known key is allow_network`,
		`{"statedir": "x", "repo": "y"}`:                  "state_dir\nline 1: unknown key \"repo\"; the nearest known key is repos",
		"fleet: {ack_wait: 60}":                           `fleet.ack_wait: "60" is not a duration; write one with its unit`,
		"fleet: {max_attempts: -1}":                       "fleet.max_attempts",
		"disk: {mirrors: lots}":                           "disk.mirrors: \"lots\" is not a size; write one such as",
		"disk: {mirrors: 99999999999TB}":                  "larger than any disk",
		"git: {sign: maybe}":                              "write true or false",
		"git: {author: bot@example.com}":                  `"Name <mail>"`,
		"git: {author: \"A\\nB <a@example.com>\"}":        `"Name <mail>"`,
		"git: {blind_gate: before}":                       "write before_apply",
		"git: {branches: 'release/[0-9'}":                 "git.branches",
		"state_dir: $DATA/state":                          "only ~ and $HOME are expanded",
		"sandbox: none":                                   "sandbox: this is a single value, not a map",
		"{schema_version: 2, later: x}":                   "reads 1: upgrade",
		"backends: {main: {price: {input: 3}}}":           "backends.main.price: output is missing",
		"backends: {main: {price: {input: , output: 1}}}": "input is missing",
		"- a":                                    "a list, not a map",
		"backends: {main: {api_key: sk-secret}}": "api_key_env",
		"backends: {main: {api: openai-chat}}":   "backends.main: model is missing",
		twoBackends + "default_backend: mian":    "use one of big, main",
		twoBackends + "  codex: {}":              `"codex" already names the backend codex`,
	} {
		_, dir, err := loadText(t, text)
		if err == nil || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), dir) || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%q: got %v, want %q", text, err, says)
		}
	}
}

func TestOnlyTheDefaultFileMayBeAbsent(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "relative")
	t.Setenv("XDG_STATE_HOME", "/var/state")
	if want := home + "/.config/code-runner/config.yaml"; DefaultPath() != want {
		t.Errorf("the default path is %s, want %s", DefaultPath(), want)
	}
	c, err := Load("")
	if err != nil || c.StateDir != "/var/state/code-runner" || c.validate() != nil {
		t.Errorf("got %+v, %v", c, err)
	}
	if _, err := Load(DefaultPath()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a named file that is absent gives %v", err)
	}
}

func TestBackendByName(t *testing.T) {
	if _, _, err := Default().Backend("codex"); !errors.Is(err, ErrNoBackend) {
		t.Errorf("with no backends: %v", err)
	}
	c, _, err := loadText(t, twoBackends)
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := c.Backend(""); err == nil || !strings.Contains(err.Error(), "default_backend") {
		t.Errorf("with two backends and no default: %v", err)
	}
	c.DefaultBackend = "codex"
	for name, want := range map[string]string{"": "main", "codex": "main", "big": "big", "other": ""} {
		if got, _, err := c.Backend(name); got != want || (err != nil) != (want == "") {
			t.Errorf("Backend(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestUseModel(t *testing.T) {
	c, _, err := loadText(t, twoBackends)
	if err != nil {
		t.Fatal(err)
	}
	for model, says := range map[string]string{"gpt": "PROVIDER/NAME", "openai/": "PROVIDER/NAME", "acme/x": "ollama", "local/x": "--base-url"} {
		if err := c.UseModel(model, ""); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("UseModel(%q) = %v, want %q", model, err, says)
		}
	}
	if err := c.UseModel("local/small", "http://127.0.0.1:1/v1"); err != nil {
		t.Fatal(err)
	}
	if _, b, _ := c.Backend(""); b.Price == nil || b.Price.Input != 0.5 {
		t.Errorf("the configured price of the same model is lost: %+v", b)
	}
	if err := c.UseModel("openrouter/vendor/model:free", ""); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", "big", "anything"} {
		if _, b, err := c.Backend(name); err != nil || b.Model != "vendor/model:free" || b.APIKeyEnv != "OPENROUTER_API_KEY" || b.Price != nil {
			t.Errorf("Backend(%q) = %+v, %v", name, b, err)
		}
	}
}

func TestSizeReadsWhatItWrites(t *testing.T) {
	for text, want := range map[string]Size{"0": 0, "12B": 12, "2kB": 2000, "4g": 4 << 30, "1.5MiB": 3 << 19, "2Ti": 2 << 40} {
		var got, again Size
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%s reads as %d, %v", text, got, err)
		}
		if err := again.UnmarshalText([]byte(got.String())); err != nil || again != want && text != "2kB" {
			t.Errorf("%s is written as %s", text, got)
		}
	}
}

func TestUseRepos(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", "/home/u")
	c := Default()
	if err := c.UseRepos([]string{".", "~/src/**", "git@git.example.com:a"}); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{dir, "/home/u/src/**", "git@git.example.com:a"}, c.Repos); diff != "" {
		t.Error(diff)
	}
	if err := c.UseRepos([]string{"/src/[a"}); err == nil || !strings.Contains(err.Error(), "--repo") {
		t.Errorf("a bad glob gives %v", err)
	}
}
