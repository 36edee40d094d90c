package runner

import (
	"cmp"
	"context"

	"github.com/coderunner/code-runner/internal/agent"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/internal/proof"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// written is what a role that writes tests came to.
type written struct {
	task    *worktree.Task
	tests   change.Change
	outcome agent.Outcome
	finding proof.Finding // if the outcome is a pass
}

// writeTests is the rest of a job whose role writes tests. It passes once they have been
// proved on the base, and its product is the tests with their command.
func (e *execution) writeTests(ctx context.Context, job admission, h history, g goal) (history, error) {
	e.progress.Enter(proto.StageRounds)
	if e.isBlind() {
		return e.writeBlindTests(ctx, job, h, g)
	}
	w, err := e.askForTests(ctx, job, g)
	e.progress.Warn(job.agent.Warnings()...)
	o := w.outcome
	h = h.worked(work{change: w.tests, failure: o.Correction, rounds: o.Rounds, backend: o.Backend, answer: o.Answer})
	if err != nil || !o.Passed {
		return h, err
	}
	e.progress.Warn(w.finding.Warnings...)
	red := w.finding.Run
	red.Failing = append(red.Tests().Failed, red.Tests().Unloaded...)
	h.baseline = &red
	h.proposal = &proto.Proposal{Command: w.finding.Proposal.Command, Allowlist: w.finding.Proposal.Allowlist}
	return h.delivered(deliver.Outcome{Passed: true}), nil
}

// refuseIfProposed refuses to write tests for a task whose own branch holds its change already.
func refuseIfProposed(job admission) {
	start := job.contract.Start
	if start.Fork == "" || job.contract.Job.TargetBranch != "" {
		return
	}
	fault := proto.FieldError{
		Field: "pull_request", Error: "this task has its pull request already: " + start.PullRequest,
		Fix: "add to it with `code-runner retry`, or close it to start afresh",
	}
	if start.PullRequest == "" {
		fault.Error = "this task has its branch on the forge already, though no pull request"
		fault.Fix = "open that with `code-runner retry` and the id of its job, or delete the branch to start afresh"
	}
	job.report.Add(proto.ReasonDoDAlreadyPasses, fault)
}

// askForTests returns what the model wrote, even with an error.
func (e *execution) askForTests(ctx context.Context, job admission, g goal) (written, error) {
	objects := e.source.Mirror().Objects
	prover := proof.Judge{Contract: job.contract, Verifier: job.verifier, Objects: objects, Services: e.runner.host.Config.Sandbox.Services}
	if job.contract.Regression != nil && !e.isBlind() {
		suite, err := job.verifier.SuiteOnBase(ctx, g.change.Base())
		if err != nil {
			return written{}, err
		}
		prover.Suite = suite.Tests()
	}
	task, err := job.verifier.Edit(ctx, g.change)
	if err != nil {
		return written{}, err
	}
	files := editor{task: task, base: g.change.Base(), verifier: job.verifier, objects: objects}
	judge := func(ctx context.Context, p proof.Proposal) (proof.Finding, error) {
		tests, err := files.present(ctx)
		if err != nil {
			return proof.Finding{}, err
		}
		return prover.Judge(ctx, tests, p)
	}

	aim := agent.TestsGoal{Task: task, Judge: judge, Tidy: files.tidier(job.contract), Rounds: g.rounds}
	outcome, finding, err := job.agent.WriteTests(unpaused{ctx, e.clock.deadline}, aim)
	e.progress.Spend(job.agent.Usage())
	tests, storeErr := files.present(context.WithoutCancel(ctx))
	return written{task: task, tests: tests, outcome: outcome, finding: finding}, cmp.Or(err, storeErr)
}
