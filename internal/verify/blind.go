package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/blindtest"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/proto"
)

// BlindVerdict is what the blind tests said of one commit.
type BlindVerdict struct {
	commit  string
	summary proto.BlindSummary
	flaky   []string
}

// Clears reports whether that commit is the one that was tested, and none failed or was flaky.
func (b BlindVerdict) Clears(commit string) bool {
	return b.commit != "" && b.commit == commit && b.summary.Failed == 0 && len(b.flaky) == 0
}

// Summary is all of the verdict that a planner may know.
func (b BlindVerdict) Summary() proto.BlindSummary { return b.summary }

// Commit is the commit that was tested.
func (b BlindVerdict) Commit() string { return b.commit }

// Flaky names the blind tests that gave both verdicts on one tree, or that contradicted
// the definition of done about one of its tests.
func (b BlindVerdict) Flaky() []string { return b.flaky }

// BlindTests runs the blind tests on a commit in the mirror.
func (v *Verifier) BlindTests(ctx context.Context, commit string) (BlindVerdict, error) {
	tests := v.contract.Job.BlindTests
	report := blindtest.NewReport(len(tests))
	if len(tests) == 0 {
		return BlindVerdict{commit: commit, summary: report.Summary}, nil
	}
	c, err := v.ChangeIn(ctx, commit)
	if err != nil {
		return BlindVerdict{}, err
	}
	if err := v.SetUp(ctx, c.Base()); err != nil {
		return BlindVerdict{}, err
	}

	leave := v.progress.Visit(proto.StageBlindTests)
	v.progress.Say(proto.Event{Kind: proto.EventBlindTests, Commit: commit, Message: "running the blind tests"})
	runs, err := v.runBlind(ctx, c, commit, func(int) bool { return true })
	if err != nil {
		return BlindVerdict{}, fmt.Errorf("run the blind tests: %w", err)
	}
	if err := v.warnOfUnusedHiddenFiles(ctx, c, commit, runs); err != nil {
		return BlindVerdict{}, fmt.Errorf("run the blind tests without the hidden files: %w", err)
	}
	var flaky []string
	for _, run := range runs {
		test := tests[run.index]
		report.Add(test, run.verdict.Passed)
		if run.flaky {
			flaky = append(flaky, test.Name)
		}
		if run.verdict.Passed && run.verdict.Unread {
			v.progress.Warn(fmt.Sprintf("no test results were read from blind test %s, so only its exit status and assertions were judged", test.Name))
		}
		for _, doubt := range run.doubts {
			v.progress.Warn(doubt)
		}
	}
	summary := report.Summary
	v.progress.Say(proto.Event{Kind: proto.EventBlindVerdict, Commit: commit, Passed: summary.Passed, Total: summary.Total,
		Message: fmt.Sprintf("%d of %d blind tests passed", summary.Passed, summary.Total)})
	leave()
	return BlindVerdict{commit: commit, summary: summary, flaky: flaky}, fault.At(ctx, fault.BlindTested)
}

// Retest runs the blind tests that failed on a commit once more, and names those that
// have proved flaky. It can clear no commit.
func (v *Verifier) Retest(ctx context.Context, commit string, first proto.BlindSummary) (flaky []string, err error) {
	c, err := v.ChangeIn(ctx, commit)
	if err != nil {
		return nil, err
	}
	leave := v.progress.Visit(proto.StageBlindTests)
	v.progress.Say(proto.Event{Kind: proto.EventNote, Message: "running the blind tests that failed again"})
	runs, err := v.runBlind(ctx, c, commit, func(i int) bool { return i < len(first.Checks) && !first.Checks[i].Passed })
	if err != nil {
		return nil, fmt.Errorf("run the blind tests again: %w", err)
	}
	var suspects []string
	for _, run := range runs {
		name := v.contract.Job.BlindTests[run.index].Name
		if run.verdict.Passed || run.flaky {
			flaky = append(flaky, name)
		} else if v.memory.seen(subjectOf(c)).MayShareFailure(run.verdict) {
			suspects = append(suspects, name)
		}
	}
	if len(flaky) == 0 && len(suspects) > 0 {
		// The name may stand for another test there, so only the definition of done can speak for its own.
		verdict, err := v.run(ctx, c, nil)
		_, contradicted := errors.AsType[*FlakyError](err)
		if err != nil && !contradicted {
			return nil, err
		}
		if contradicted || !verdict.Passed {
			flaky = suspects
		}
	}
	leave()
	return flaky, nil
}

// BlindLacks returns what the blind test with that index lacked in its latest run. The
// subjects come from its output, so only [lack.Lack.Unnamed] may be shown.
func (v *Verifier) BlindLacks(ctx context.Context, index int, scene lack.Scene) []lack.Lack {
	scene.Blind = true
	return lack.Find(ctx, lack.RunOf(v.memory.blindVerdicts[index]), scene)
}

// Draft stores a commit of a change that is not going to land, for blind tests to run on.
func (v *Verifier) Draft(c change.Change) (commit string, err error) {
	return v.draftOn(c.Base().Parent, c)
}

func (v *Verifier) draftOn(parent string, c change.Change) (commit string, err error) {
	job := v.contract.Job
	commit, err = v.mirror.Draft(git.Commit{Tree: c.Tree(), Parent: parent, Message: lineage.Message(job.CommitMessage, job.JobID, job.TaskID)})
	if err != nil {
		return "", fmt.Errorf("store a draft: %w", err)
	}
	return commit, nil
}

// BlindTestsOfDraft runs the blind tests once on a change that is not going to be delivered.
func (v *Verifier) BlindTestsOfDraft(ctx context.Context, c change.Change) (proto.BlindSummary, error) {
	commit, err := v.Draft(c)
	if err != nil {
		return proto.BlindSummary{}, err
	}
	verdict, err := v.BlindTests(ctx, commit)
	return verdict.summary, err
}

// ChangeIn returns the change that a commit holds, beyond the job's base patches.
// A commit with no parent is its own base.
func (v *Verifier) ChangeIn(ctx context.Context, hash string) (change.Change, error) {
	commit, err := v.mirror.Objects.Commit(hash)
	if err != nil {
		return change.Change{}, err
	}
	base, err := v.Base(ctx, cmp.Or(commit.Parent, hash))
	if err != nil {
		return change.Change{}, err
	}
	return change.ToTree(v.mirror.Objects, base, commit.Tree)
}
