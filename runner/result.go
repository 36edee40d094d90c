package runner

import (
	"cmp"
	"slices"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const (
	mostItems    = 100 // bounds each list in a result that the job's own limits do not
	excerptBytes = 4000
)

func few(items []string) []string { return append([]string{}, items[:min(len(items), mostItems)]...) }

// fewTests is few for names that a project's data may make very long.
func fewTests(names []string) []string {
	const longest = 300
	short := few(names)
	for i, name := range short {
		short[i] = text.Fit(name, longest)
	}
	return short
}

// finish builds the job's result, and sends its last event.
func (e *execution) finish(h history, end ending, patch patch) *proto.Result {
	_, earlier := h.lastLanding()
	for _, l := range earlier {
		if l.Fate.State == lineage.Reverted {
			e.progress.Warn(deliver.EarlierCommit(l.Fate))
		}
	}
	e.progress.Enter(proto.StageDone)

	r := e.report(h)
	if patch.file != "" {
		r.PatchArtifact, r.ChangedPaths, r.Diffstat = patch.file, patch.paths, patch.stat
	}
	r.Status, r.Reason, r.Error = end.status, end.reason, end.sentence
	r.CourseCorrection = withEvidence(withDoubtOfBlindTests(end.correction, r), r)
	if r.CourseCorrection != nil {
		r.Error = r.CourseCorrection.Rationale
	}

	message := string(r.Status)
	if r.Reason != "" {
		message += ": " + string(r.Reason)
	}
	e.progress.Say(proto.Event{Kind: proto.EventEnd, Message: message, Outcome: string(r.Status), Reason: r.Reason})
	return r
}

// report is a result without its ending or its artifacts.
func (e *execution) report(h history) *proto.Result {
	r := e.blankResult()
	if h.earlier != nil {
		r = *h.earlier
	}
	r.Worker = e.runner.name
	r.Usage = e.progress.Spent()
	r.Timings = e.progress.Timings()
	r.Warnings = e.progress.Warnings()
	r.Artifacts = map[string]string{}

	if c := h.contract; c != nil && h.earlier == nil {
		r.Source = c.Source.Name
		r.Branch = cmp.Or(c.Start.Target, c.Start.Branch)
		r.SourceHeadBefore, r.SourceHeadAfter = c.Start.Commit, c.Start.Commit
	}
	if v := h.baseline; v != nil {
		r.Baseline = &proto.CheckRun{Passed: v.Passed, ExitCode: v.ExitCode, Runner: v.Runner, FailingTests: few(v.Failing), OutputTail: v.Excerpt(excerptBytes)}
	}
	r.RoundDetails = append(slices.Clip(r.RoundDetails), h.rounds...)
	r.Rounds = len(r.RoundDetails)
	r.Backend = cmp.Or(h.backend, r.Backend)
	r.Answer = h.answer
	r.Proposal, r.PlanProposal = h.proposal, h.plan
	r.UntestedHunks = h.untested
	if h.best.Exists() {
		r.DoDPassed, r.BestScore, r.FixedTests = h.bestVerdict.DoDPassed(), h.bestVerdict.Score, few(h.bestVerdict.Fixed)
		if retry := h.contract.Job.Retry; retry != nil && h.contract.Start.Fork != "" && r.DoDPassed { // its patch holds the whole pull request
			r.FixedTests = few(text.Unique(slices.Concat(retry.Fixed, r.FixedTests)))
		}
		r.ChangedPaths = h.contract.Source.Relative(h.best.Paths())
	}
	if c := h.regression; c != nil {
		r.RegressionCheck = &proto.RegressionSummary{Passed: c.Passed, Broken: fewTests(c.Broken), AlreadyFailing: fewTests(c.AlreadyFailing), Flaky: fewTests(c.Flaky)}
	}
	if len(h.blind.Checks) > 0 {
		r.BlindTests = h.blind
	}
	r.PullRequest = h.outcome.Offer.Pull
	reportLanding(&r, h)
	return &r
}

// reportLanding fills in only what was read from the branch.
func reportLanding(r *proto.Result, h history) {
	r.SourceHeadAfter = cmp.Or(h.tip, r.SourceHeadAfter)
	last, _ := h.lastLanding()
	if last == nil && !h.outcome.Passed { // what an earlier delivery recorded still holds
		return
	}
	if last == nil {
		last = &deliver.Landing{Fate: lineage.Fate{Tip: r.SourceHeadAfter, Parent: r.SourceHeadAfter}}
	}
	fate := last.Fate
	r.SourceCommit = fate.Commit
	r.SourcePatchApplied = fate.Commit != "" || fate.OnBranch()
	r.SourceDoDPassed = fate.Commit != "" && (fate.Commit == last.Candidate.Commit || fate.Commit == last.Tested)
	r.SourceHeadBefore = cmp.Or(fate.Parent, r.SourceHeadBefore)
	r.SourceHeadAfter = fate.Tip
	r.RevertCommit = fate.Revert
	r.SourceRollbackApplied = fate.Revert != ""
}

func (e *execution) blankResult() proto.Result {
	spec := e.spec
	r := proto.Result{
		SchemaVersion: proto.SchemaVersion, JobID: spec.JobID, TaskID: spec.TaskID, Title: spec.Title,
		Backend: spec.Backend, Metadata: spec.Metadata, Sandbox: config.ModeNamespaces, ApplyToSource: spec.ApplyToSource,
		FixedTests: []string{}, RoundDetails: []proto.Round{}, ChangedPaths: []string{},
		BlindTests: proto.BlindSummary{Total: len(spec.BlindTests), Checks: []proto.BlindCheck{}},
	}
	if name, _, err := e.runner.host.Config.Backend(e.runner.host.Config.BackendNameFor(&spec)); err == nil {
		r.Backend = name
	}
	r.Role, r.NotProved, r.ModelWritten = spec.Role, spec.NotProved, modelWritten(spec)
	if spec.Retry != nil {
		r.RetryOf = spec.Retry.Of
	}
	if spec.Drafting != nil {
		r.DraftingUsage = spec.Drafting.Usage
	}
	if !e.runner.box.Isolated() {
		r.Sandbox = config.ModeNone
	}
	dodIsOff := spec.DefinitionOfDone != nil && spec.DefinitionOfDone.TestResults == proto.TestResultsOff
	if dodIsOff || slices.ContainsFunc(spec.BlindTests, func(test proto.BlindTest) bool { return test.TestResults == proto.TestResultsOff }) {
		r.TestResults = proto.TestResultsOff
	}
	return r
}

// withEvidence completes a correction with what the result knows, and bounds its lists.
func withEvidence(failure *proto.CourseCorrection, r *proto.Result) *proto.CourseCorrection {
	if failure == nil {
		return nil
	}
	c := *failure
	c.JobID, c.TaskID = r.JobID, r.TaskID
	if slices.Contains([]proto.Reason{proto.ReasonConflict, proto.ReasonBlindTestsFailed, proto.ReasonRegression, proto.ReasonFlakyCheck}, c.Reason) {
		c.Evidence.ChangedPaths = r.ChangedPaths
	}
	if c.Reason == proto.ReasonBlindTestsFailed {
		c.Evidence.FixedTests = r.FixedTests
	}
	for _, list := range []*[]string{&c.Evidence.ChangedPaths, &c.Evidence.DirtyPaths, &c.Evidence.ConflictPaths, &c.Evidence.FailingTests} {
		*list = (*list)[:min(len(*list), mostItems)]
	}
	if len(c.Evidence.FailingTests) > 0 {
		c.Evidence.FailingTests = fewTests(c.Evidence.FailingTests)
	}
	return &c
}
