package briefing

import "testing"

func TestHoldsSecrets(t *testing.T) {
	for name, want := range map[string]bool{
		".env.local": true, "config/secrets.prod.yaml": true, "secrets/db.yaml": true, "deploy/service-account-ci.json": true,
		"secrets.py": false, "internal/secrets/store.go": false, "docs/secrets.md": false, "k8s/service-account.yaml": false,
	} {
		if holdsSecrets(name) != want {
			t.Errorf("%s: got %t", name, !want)
		}
	}
}
