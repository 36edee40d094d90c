package verify

import (
	"context"
	"slices"

	"github.com/coderunner/code-runner/internal/change"
)

// warnOfUnusedHiddenFiles warns if blind tests have passed without running a hidden test. Setup
// does not see those, so a list of tests that it makes, as CMake's does, leaves them out.
// Each blind test runs again without the hidden files, until one fails or loses a test.
func (v *Verifier) warnOfUnusedHiddenFiles(ctx context.Context, c change.Change, commit string, runs []*blindRun) error {
	job := v.contract.Job
	cannotTell := func(run *blindRun) bool {
		return !run.verdict.Passed || !run.verdict.HasResults() || len(job.BlindTests[run.index].Files) > 0
	}
	if job.Setup == "" || len(job.Hidden) == 0 || slices.ContainsFunc(runs, cannotTell) {
		return nil
	}
	task, unload, err := v.loadCommit(ctx, c, commit)
	if err != nil {
		return err
	}
	defer unload()
	for _, run := range runs {
		without, err := task.Judge(ctx, run.test.Check(), nil)
		if err != nil || !run.test.Against(without, run.verdict).Passed {
			return err
		}
	}
	v.progress.Warn("the blind tests pass the same tests without the hidden files, so the hidden tests may not have run; " +
		"setup does not see those, so configure and build whatever comes from them in the blind test's own command")
	return nil
}
