package worktree

import (
	"context"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/statedir"
)

// ExpectTask begins, while the caller goes on, what a task on commit will need: a sandbox, and
// a pooled checkout if one has only to be moved. It reports nothing, as [Source.NewTask] does
// again whatever has failed.
func (s *Source) ExpectTask(ctx context.Context, commit string, network bool) {
	s.standby.Swap(s.store.box.StandBy(network)).Close()
	s.expecting.Go(func() { s.moveIdle(ctx, commit) })
}

func (s *Source) moveIdle(ctx context.Context, commit string) {
	pool := filepath.Join(s.dir, "trees")
	unlock, err := statedir.Lock(ctx, pool+lockSuffix)
	if err != nil {
		return
	}
	defer unlock()
	chosen, err := s.chooseWhole(ctx, pool, commit)
	if err != nil || chosen.Commit == "" || chosen.Commit == commit {
		return
	}
	if s.move(ctx, chosen, commit) != nil {
		_ = sandbox.RemoveAll(chosen.dir)
	}
}

// standBy gives the task the sandbox that was begun for it, or else begins one.
func (t *Task) standBy(context.Context) error {
	t.standby = t.source.standby.Swap(nil)
	if t.standby == nil {
		t.standby = t.source.store.box.StandBy(t.spec.Network)
	}
	t.cleanups = append(t.cleanups, t.standby.Close)
	return nil
}
