package sandbox

import (
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/sandbox/pid1"
)

func TestASandboxWhoseStageIsDeletedMakesNothingOnTheHost(t *testing.T) {
	for _, kind := range []pid1.Kind{pid1.File, pid1.Writable, pid1.Terminals} {
		t.Run(string(kind), func(t *testing.T) {
			session := open(t, config.Sandbox{})
			expect(t, session, Command{Script: "true"}, "")
			first := standingBy(t, session)
			awaitBase(t, first)

			must(t, RemoveAll(session.dir))
			step := pid1.Step{Kind: kind, Target: "/late", Source: filepath.Join(session.stageDir(), "late")}
			if _, err := first.launch(&pid1.Plan{Steps: []pid1.Step{step}}); err == nil {
				t.Error("the sandbox was built")
			}
			if hostpath.Exists(session.dir) {
				t.Errorf("%s was made again", session.dir)
			}
		})
	}
}
