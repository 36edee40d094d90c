package runner

import (
	"context"

	"github.com/coderunner/code-runner/proto"
)

// fulfil is the product's whole promise. Each step takes values and returns one,
// which goes into the history. The job passes only if the last Outcome says so.
//
// If a step leaves a commit unsettled, [execution.settle] reverts it or keeps it by the
// same rule. A job starts afresh unless it has a goal from an earlier delivery.
func (e *execution) fulfil(ctx context.Context, before history, carried *goal) (h history, err error) {
	defer e.survivePanic(&err)

	// Admit: read the job, and resolve it into a contract that never changes.
	job, err := e.admit(ctx)
	defer job.close()
	h = before.admitted(job)
	if err != nil || h.failure != nil {
		return h, err
	}

	// Baseline: see the definition of done fail before any change.
	job, start, err := e.prepare(ctx, job, carried)
	h = h.admitted(job).prepared(start)
	if err != nil || h.failure != nil {
		return h, err
	}

	// A job that writes a plan, or another's checks, has no change to judge or deliver.
	if job.contract.Job.Role == proto.RolePlan {
		return e.writePlan(ctx, job, h, *start.goal)
	}
	if job.contract.Job.Role.WritesTests() {
		return e.writeTests(ctx, job, h, *start.goal)
	}

	for goal := start.goal; goal != nil; {
		// Rounds: the model edits, within the allowlist, until that check passes.
		work, err := e.rounds(ctx, job, h, *goal)
		h = h.worked(e.diagnose(ctx, job, work, start.suspected))
		if err != nil || h.failure != nil {
			return h, err
		}

		// Verify: only a tree that has passed, on its own base, can become a commit.
		// The rounds were judged by this same verifier, so it runs no check twice.
		checked, err := job.verifier.Verify(ctx, work.change)
		if err != nil {
			return h, err
		}

		// Land, run the blind tests, and keep or revert. If the branch has moved,
		// the change is merged and verified again first.
		outcome, err := e.deliverer(job, h).Deliver(ctx, job.contract, checked)
		h = h.delivered(outcome)
		if err != nil {
			return h, err
		}

		// No model can mend a blind test that fails for what the sandbox lacks.
		if failure := e.diagnoseBlind(ctx, job, h); failure != nil {
			h.failure = failure
			return h, nil
		}

		// A conflict or a failed blind test may earn the model another go.
		goal = goal.followedBy(e.rework(job, outcome, goal.rounds-len(work.rounds), h.attempt))
	}
	return h.measured(e.strength(ctx, job, h)), nil
}
