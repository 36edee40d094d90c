package verify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/blindtest"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/proto"
)

// mostHunks bounds the work, which is one run of every check for each hunk.
const mostHunks = 100

// UntestedHunks undoes each hunk of a change that has passed, and returns those whose removal turns
// no check red. Test files are left alone. With an error, it returns what it has found so far.
func (v *Verifier) UntestedHunks(ctx context.Context, c change.Change) (untested []proto.Hunk, err error) {
	tests, _ := allowlist.New("", testfile.Globs()) // they are ours, and so valid
	hunks, err := change.Hunks(ctx, v.mirror.Git(), v.mirror.Objects, c, func(path string) bool { return !tests.Allows(path) })
	if err != nil {
		return nil, err
	}
	began := time.Now()
	green, err := v.isGreen(ctx, c)
	if err != nil {
		return nil, err
	}
	if !green {
		return nil, errors.New("the whole change did not pass again, so a red check would say nothing")
	}
	limit := baseGrace + baseSlowdown*time.Since(began)

	for i, hunk := range hunks {
		if i == mostHunks {
			return untested, fmt.Errorf("only the first %d of %d were tried", mostHunks, len(hunks))
		}
		v.progress.Say(proto.Event{Kind: proto.EventNote, Message: fmt.Sprintf("running the checks without hunk %d of %d", i+1, len(hunks))})
		green, err := v.isGreenWithout(ctx, c, hunk, limit)
		if err != nil {
			return untested, err
		}
		if green {
			untested = append(untested, proto.Hunk{Path: v.source.Relative([]string{hunk.Path})[0], StartLine: hunk.Start, EndLine: hunk.End})
		}
	}
	return untested, nil
}

// isGreenWithout counts a hang as red, and so a hunk without which git could not store the rest.
func (v *Verifier) isGreenWithout(ctx context.Context, c change.Change, hunk change.Hunk, limit time.Duration) (bool, error) {
	less, err := c.Without(v.mirror.Objects, hunk)
	if errors.Is(err, change.ErrInseparable) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	limited, stop := context.WithTimeout(ctx, limit)
	defer stop()
	green, err := v.isGreen(limited, less)
	if limited.Err() != nil {
		return false, context.Cause(ctx)
	}
	return green, err
}

// isGreen runs every check on a tree. It makes no [Checked], and writes no blind test's log.
func (v *Verifier) isGreen(ctx context.Context, c change.Change) (bool, error) {
	verdict, err := v.runAgainstBase(ctx, c)
	if err != nil || !verdict.Passed {
		return false, err
	}
	if v.contract.Regression != nil {
		regression, err := v.regression(ctx, c, verdict)
		if err != nil || !regression.Passed {
			return false, err
		}
	}
	for _, spec := range v.contract.Job.BlindTests {
		test, err := blindtest.New(spec)
		if err != nil {
			return false, err
		}
		run := &blindRun{test: test}
		if err := v.runBlindOn(ctx, c, "", []*blindRun{run}); err != nil || !run.verdict.Passed {
			return false, err
		}
	}
	return true, nil
}

func (v *Verifier) runAgainstBase(ctx context.Context, c change.Change) (dod.Verdict, error) {
	baseline, err := v.Baseline(ctx, c.Base())
	if err != nil || c.Empty() {
		return baseline, err
	}
	return v.run(ctx, c, &baseline)
}
