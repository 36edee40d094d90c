package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestBadRoles(t *testing.T) {
	c := &Config{Backends: map[string]Backend{"main": {}}, Roles: map[string]string{"blind": "main", "tests": "strong", "review": "main"}}
	got := fmt.Sprint(c.validateRoles())
	if !strings.Contains(got, `"blind" is not a role`) || !strings.Contains(got, `roles.tests: no backend is named "strong"`) || strings.Contains(got, "roles.review") {
		t.Errorf("got %s", got)
	}
}

func TestAKeyChoosesAModelOnlyWhereThereIsNone(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "")
	t.Setenv("OPENAI_API_KEY", "made-up")
	t.Setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
	c := Default()
	model, keyEnv, err := c.UseKeyInEnvironment("")
	if err != nil || keyEnv != "OPENAI_API_KEY" || c.Backends[model].BaseURL != "http://127.0.0.1:1/v1" {
		t.Fatalf("got %s from %s (%v): %+v", model, keyEnv, err, c.Backends)
	}
	t.Setenv("ANTHROPIC_API_KEY", "made-up")
	if again, _, _ := c.UseKeyInEnvironment(""); again != "" || c.DefaultBackend != model {
		t.Errorf("%s replaced a configured model", again)
	}
}
