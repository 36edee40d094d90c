package execute

import (
	"path/filepath"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// hasTarget reports whether a task lands on another branch than the one that it starts from.
func hasTarget(t *plan.Task) bool { return t.Job.TargetBranch != "" || t.Job.PullRequest != nil }

// withPullRequest gives a pull request's branch a name that no other plan's task of the same
// id has. A step that must not land, such as a draft or a review, opens none.
func (tr *taskRunner) withPullRequest(job proto.Job) proto.Job {
	switch {
	case job.PullRequest == nil:
	case !job.ApplyToSource && !job.Role.WritesTests():
		job.PullRequest = nil
	case job.TargetBranch == "":
		job.TargetBranch = jobfile.HeadBranch(tr.progress.planID() + "-" + tr.task.ID)
	}
	return job
}

// planID is the end of the name of the plan's folder: some of its file's stem, and the key of its path.
func (p *progress) planID() string {
	const longest = 40
	name := filepath.Base(p.dir)
	return name[max(len(name)-longest, 0):]
}

// notePullRequest records what a job has done about the task's pull request.
func (rec *record) notePullRequest(result *proto.Result) {
	if result.PullRequest != nil {
		rec.PullRequest = result.PullRequest
	}
	switch {
	case result.Reason == proto.ReasonForgeUnavailable && result.SourceCommit != "":
		rec.Unproposed = true
	case result.Status == proto.StatusPass && result.PullRequest != nil:
		rec.Unproposed = false
	}
}
