package runner

import (
	"context"
	"path"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/agent"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/proposal"
	"github.com/coderunner/code-runner/proto"
)

// writePlan is the rest of a job of the plan role. It passes once a proposal has been accepted,
// and keeps the last one that could be read however it ends.
func (e *execution) writePlan(ctx context.Context, job admission, h history, g goal) (history, error) {
	e.progress.Enter(proto.StageRounds)
	task, err := job.verifier.Edit(ctx, g.change)
	if err != nil {
		return h, err
	}
	objects, dir := e.source.Mirror().Objects, job.contract.Source.Dir
	lookUp := func(name string) git.Entry {
		entry, _ := objects.Lookup(g.change.Tree(), name) // what cannot be looked up is not there
		return entry
	}
	repo := proposal.Repository{Dir: dir, Protected: job.contract.Protected, IsLink: func(name string) bool { return lookUp(name).Mode == filemode.Symlink }}

	o, proposed, err := job.agent.Plan(unpaused{ctx, e.clock.deadline}, agent.PlanGoal{Task: task, Repository: repo, Rounds: g.rounds})
	e.progress.Spend(job.agent.Usage())
	e.progress.Warn(job.agent.Warnings()...)
	h = h.worked(work{failure: o.Correction, rounds: o.Rounds, backend: o.Backend, answer: o.Answer})
	if proposed != nil {
		proposed.Read = withBlobs(proposed.Read, func(name string) git.Entry { return lookUp(path.Join(dir, name)) })
		proposed.Head = job.contract.Start.Commit
		h.plan = proposed
	}
	if err != nil || !o.Passed {
		return h, err
	}
	return h.delivered(deliver.Outcome{Passed: true}), nil
}

// withBlobs leaves out the files that the commit does not have, such as ignored ones.
func withBlobs(files []proto.ReadFile, lookUp func(name string) git.Entry) (tracked []proto.ReadFile) {
	for _, file := range files {
		if entry := lookUp(file.Path); entry.Exists() {
			tracked = append(tracked, proto.ReadFile{Path: file.Path, Blob: entry.Hash.String()})
		}
	}
	return tracked
}
