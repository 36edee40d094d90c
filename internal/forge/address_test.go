package forge

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestMatch(t *testing.T) {
	forges := Known(&config.Config{Forges: []config.Forge{
		{Kind: "gitea", URL: "https://example.com/git/"},
		{Kind: "gitlab", URL: "https://Lab.example.com"},
		{Kind: "github", URL: "http://two.example.com:3000"},
		{Kind: "gitea", URL: "http://two.example.com:4000"},
		{Kind: "gitea", URL: "http://[::1]:3000"},
	}}, true)
	for address, want := range map[string]string{
		"https://u:SECRET@example.com:443/git/o/r.git/": "https://example.com/git/o/r",
		"git@example.com:o/r.git":                       "https://example.com/git/o/r",
		"git@example.com:git/r.git":                     "https://example.com/git/git/r",
		"ssh://git@example.com:2222/o/r":                "https://example.com/git/o/r",
		"LAB.example.com:a/b/c.git":                     "https://lab.example.com/a/b/c",
		"ssh://git@altssh.lab.example.com:443/a/b":      "https://lab.example.com/a/b",
		"http://two.example.com:4000/o/r":               "http://two.example.com:4000/o/r",
		"git@[::1]:o/r":                                 "http://[::1]:3000/o/r",
		"git@two.example.com:o/r":                       "may be on",
		"https://example.com/gitx/o/r":                  "no configured forge",
		"https://u:SECRET@example.com:8443/git/o/r":     "no configured forge",
		"https://lab.example.com.example.org/o/r":       "no configured forge",
		"https://lab.example.com@example.org/o/r":       "no configured forge",
		"/srv/example.com/o/r":                          "no configured forge",
		"file://example.com/o/r":                        "no configured forge",
		"https://example.com/git/a/b/c":                 "does not name an owner and a repository",
		"https://lab.example.com/o/%2e%2e/r":            "does not name an owner and a repository",
	} {
		r, err := Match(forges, address)
		if err == nil {
			equal(t, address, r.URL(), want)
			continue
		}
		says(t, err, want)
		equal(t, "the error has the password", strings.Contains(err.Error(), "SECRET"), false)
	}
}

// This makes no request.
func TestThePublicForgesAreOnlyForAPersonsOwnCommands(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "")
	t.Setenv("GH_TOKEN", "gh")
	t.Setenv("GITLAB_TOKEN", "lab\n")
	t.Setenv("OWN", "own")
	resolve := func(cfg config.Config, worker bool, address string) string {
		r, err := Match(Known(&cfg, worker), address)
		if err != nil {
			return "none"
		}
		return r.forge.api + " " + r.forge.token
	}
	own := config.Config{Forges: []config.Forge{{Kind: "github", URL: "https://github.com/", TokenEnv: "OWN"}}}
	equal(t, "GitHub", resolve(config.Config{}, false, "git@github.com:o/r.git"), "https://api.github.com gh")
	equal(t, "GitLab", resolve(config.Config{}, false, "https://gitlab.com/a/b/c"), "https://gitlab.com/api/v4 lab")
	equal(t, "a worker", resolve(config.Config{}, true, "git@github.com:o/r.git"), "none")
	equal(t, "an entry", resolve(own, false, "git@github.com:o/r.git"), "https://api.github.com own")
	t.Setenv("GITHUB_TOKEN", "first")
	equal(t, "both variables", resolve(config.Config{}, false, "https://github.com/o/r"), "https://api.github.com first")
}
