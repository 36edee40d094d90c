package worktree_test

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/worktree"
)

// crowdedTask returns a task on a repository with count files in the folder d.
func crowdedTask(tb testing.TB, count int) *worktree.Task {
	dir, state := tb.TempDir(), tb.TempDir()
	script := fmt.Sprintf(`git init -q -b main; mkdir d; for n in $(seq %d); do echo old $n > d/f$n; done
		git add d; git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm start`, count)
	create := exec.CommandContext(tb.Context(), "bash", "-ec", script)
	create.Dir = dir
	must(create.Output())
	store := worktree.NewStore(state, must(sandbox.New(config.Default().Sandbox, []string{state})))
	source := must(store.Open(tb.Context(), worktree.Location{Cwd: dir}))
	tb.Cleanup(source.Close)
	task := must(source.NewTask(tb.Context(), worktree.TaskSpec{Base: must(source.Tip(tb.Context(), "")).Commit, Allow: must(allowlist.New("", []string{"d"}))}))
	tb.Cleanup(task.Close)
	return task
}

// changeAll has a command change every file, and then stores the change.
func changeAll(tb testing.TB, task *worktree.Task, script string, count int) {
	task.Restore(worktree.Snapshot{})
	must(task.Edit(tb.Context(), sandbox.Command{Script: script}))
	if changes := must(task.Changes(tb.Context())); len(changes) != count {
		tb.Fatalf("%d files changed, want %d", len(changes), count)
	}
}

var waysToChangeAll = map[string]string{"edit": "sed -i s/old/new/ d/*", "delete": "rm d/*"}

// Reading a folder allocates for each of its entries, so a read for each file shows in the count.
func TestTheCostOfAFileDoesNotFollowItsFolder(t *testing.T) {
	const few, many = 20, 400
	small, large := crowdedTask(t, few), crowdedTask(t, many)
	for name, script := range waysToChangeAll {
		perFile := func(task *worktree.Task, count int) float64 {
			return testing.AllocsPerRun(1, func() { changeAll(t, task, script, count) }) / float64(count)
		}
		if alone, crowded := perFile(small, few), perFile(large, many); crowded > alone {
			t.Errorf("%s: %.0f allocations for each of %d files, and %.0f for each of %d", name, crowded, many, alone, few)
		}
	}
}

func BenchmarkOneFolder(b *testing.B) {
	for _, count := range []int{500, 5000} {
		task := crowdedTask(b, count)
		for name, script := range waysToChangeAll {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					changeAll(b, task, script, count)
				}
			})
		}
	}
}
