package agent

import (
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/agent/briefing"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// newWorkspace returns what the tools of any role work on.
func newWorkspace(job *proto.Job, task *worktree.Task, commandTimeout time.Duration) tools.Workspace {
	advise := func(output string) []string {
		advice := lack.Advice(output, job.Network == proto.NetworkAll)
		if advice == "" {
			return nil
		}
		return []string{advice}
	}
	return tools.Workspace{Task: task, Allowlist: job.Allowlist, CommandTimeout: commandTimeout, Shown: &tools.Shown{}, Advise: advise}
}

func repositoryOf(w tools.Workspace) briefing.Repository {
	return briefing.Repository{
		Files: w.Task.AllFiles(), Writable: slices.Sorted(w.Task.Writable()),
		Read: w.Read, Scan: w.Task.Read, TrackedPath: w.TrackedPath,
	}
}
