// Package deliver takes a checked change to where the job wants it: into a patch,
// onto a branch, or into a pull request. Each way the blind tests have the last word.
package deliver

import (
	"context"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// Deliverer is one way to deliver a change. An error means that the machinery
// failed or ctx ended. The Outcome then says how far things had come.
type Deliverer interface {
	Deliver(ctx context.Context, c *contract.Contract, checked verify.Checked) (Outcome, error)

	// Resume goes on from what another process recorded.
	Resume(ctx context.Context, c *contract.Contract, e journal.Entry) (Outcome, error)
}

// Outcome is what became of one checked change.
type Outcome struct {
	Passed  bool                    // it has passed every check and, if it was to land, is on the branch
	Failure *proto.CourseCorrection // why not, if that is decided
	Rework  *Rework                 // how the job could go on

	Checked    verify.Checked     // the change as last merged
	Regression *dod.Regression    // of a merge or rewrite that did not pass it
	Blind      proto.BlindSummary // without Checks if the blind tests have not run
	Flaky      []string           // the blind tests that have shown a check to give both verdicts
	Landing    Landing            // zero for a patch
	Offer      Offer              // zero unless it is for a pull request

	// These come with a failure of the blind tests.
	failedCommit string // what they ran on
	fate         string // a sentence on where that leaves the change
}

// decided reports whether nothing more is to be landed or tested.
func (o Outcome) decided() bool {
	return o.Passed || o.Failure != nil || o.Landing.Phase() == journal.Reverting
}

// Landing is how far a change has come on its branch.
type Landing struct {
	// What the journal holds.
	Candidate lineage.Candidate
	Verdict   journal.Verdict
	Tested    string // the commit that the verdict is of: the candidate, or a person's rewrite of it

	// What the branch showed.
	Tip     string       // where it last was while it existed
	Fate    lineage.Fate // zero unless it was read after the last wait
	Settled bool         // that fate is final
}

// Phase is the journal's phase at this point.
func (l Landing) Phase() journal.Phase {
	return journal.Entry{Candidate: l.Candidate.Commit, Verdict: l.Verdict}.Phase()
}

// mayStay is the one condition on which a commit is kept: its pass is on record,
// and the branch has the change in the very commit that passed.
func (l Landing) mayStay() bool {
	return l.Phase() == journal.Keeping && l.Fate.State == lineage.Standing && l.Fate.Commit == l.Tested
}

// Rework is a change that must go through the job's steps again.
type Rework struct {
	Change change.Change // the files to go on from; the zero Change to start afresh
	Note   string        // all that the model is told; empty if nothing is known against the change

	// FailedBlind means that the change failed the blind tests. It must not be tried
	// again as it is, and the next try counts as a blind attempt.
	FailedBlind bool
}

// Patch delivers a change by leaving the source alone. The job's patch is its product.
type Patch struct{ Verifier *verify.Verifier }

// Deliver implements [Deliverer].
func (p Patch) Deliver(ctx context.Context, c *contract.Contract, checked verify.Checked) (Outcome, error) {
	out := Outcome{Checked: checked}
	blind, err := testDraft(ctx, p.Verifier, checked.Change())
	if err != nil {
		return out, err
	}
	return retest(ctx, p.Verifier, out.judged(c, blind, notApplied))
}

func testDraft(ctx context.Context, v *verify.Verifier, c change.Change) (verify.BlindVerdict, error) {
	commit, err := v.Draft(c)
	if err != nil {
		return verify.BlindVerdict{}, err
	}
	return v.BlindTests(ctx, commit)
}

// judged decides an Outcome by the blind tests of a change of which no commit is to
// land. If they failed, fate says where that leaves the change.
func (o Outcome) judged(c *contract.Contract, blind verify.BlindVerdict, fate string) Outcome {
	o.Blind, o.Flaky = blind.Summary(), blind.Flaky()
	o.Passed = blind.Clears(blind.Commit())
	if o.Passed {
		return o
	}
	o.Rework = blindRework(c, o.Checked.Change(), o.Blind)
	return o.failedBlind(blind.Commit(), fate)
}

// failedBlind gives an Outcome the failure that follows from its blind tests. A flaky
// test says nothing of the change, so no other is tried.
func (o Outcome) failedBlind(commit, fate string) Outcome {
	o.failedCommit, o.fate = commit, fate
	o.Failure = blindFailure(o.Blind, fate)
	if len(o.Flaky) > 0 {
		o.Failure, o.Rework = flakyFailure(o.Flaky, fate), nil
	}
	return o
}

// retest runs the blind tests that failed again on the same tree, once nothing of the
// change stands. That can change the reason for the failure, but never makes it a pass.
func retest(ctx context.Context, v *verify.Verifier, out Outcome) (Outcome, error) {
	if out.Rework == nil || !out.Rework.FailedBlind {
		return out, nil
	}
	flaky, err := v.Retest(ctx, out.failedCommit, out.Blind)
	if err != nil {
		return out, err
	}
	out.Flaky = flaky
	return out.failedBlind(out.failedCommit, out.fate), nil
}

// Resume implements [Deliverer]. A patch is never half delivered, so the job starts afresh.
func (Patch) Resume(context.Context, *contract.Contract, journal.Entry) (Outcome, error) {
	return Outcome{Rework: &Rework{}}, nil
}

func blindRework(c *contract.Contract, failed change.Change, summary proto.BlindSummary) *Rework {
	note := BlindNote("Your change", c.Job.BlindTests, WithFailed(nil, summary))
	return &Rework{Change: failed, Note: note, FailedBlind: true}
}

// WithFailed adds the index of each blind test that has failed.
func WithFailed(indexes []int, blind proto.BlindSummary) []int {
	indexes = slices.Clone(indexes)
	for i, check := range blind.Checks {
		if !check.Passed && !slices.Contains(indexes, i) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// BlindNote is all that a model is told of a change that failed the blind tests with those indexes.
func BlindNote(whichChange string, tests []proto.BlindTest, failed []int) string {
	note := whichChange + " passes the definition of done, but fails tests that you cannot see. Make it right in general, not only for the visible check."
	for i, test := range tests {
		if test.Hint != "" && slices.Contains(failed, i) {
			note += "\nHint: " + test.Hint
		}
	}
	return note
}
