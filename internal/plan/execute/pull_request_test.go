package execute

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/model/scripted"
)

const proposes = ", pull_request: true, allow_no_blind_tests: true"

func (f *fixture) onForge() *forgetest.StandIn {
	forge := forgetest.NewStandIn(f.t, config.ForgeGitHub)
	forge.Publish(f.t, f.repo)
	f.options.Config.Forges = []config.Forge{forge.Config()}
	return forge
}

func TestEachTasksPullRequestHasThePlansIdInItsBranch(t *testing.T) {
	f := newFixture(t)
	forge := f.onForge()
	start := f.repo.Git("rev-parse", "main")
	c := f.run("", "id: a, "+creates("a")+proposes, "id: b, depends_on: a, "+creates("b")+proposes)
	f.wantEnd(c, "goal_achieved: passed passed")
	f.wantEnd(f.resume(), "goal_achieved: passed passed")

	pulls := forge.State().Pulls
	f.equal("pull requests", len(pulls), 2)
	if !regexp.MustCompile(`^code-runner/plan\.[0-9a-f]{8}-a$`).MatchString(pulls[0].Head) {
		t.Errorf("the first branch is %s", pulls[0].Head)
	}
	f.equal("their bases", []string{pulls[0].Base, pulls[1].Base}, []string{"main", pulls[0].Head})
	f.equal("the evidence", c.Evidence["b"].PullRequest.Number, 2)
	f.equal("main", f.repo.Git("rev-parse", "main"), start)
}

func TestTheNextRunOpensAPullRequestThatTheForgeRefused(t *testing.T) {
	f := newFixture(t)
	forge := f.onForge()
	model, err := scripted.Start()
	f.check(err)
	t.Cleanup(model.Close)
	model.Script("done before", scripted.Do())
	f.options.Config.Backends = map[string]config.Backend{"main": {API: config.APIOpenAIChat, BaseURL: model.URL(), Model: "scripted"}}
	forge.Change(func(s *forgetest.State) {
		s.Intercept = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			if forgetest.Opens(r) {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			serve(w, r)
		}
	})
	c := f.run("", "id: a, "+creates("a")+proposes)
	f.equal("the reason", c.Evidence["a"].Reason, "forge_unavailable")

	forge.Change(func(s *forgetest.State) { s.Intercept = nil })
	f.wantEnd(f.resume(), "goal_achieved: passed")
	f.equal("commits", forge.Bare.Git("rev-list", "--count", "main.."+forge.State().Pulls[0].Head), "1")
}
