package execute

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

func (a *attempt) workspace(ctx context.Context) (*workspace, error) {
	if a.place != nil {
		return a.place, nil
	}
	scratch, err := a.base.needsScratch(ctx)
	if err != nil {
		return nil, err
	}
	if !scratch {
		a.place = &workspace{dir: a.base.cwd}
		return a.place, nil
	}
	a.say("making a scratch checkout")
	a.place, err = newScratch(ctx, a.base, a.Config.StateDir, filepath.Join(a.taskDir(a.task.ID), "checkout"))
	return a.place, err
}

// watchChanges returns a function to call after the task's command. What that
// changed in a scratch checkout becomes the task's patch. In the user's checkout
// it stays, with a warning if later jobs will miss it.
func (a *attempt) watchChanges(ctx context.Context) func() error {
	w := a.place
	if w.scratch != nil {
		return func() error {
			patch, paths, err := w.scratch.Changes(ctx)
			if err != nil || len(paths) == 0 {
				return err
			}
			a.rec.Patch, a.rec.ChangedPaths = filepath.Join(a.rec.Artifacts, a.task.ID+".patch"), paths
			return writeFile(a.rec.Patch, patch)
		}
	}
	if !slices.ContainsFunc(a.graph.Order, func(t *plan.Task) bool { return !t.Runner.OnHost() && a.graph.Follows(t, a.task) }) {
		return func() error { return nil }
	}
	before := w.uncommitted(ctx)
	return func() error {
		if left := slices.DeleteFunc(w.uncommitted(ctx), func(name string) bool { return slices.Contains(before, name) }); len(left) > 0 {
			a.warn(fmt.Sprintf("the command left %s uncommitted, and later code tasks see only what is committed; commit it in the command if they need it", text.List(left)))
		}
		return nil
	}
}

// lifelines holds what ends the processes and scratch folders of tasks.
type lifelines struct {
	mu    sync.Mutex
	tasks []string
	cuts  []func()
}

func (l *lifelines) add(taskID string, cut func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks, l.cuts = append(l.tasks, taskID), append(l.cuts, cut)
}

func (l *lifelines) holds(taskID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Contains(l.tasks, taskID)
}

func (l *lifelines) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cut := range l.cuts {
		cut()
	}
	l.tasks, l.cuts = nil, nil
}
