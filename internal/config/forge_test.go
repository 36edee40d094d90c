package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestForgeSettings(t *testing.T) {
	const good = "{kind: gitea, url: 'https://example.com:3000/git/', token_env: T}"
	for forges, want := range map[string]string{
		good:              "<nil>",
		good + "," + good: "forges[1]: url is that of forges[0]",
		"{kind: svn, url: 'https://example.com', token_env: T}":             "use github, gitlab",
		"{kind: gitea, url: example.com, token_env: T}":                     "not an http or https URL",
		"{kind: gitea, url: 'https://example.com/api/v1', token_env: T}":    "address of the API",
		"{kind: gitea, url: 'https://u:SECRET@example.com', token_env: T}":  "holds a login",
		"{kind: gitea, url: 'https://example.com'}":                         "token_env",
		"{kind: github, url: 'https://example.com', token_env: ghp_SECRET}": "not a variable's name",
		"{kind: gitea, url: 'https://example.com', token: SECRET}":          "name that in token_env",
	} {
		_, err := parse([]byte("forges: ["+forges+"]"), t.TempDir())
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%s: got %q, want %q in it, and no secret", forges, got, want)
		}
	}
}
