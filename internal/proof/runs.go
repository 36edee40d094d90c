package proof

import (
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/text"
)

// proveRed accepts tests that are red on the base both times, and leave the old tests as they were.
func (j Judge) proveRed(ctx context.Context, tests change.Change, written files, check *dod.Check) (Finding, error) {
	t, found, err := j.try(ctx, tests, written, check)
	if err != nil || !found.Accepted() {
		return found, err
	}
	loads := len(t.lacking) == 0
	switch {
	case loads && !t.runsAnew():
		return refusal("The command runs none of your tests").shownBy(t.run), nil
	case loads && !t.failsAnew() && !t.run.Passed && len(t.with.Failed) > 0:
		return badFiles("No test that fails (%s) could be told to be one of yours. Have the command run only yours, and give each a fixed name", some(t.with.Failed)).shownBy(t.run), nil
	case t.run.Passed || loads && !t.failsAnew():
		return badFiles("Your tests pass on the code as it is, so they do not show the task. They must fail now, and pass once it is done").shownBy(t.run), nil
	}
	if found := spares(t.without, t.with, t.again); !found.Accepted() {
		return found.shownBy(t.run), nil
	}
	if len(j.Suite.Passed) > 0 && written.mayAffectOthers() {
		found, err := j.sparesSuite(ctx, tests)
		if err != nil || !found.Accepted() {
			return found, err
		}
	}

	found = Finding{Run: t.run}
	if !loads {
		found.Warnings = append(found.Warnings, fmt.Sprintf("before the change the new tests cannot load, for want of %s, so their assertions were never seen to fail", text.List(t.lacking)))
	}
	if old := t.old(t.with.Failed); len(old) > 0 {
		found.Warnings = append(found.Warnings, fmt.Sprintf("the drafted check also runs tests that fail already, so the change must mend those too: %s", some(old)))
	}
	return found, nil
}

// proveBlind accepts tests that load and run on the base. They need not be red there.
func (j Judge) proveBlind(ctx context.Context, tests change.Change, written files, check *dod.Check) (Finding, error) {
	if written.size() > maxTestBytes {
		return badFiles("The files take over %d KiB. Write your tests in a new file", maxTestBytes>>10), nil
	}
	t, found, err := j.try(ctx, tests, written, check)
	if err != nil || !found.Accepted() {
		return found, err
	}
	if len(t.lacking) == 0 && !t.runsAnew() {
		return refusal("The command runs none of your tests").shownBy(t.run), nil
	}
	if old := t.old(t.with.Failed); len(old) > 0 {
		return refusal("The command also runs old tests that fail already (%s). Have it run only yours", some(old)).shownBy(t.run), nil
	}
	found = Finding{Run: t.run}
	if t.run.Passed {
		found.Warnings = []string{"the drafted blind tests pass without the change too, so they can show only that it breaks nothing"}
	}
	return found, nil
}

// try runs the command twice with the tests, and once without. It refuses what is wrong for either role.
func (j Judge) try(ctx context.Context, tests change.Change, written files, check *dod.Check) (trial, Finding, error) {
	first, err := j.Verifier.Try(ctx, tests, check, "running the new tests on the code as it is")
	if err != nil {
		return trial{}, Finding{}, err
	}
	t := trial{run: first, with: first.Tests(), suite: j.Suite, written: written}
	var found Finding
	t.lacking, found = j.loads(first, written)
	if !found.Accepted() {
		return t, found.shownBy(first), nil
	}

	second, err := j.Verifier.Try(ctx, tests, check, "running the new tests again")
	if err != nil {
		return t, Finding{}, err
	}
	if !agree(first, second) {
		return t, badFiles("Two runs on the same code gave different results. Make the tests independent of time, chance and order").shownBy(second), nil
	}

	t.again = second.Tests()

	base, err := change.New(j.Objects, tests.Base(), nil)
	if err != nil {
		return t, Finding{}, err
	}
	without, err := j.Verifier.Try(ctx, base, check, "running the command without the new tests")
	t.without = without.Tests()
	return t, Finding{}, err
}

// loads accepts a run that reached its tests, or that lacked only names which the task asks for. It returns those.
func (j Judge) loads(run dod.Verdict, written files) (lacking []string, _ Finding) {
	switch {
	case run.TimedOut:
		return nil, badFiles("The command did not end. If the fault is a hang, give the test a short time limit of its own")
	case !run.HasResults() && !run.MayRunTests():
		return nil, refusal("No test results could be read from the command. Have it call the project's test runner")
	}
	hasLoaded := run.HasResults() && len(run.Tests().Unloaded) == 0
	lacking = missingNames(run.Output)
	if hasLoaded { // a name that only the code itself lacks may be the very fault
		lacking = namesIn(written, lacking)
	}
	if invented := notAskedFor(lacking, j.Contract.Job.Prompt); len(invented) > 0 {
		return nil, badFiles("The tests cannot run without %s, which the task does not name. Use only what exists, and what the task itself names", some(invented))
	}
	if hasLoaded {
		return nil, Finding{}
	}
	lacking = namesIn(written, lacking)
	if len(lacking) == 0 {
		return nil, badFiles("The tests did not load, so none of them ran")
	}
	return lacking, Finding{}
}

// namesIn returns those of names that the new tests use.
func namesIn(written files, names []string) []string {
	added := written.added()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !text.HasWord(added, name) })
}

// sparesSuite runs the project's suite with the tests, and once more if that seems to harm an old one.
func (j Judge) sparesSuite(ctx context.Context, tests change.Change) (Finding, error) {
	suite := j.Contract.Regression.KeepGoing()
	first, err := j.Verifier.Try(ctx, tests, suite, "running the regression check with the new tests")
	if err != nil || len(harmed(j.Suite, first.Tests(), first.Tests())) == 0 {
		return Finding{}, err
	}
	second, err := j.Verifier.Try(ctx, tests, suite, "running the regression check with the new tests again")
	if err != nil {
		return Finding{}, err
	}
	return spares(j.Suite, first.Tests(), second.Tests()).shownBy(second), nil
}

// spares accepts new tests beside which the old ones still pass, as far as two runs can show.
func spares(without, with, again dod.Tests) Finding {
	if names := harmed(without, with, again); len(names) > 0 {
		return badFiles("With your files, old tests fail or no longer run (%s). Add tests of your own, and leave the old ones as they are", some(names))
	}
	return Finding{}
}

func some(names []string) string {
	return text.ListFirst(5, names, func(name string) string { return text.FitLine(name, 120) })
}
