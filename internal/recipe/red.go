package recipe

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

const notLocked = "Its tests share a file with the code, so they could not be locked."

const sayNotRed = ` || { printf 'not RED: the new tests %s already, or the check could not start\n' pass; false; }`

// red has the block's tests written, sees them fail for the right reason, and locks them.
func (d *blockRun) red(ctx context.Context) (*plan.Outcome, error) {
	if len(d.block.Tests) == 0 {
		return nil, nil
	}
	check := checkOf(d.task)
	before, err := d.steps.Check(ctx, "before", check)
	if err != nil {
		return nil, err
	}
	var last setback
	for n := 1; n <= maxFixes; n++ {
		name := fmt.Sprintf("red-%d", n)
		job := d.job(render("red", map[string]any{"Task": d.task.Job.Prompt, "Command": check.Command, "Last": last}),
			proto.Check{Command: shell.Not(check.Command) + sayNotRed, TimeoutSeconds: check.TimeoutSeconds, TestResults: proto.TestResultsOff})
		job.RegressionCheck = &proto.RegressionCheck{Off: true} // the new tests are meant to be red
		job.BlindTests, job.BlindAttempts = nil, 0
		result, err := d.steps.Job(ctx, name, job)
		switch {
		case err != nil:
			return nil, err
		case result.Status != proto.StatusPass && !mendable(result):
			return new(stopped(result, name)), nil
		case result.PatchArtifact == "":
			last = setback{Why: "no test was written"}
			continue
		}
		run, err := d.steps.Check(ctx, name+"-check", check, result.PatchArtifact)
		if err != nil {
			return nil, err
		}
		locked, inline := testFiles(result.ChangedPaths, check.Command)
		last = setback{whyNotRed(before, run), run.OutputTail}
		if last.Why == "" && len(locked) == 0 && !inline {
			last.Why = "none of the files written (" + strings.Join(result.ChangedPaths, ", ") + ") is named as a test file is"
		}
		if last.Why == "" {
			d.keep(result)
			d.noteRed(run, locked, inline)
			return nil, nil
		}
	}
	return new(last.outcome("RED was not seen in %d attempts", maxFixes)), nil
}

func (d *blockRun) noteRed(run proto.CheckRun, locked []string, inline bool) {
	d.locked = locked
	d.outcome.Facts["red"] = transcript(run)
	d.outcome.Facts["locked"] = strings.Join(locked, ", ")
	if len(locked) == 0 && inline {
		d.outcome.Notes = append(d.outcome.Notes, notLocked)
	}
	if run.Runner == "" && !asserted.MatchString(run.OutputTail) {
		d.outcome.Notes = append(d.outcome.Notes, "RED failed with no compile or import error, but its output names no assertion.")
	}
}

var (
	testPath = lazyregexp.New(`(?i:(^|[/_.-])(tests?|specs?|conftest|testdata|fixtures?|golden|snap(shots)?)([/_.-]|$))|[a-z](Tests?|Spec|IT)\.\w+$|\.(bats|t|feature)$|` +
		`(?i:(^|[/_.-])(checks?|verify|validate)([_.-][^/]*)?\.(sh|bash)$)`)
	// holdsOwnTests matches the languages whose tests stand beside the code.
	holdsOwnTests = lazyregexp.New(`\.(rs|zig)$`)
)

func isTest(name string) bool { return testPath.MatchString(name) }

// testFiles picks the tests from what RED wrote. The rest are stubs for GREEN to fill in.
func testFiles(changed []string, command string) (tests []string, inline bool) {
	for _, name := range changed {
		if isTest(name) || path.Base(name) == "Makefile" && strings.Contains(command, "make") {
			tests = append(tests, name)
		}
		inline = inline || holdsOwnTests.MatchString(name)
	}
	if len(tests) == 0 && len(changed) == 1 && slices.Contains(strings.Fields(strings.ReplaceAll(command, "./", "")), changed[0]) {
		tests = changed
	}
	return tests, inline
}

