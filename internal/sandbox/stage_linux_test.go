package sandbox

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/diskspace"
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

func TestASandboxMakesNoFolderAboveALayer(t *testing.T) {
	deleted := filepath.Join(tempDir(t), "deleted")
	cmd := Command{Script: "true", Mounts: []Mount{{Target: "/w", Upper: filepath.Join(deleted, "upper")}}}
	if _, err := open(t, config.Sandbox{}).Run(t.Context(), cmd); err == nil || hostpath.Exists(deleted) {
		t.Errorf("%s was made, or the command ran: %v", deleted, err)
	}
}

func TestACommandWhoseSessionLostAFolderHasNoOutput(t *testing.T) {
	for _, folder := range []string{".", "home", "empty", "stage"} {
		session := open(t, config.Sandbox{})
		must(t, RemoveAll(filepath.Join(session.dir, folder)))
		if _, err := session.Run(t.Context(), Command{Script: "true"}); !errors.Is(err, diskspace.ErrGone) {
			t.Errorf("without %s, the command ended with %v", folder, err)
		}
	}
}
