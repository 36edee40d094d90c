package doctor

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
)

func TestForges(t *testing.T) {
	forge := forgetest.NewStandIn(t, config.ForgeGitLab)
	t.Setenv("OLD_TOKEN", "expired")
	for entry, want := range map[config.Forge]string{
		forge.Config(): "ok: gitlab, as alice",
		{Kind: "gitlab", URL: forge.URL, TokenEnv: "OLD_TOKEN"}:             "put a valid token in OLD_TOKEN",
		{Kind: "gitlab", URL: forge.URL, TokenEnv: "NOT_SET"}:               "failed: there is no token",
		{Kind: "gitlab", URL: forge.URL + "/api", TokenEnv: forge.TokenEnv}: "check the forge's kind and url",
	} {
		found := checkForge(t.Context(), entry)
		if got := string(found.Status) + ": " + found.Detail + "; " + found.Fix; !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q in it", entry, got, want)
		}
	}
}
