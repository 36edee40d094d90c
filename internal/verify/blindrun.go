package verify

import (
	"context"
	"time"

	"github.com/coderunner/code-runner/blindtest"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
)

// The base may hang where the change does not, so its run gets only this much, on top
// of a multiple of what the change's run took.
const (
	baseGrace    = time.Minute
	baseSlowdown = 5
)

// blindRun is one blind test's verdict on a commit. It must not leave this package.
type blindRun struct {
	index   int // among the job's blind tests
	test    blindtest.Test
	verdict dod.Verdict
	took    time.Duration
	flaky   bool
	doubts  []string // what its pass leaves open, in words that tell nothing of the test
}

// runBlind runs the chosen blind tests on a commit, and writes their logs. One that passes, and
// that could run tests, is held to its run on the base, which shows what has been skipped or lost.
func (v *Verifier) runBlind(ctx context.Context, c change.Change, commit string, chosen func(index int) bool) ([]*blindRun, error) {
	var runs []*blindRun
	for i, spec := range v.contract.Job.BlindTests {
		test, err := blindtest.New(spec)
		if err != nil {
			return nil, err
		}
		if chosen(i) {
			runs = append(runs, &blindRun{index: i, test: test})
		}
	}
	if err := v.runBlindOn(ctx, c, commit, runs); err != nil {
		return nil, err
	}
	for _, run := range runs {
		if run.verdict.Passed && run.verdict.MayRunTests() && !c.Empty() {
			if err := v.holdToBase(ctx, c, run); err != nil {
				return nil, err
			}
		}
		v.memory.blindVerdicts.put(run.index, run.verdict)
		if err := v.blindLog(run.index+1, "commit: "+commit+"\n"+run.test.Describe(run.verdict)); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

// runBlindOn fills in the runs, with verdicts that have no baseline. A test that was drafted beside
// the job's new tests has never seen them, and runs without them: both may define one name.
func (v *Verifier) runBlindOn(ctx context.Context, c change.Change, commit string, runs []*blindRun) error {
	var drafted, others []*blindRun
	for _, run := range runs {
		if v.contract.NewTests != nil && run.test.IsDrafted() {
			drafted = append(drafted, run)
		} else {
			others = append(others, run)
		}
	}
	if err := v.runBlindTogether(ctx, c, commit, others); err != nil || len(drafted) == 0 {
		return err
	}
	code, err := v.lessNewTests(ctx, c)
	if err != nil {
		return err
	}
	return v.runBlindTogether(ctx, code, "", drafted)
}

func (v *Verifier) runBlindTogether(ctx context.Context, c change.Change, commit string, runs []*blindRun) error {
	if len(runs) == 0 {
		return nil
	}
	task, unload, err := v.loadCommit(ctx, c, commit)
	if err != nil {
		broken, err := verdictOfError(err)
		for _, run := range runs {
			run.verdict = broken
		}
		return err
	}
	defer unload()
	for _, run := range runs {
		start := time.Now()
		run.verdict, err = run.test.Judge(ctx, task)
		if err != nil {
			return err
		}
		run.took = time.Since(start)
		run.flaky = run.verdict.Flaky
		if run.test.SeesSameFiles(task) {
			contradicts, err := v.note(ctx, task, c, run.test.Check(), run.verdict)
			if err != nil {
				return err
			}
			run.flaky = run.flaky || contradicts
		}
	}
	return nil
}

// holdToBase judges a run against the same test's run on the base, which is made once.
// It is made twice if that is needed to show which test ids vary.
func (v *Verifier) holdToBase(ctx context.Context, c change.Change, run *blindRun) error {
	base, err := v.unchanged(c.Base())
	if err != nil {
		return err
	}
	onBase := func() (dod.Verdict, error) {
		other := &blindRun{test: run.test.Within(baseGrace + baseSlowdown*run.took)}
		err := v.runBlindOn(ctx, base, "", []*blindRun{other})
		run.flaky = run.flaky || other.flaky
		return other.verdict, err
	}
	key := blindBase{tree: base.Tree(), test: run.index}
	baseline, known := v.memory.blindBases[key]
	if !known {
		baseline, err = onBase()
		if err != nil {
			return err
		}
	}
	verdict := run.test.Against(run.verdict, baseline)
	if !verdict.Passed && verdict.Unsure {
		again, err := onBase()
		if err != nil {
			return err
		}
		baseline = baseline.And(again)
		verdict = run.test.Against(run.verdict, baseline)
	}
	v.memory.blindBases.put(key, baseline)
	run.verdict = verdict
	run.flaky = run.flaky || verdict.Flaky || baseline.Flaky
	run.doubts, err = v.unreachedTests(c, "blind test "+v.contract.Job.BlindTests[run.index].Name, baseline)
	return err
}
