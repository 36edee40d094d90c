package execute

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/statedir"
)

// The fixture has no model, so a job that ran again would fail. A lost answer or approval would block the plan.
func TestStoredAnswersAndRevisionsStillHold(t *testing.T) {
	const oldRoot = "/tmp/v2-plan/repo"
	f := newFixture(t)
	f.repo.Git("fetch", golden.Path(t, "v2/plan/repo.bundle"), "main")
	f.repo.Git("reset", "--hard", "FETCH_HEAD")
	f.check(os.WriteFile(f.file(), golden.Read(t, "v2/plan/plan.yaml"), 0o600))
	f.options.RunDir = filepath.Join(f.dir, "run")
	r, err := newRun(f.load(), f.options)
	f.check(err)
	f.check(os.CopyFS(r.progress.dir, os.DirFS(golden.Path(t, "v2/plan/run/plan.db012ce7"))))
	f.check(r.progress.load())

	// Records and approvals are keyed by the checkout's path, so each key is made anew from what it was made from.
	moves := []string{oldRoot, r.root}
	for _, task := range r.progress.applyTo(f.load()).Tasks {
		approval := func(root string) string { return statedir.Key(append([]string{task.ID, root}, task.HostText()...)...) }
		moves = append(moves, statedir.Key(task.Digest(), oldRoot), statedir.Key(task.Digest(), r.root), approval(oldRoot), approval(r.root))
	}
	records, err := filepath.Glob(r.progress.dir + "/tasks/*/evidence.json")
	f.check(err)
	for _, file := range append(records, r.progress.dir+"/run.json") {
		data, err := os.ReadFile(file)
		f.check(err)
		f.check(os.WriteFile(file, []byte(strings.NewReplacer(moves...).Replace(string(data))), 0o600))
	}

	c := f.resume()
	f.wantEnd(c, "goal_achieved: passed skipped passed passed passed")
	f.equal("the tasks", c.Order, []string{"wide", "unsure", "host", "prepare", "needs"})
	f.equal("the revised task passed earlier", c.Evidence["wide"].Earlier, true)
}

func TestStoredProgressKeepsItsFields(t *testing.T) {
	p := &progress{dir: golden.Path(t, "v2/plan/every-field"), records: map[string]record{}}
	var closure Closure
	storedClosure := golden.Read(t, "v2/plan/run/plan.closure.json")
	if err := errors.Join(p.load(), json.Unmarshal(storedClosure, &closure)); err != nil {
		t.Fatal(err)
	}
	golden.WantWhole(t, golden.Read(t, "v2/plan/every-field/run.json"), p.header)
	golden.WantWhole(t, golden.Read(t, "v2/plan/every-field/tasks/task/evidence.json"), p.record("task"))
	golden.WantWhole(t, storedClosure, closure)
}

func TestNewerProgressIsRefused(t *testing.T) {
	p := &progress{dir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(p.dir, "run.json"), []byte(`{"version": 2, "approved": 5}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := p.load(); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

func TestAStoredLatestRunKeepsItsFields(t *testing.T) {
	var last latest
	if err := readStored(golden.Path(t, "v2/plan/every-field/latest.json"), &last); err != nil {
		t.Fatal(err)
	}
	golden.WantWhole(t, golden.Read(t, "v2/plan/every-field/latest.json"), last)
}
