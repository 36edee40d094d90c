package worktree

import (
	"context"
	"errors"
	"os/exec"
	"testing"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// meddledStage runs a script in the state directory before a command's end is seen.
type meddledStage struct {
	stage
	t             *testing.T
	state, script string
}

func (s meddledStage) run(ctx context.Context, cmd sandbox.Command, layers stack, upper string) (sandbox.Output, error) {
	output, err := s.stage.run(ctx, cmd, layers, upper)
	meddle := exec.CommandContext(ctx, "bash", "-ec", s.script)
	meddle.Dir = s.state
	if out, err := meddle.CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, out)
	}
	return output, err
}

func TestACommandWhoseFilesDidNotLastHasNoOutcome(t *testing.T) {
	const (
		checkout = "cd sources/*/trees/*/; "
		replace  = `replace() { mv $1 $1.old; cp -a $1.old $1; }; `
	)
	for name, test := range map[string]struct{ mode, script string }{
		"the state directory, made again": {script: `chmod -R u+rwx .; rm -r "$PWD"; mkdir "$PWD"`},
		"all that it holds":               {script: "chmod -R u+rwx .; rm -r ./*"},
		"all that it holds, unconfined":   {script: "rm -r ./*", mode: config.ModeNone},
		"the checkout, for a copy":        {script: replace + checkout + "replace files"},
		"a deep file of the checkout":     {script: checkout + "rm files/lib/deep/b"},
		"that file, for another":          {script: checkout + "sed -i s/b/c/ files/lib/deep/b"},
		"that file's content":             {script: checkout + ": > files/lib/deep/b"},
		"the task, for a copy":            {script: replace + "chmod -R u+rwx tasks; replace $(dirname tasks/*/edits)"},
		"a file of the change":            {script: "rm tasks/*/edits/src/new/file"},
		"a file that setup made":          {script: "rm tasks/*/setup-*/files/made/deep/file"},
		"what the command wrote":          {script: "rm -r tasks/*/run-*/upper"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, state, settings := t.Context(), t.TempDir(), config.Default().Sandbox
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			if test.mode != "" {
				settings.Mode = test.mode
			}
			box, err := sandbox.New(settings, []string{state})
			check(err)
			repo := testenv.NewRepo(t, map[string]string{"src/a": "a", "lib/deep/b": "b"})
			allow, err := allowlist.New("", []string{"src"})
			check(err)
			newTask := func() *Task {
				source, err := NewStore(state, box).Open(ctx, Location{Cwd: repo.Dir})
				check(err)
				t.Cleanup(source.Close)
				tip, err := source.Tip(ctx, "")
				check(err)
				task, err := source.NewTask(ctx, TaskSpec{Base: tip.Commit, Allow: allow})
				check(err)
				t.Cleanup(task.Close)
				return task
			}
			task := newTask()
			made, err := task.SetUp(ctx, sandbox.Command{Script: "mkdir -p made/deep; touch made/deep/file"}, Reuse{})
			check(err)
			task.Use(made)
			check(task.Write(ctx, "src/new/file", []byte("new")))

			healthy := task.stage
			for _, task.stage = range []stage{meddledStage{stage: healthy, t: t, state: state, script: test.script}, healthy} {
				if _, err := task.Edit(ctx, sandbox.Command{Script: "true"}); !errors.Is(err, diskspace.ErrGone) {
					t.Fatalf("on a %T, the command ended with %v", task.stage, err)
				}
			}
			effect, err := newTask().Edit(ctx, sandbox.Command{Script: "cat lib/deep/b"})
			if err != nil || effect.Combined != "b" {
				t.Errorf("the next task saw %q, %v", effect.Combined, err)
			}
		})
	}
}