var (
	asserted = lazyregexp.New(`(?m)Assert\w*(Error|Exception|Failed\w*)|ERR_ASSERTION|^E +(assert |Failed: )|(?i:assertion\b.*\bfailed)|` +
		`^\s*\w+_test\.go:\d+: |\bexpect\(.*\)\.|(?i:^\s*expected\b.*:|\bexpected\b.*\b(got|but|to|was)\b|\bgot\b.*\bwant\b|\bwant\b.*\bgot\b)`)
	// unbuilt matches a line that says that a test never came to its assertion.
	unbuilt = lazyregexp.New(`(?m)^.*(?:` + strings.Join([]string{
		`\b(?:Import|ModuleNotFound|Syntax|Indentation|Name|Reference|Load|Compile|Parse)Error(?::| \(| \[|$)`,
		`AttributeError: (?:module|type object)|ERROR collecting|errors? during collection`,
		`\[(?:build|setup) failed\]|^\S+\.go:\d+:\d+: `,
		`error\[E\d+\]|could not compile|error (?:TS|CS)\d+|^\S+:\d+:\d+: (?:fatal )?error|undefined reference to`,
		`Cannot find (?:module|package)|ERR_MODULE_NOT_FOUND|Failed to (?:resolve import|load url)|Test suite failed to run|TypeError: .* is not a (?:function|constructor)`,
		`cannot find symbol|COMPILATION ERROR|Compilation (?:failed|error)|Unresolved reference|uninitialized constant|PHP (?:Parse|Fatal) error`,
		`: (?:command )?not found$|: syntax error|: Syntax error|^\S*sh: .*No such file or directory$|: line \d+: .*No such file or directory$|No rule to make target`,
		`(?i:no tests? (?:ran|found|files found))|Ran 0 tests`,
	}, "|") + `).*$`)
	// crashed matches an exception or a panic.
	crashed = lazyregexp.New(`(?m)^(?:E +|\s*)(?:[\w.]+\.)?[A-Z]\w*(?:Error|Exception)\b.*$|^panic: .*$|^not (?:yet )?implemented.*$`)
	// quotes matches the lines in which a test's own words may name an error.
	quotes = lazyregexp.New(`Assert|assert |^\s*\w+_test\.go:\d+: |^\s*(?:>|except |with |\d+ \|)|(?i:^\s*(?:expected|received)\b)`)
)

// unfinishedExits are the statuses of a command that timed out, could not start or was killed.
var unfinishedExits = []int{124, 126, 127, 137, 143}

// loadError returns the line of a run's output that says that tests did not load, or "".
func loadError(run proto.CheckRun) string {
	for _, line := range unbuilt.FindAllString(run.OutputTail, -1) {
		if !quotes.MatchString(line) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

// whyNotRed says why a run with the new tests shows no behaviour to be missing,
// or returns "". before is the run without them.
func whyNotRed(before, run proto.CheckRun) string {
	if run.Passed {
		return "the new tests pass already, so they do not test the missing behaviour, or the check does not run them"
	}
	if line := loadError(run); line != "" {
		return fmt.Sprintf("the tests fail before any assertion, on a compile, import or setup error (%.200s)", line)
	}
	isNew := func(test string) bool { return !slices.Contains(before.FailingTests, test) }
	crash := crashed.FindString(run.OutputTail)
	switch {
	case run.ExitCode <= 0 || slices.Contains(unfinishedExits, run.ExitCode):
		if len(run.FailingTests) == 0 {
			return "the check did not run to the failure of a test"
		}
	case crash != "" && !asserted.MatchString(run.OutputTail):
		return fmt.Sprintf("the tests fail on an error, not on an assertion (%.200s)", strings.TrimSpace(crash))
	}
	switch {
	case len(run.FailingTests) > 0 && !slices.ContainsFunc(run.FailingTests, isNew),
		len(run.FailingTests) == 0 && !before.Passed && before.OutputTail == run.OutputTail && run.OutputTail != "":
		return "the check fails just as it did without the new tests"
	case run.Runner != "" && len(run.FailingTests) == 0 && !asserted.MatchString(run.OutputTail):
		return "the check fails, but no test does"
	}
	return ""
}
