package worker

import (
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/proto"
)

func TestTwoWorkersGiveOneTaskOnePullRequest(t *testing.T) {
	r := NewRig(t)
	forge := forgetest.NewStandIn(t, config.ForgeGitHub)
	forge.Publish(t, r.Repo)
	forge.Change(func(s *forgetest.State) { s.Twins = true })
	r.Config.Forges = []config.Forge{forge.Config()}
	model := NewGate()
	for _, id := range []string{"a", "b"} {
		r.Script(id, model.Wait)
		r.Enqueue("", r.JobText(id, Object{"pull_request": true, "blind_tests": "test -s " + id}))
		startWorker(r, 1)
		Receive(t, "a job", model.Reached)
	}
	close(model.Open)
	r.Expect("a", proto.StatusPass)
	r.Expect("b", proto.StatusPass)

	state := forge.State()
	if commits := forge.Bare.Git("rev-list", "--count", "main..code-runner/task"); len(state.Pulls) != 1 || len(state.Statuses) != 2 || commits != "2" {
		t.Errorf("the branch has %s commits, and the forge %+v", commits, state)
	}
}
