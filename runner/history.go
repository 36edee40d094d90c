package runner

import (
	"cmp"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// history is what a job's steps have returned. It is a value, from which the result
// and the journal's entries are written. Nothing is judged or landed from it.
type history struct {
	earlier  *proto.Result // what an earlier delivery recorded, if the job goes on from there
	contract *contract.Contract
	baseline *dod.Verdict

	attempt         int
	hinted          []int // the blind tests whose hints the model has earned
	rounds          []proto.Round
	backend, answer string
	best            change.Change
	bestVerdict     dod.Verdict
	regression      *dod.Regression // the latest word on best, or on what a merge made of it
	blind           proto.BlindSummary
	untested        []proto.Hunk // nil unless strength was measured
	proposal        *proto.Proposal
	plan            *proto.PlanProposal

	landings []deliver.Landing // those whose commit reached the branch
	tip      string            // where a turn last saw the branch
	settled  string            // the last candidate whose fate was made final

	// These come from the latest step alone.
	outcome deliver.Outcome
	failure *proto.CourseCorrection
}

func (h history) admitted(a admission) history {
	h.contract = a.contract
	h.outcome, h.failure = deliver.Outcome{}, nil
	if a.refused {
		h.failure = a.refusal()
	}
	return h
}

func (h history) prepared(s start) history {
	h.baseline = s.baseline
	h.failure = s.refusal
	return h.tested(s.blind)
}

func (h history) worked(w work) history {
	h.attempt = w.attempt
	h.rounds = slices.Concat(h.rounds, w.rounds)
	h.backend = cmp.Or(w.backend, h.backend)
	h.answer = cmp.Or(w.answer, h.answer)
	if w.change.Exists() {
		h.best, h.bestVerdict, h.regression = w.change, w.verdict, w.verdict.Regression
	}
	h.outcome, h.failure = deliver.Outcome{}, w.failure
	return h
}

func (h history) delivered(out deliver.Outcome) history {
	if merged := out.Checked.Change(); !merged.Empty() {
		h.best, h.bestVerdict = merged, out.Checked.Verdict()
		h.regression = h.bestVerdict.Regression
	}
	h.regression = cmp.Or(out.Regression, h.regression)
	l := out.Landing
	if l.Fate.State != lineage.NeverLanded {
		others := slices.DeleteFunc(slices.Clone(h.landings), func(other deliver.Landing) bool { return other.Candidate.Commit == l.Candidate.Commit })
		h.landings = append(others, l)
	}
	if l.Settled {
		h.settled = l.Candidate.Commit
	}
	if out.Rework != nil && out.Rework.FailedBlind {
		h.hinted = deliver.WithFailed(h.hinted, out.Blind)
	}
	h.tip = cmp.Or(l.Tip, h.tip)
	h.outcome, h.failure = out, out.Failure
	return h.tested(out.Blind)
}

// afterSettling is delivered for a settling, which overrules the job's ending only if it has one of its own.
func (h history) afterSettling(out deliver.Outcome) history {
	if !out.Passed && out.Failure == nil {
		out.Passed, out.Failure = h.outcome.Passed, h.failure
	}
	return h.delivered(out)
}

// flaked ends a job whose definition of done gave both verdicts on one tree. A commit
// that could not be reverted is worse news, and stays the job's ending.
func (h history) flaked(stage proto.Stage, flaky *verify.FlakyError) history {
	if h.final() {
		return h
	}
	h.failure = correction.Flaky(stage, "definition_of_done", text.Sentence(flaky.Error()))
	h.failure.Evidence.FailingTests = flaky.Tests
	h.failure.Evidence.Output = text.Excerpt(flaky.Output, excerptBytes)
	return h
}

func (h history) measured(untested []proto.Hunk) history {
	h.untested = untested
	return h
}

func (h history) tested(blind proto.BlindSummary) history {
	if len(blind.Checks) > 0 {
		h.blind = blind
	}
	return h
}

// lastLanding returns the landing that the result tells of, and those that came
// before it. A job that passed with no commit of its own has no such landing.
func (h history) lastLanding() (last *deliver.Landing, earlier []deliver.Landing) {
	n := len(h.landings)
	if n == 0 || h.outcome.Passed && !h.landings[n-1].Fate.OnBranch() {
		return nil, h.landings
	}
	return &h.landings[n-1], h.landings[:n-1]
}

// branchExisted reports whether the job has ever seen the branch that it lands on.
func (h history) branchExisted() bool { return h.tip != "" || h.contract.Start.TargetExisted }

// refused reports whether preflight has turned the job down.
func (h history) refused() bool { return h.failure != nil && h.failure.Stage == proto.StagePreflight }

// final reports whether the job has an ending that another delivery could not better.
func (h history) final() bool {
	return h.outcome.Passed || h.failure != nil && h.failure.Reason == proto.ReasonRevertFailed
}
