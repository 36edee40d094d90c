// Package dod judges a definition of done: a shell command, assertions about its
// exit status and output, and the results of any test runner that it calls.
//
// It starts no process. The caller runs [Check.Script] and hands what happened
// to [Check.Judge].
package dod

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coderunner/code-runner/dod/internal/runners"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

const defaultTimeout = 600 * time.Second

// Check is a command and what must hold once it has run. It is safe for concurrent use.
type Check struct {
	command    string
	script     string
	timeout    time.Duration
	repeat     int
	origin     proto.Origin
	assertions []assertion
	readsTests bool
	keepsGoing bool
	watched    bool // the script has a call that may turn out to run tests
	junitXML   string
	plan       runners.Plan

	hidesSteps     bool // a failed test may stop or hide another step, of the command or of a script that it runs
	toleratesTests bool // the status of each test call is dropped
}

// New reads a check. Its error names every bad assertion. A command that cannot
// be parsed is left for bash to refuse.
func New(spec proto.Check) (*Check, error) {
	c := &Check{command: spec.Command, script: spec.Command, timeout: defaultTimeout, repeat: max(1, spec.Repeat), origin: spec.Origin, readsTests: spec.TestResults != proto.TestResultsOff}
	if spec.TimeoutSeconds > 0 {
		c.timeout = time.Duration(spec.TimeoutSeconds) * time.Second
	}
	var errs []error
	for _, typed := range spec.Assertion {
		if strings.TrimSpace(typed) == "" {
			continue
		}
		a, fault := parseAssertion(typed, spec.Command)
		if fault == nil && a.form == testsPassed && !c.readsTests {
			fault = badCheck("remove one of the two", "needs the test results that test_results: off leaves unread")
		}
		if fault != nil {
			fault.Cause = fmt.Sprintf("assertion %q %s", typed, fault.Cause)
			errs = append(errs, fault)
		}
		c.assertions = append(c.assertions, a)
	}
	if spec.JUnitXML != "" {
		c.junitXML = path.Clean(spec.JUnitXML)
		if !fs.ValidPath(c.junitXML) || !doublestar.ValidatePattern(c.junitXML) {
			errs = append(errs, badCheck("have the command write its report there", "junit_xml %q is not a path or glob inside cwd", spec.JUnitXML))
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	if script, err := shell.Parse(spec.Command); err == nil { // else bash will say why
		c.watch(script)
	}
	return c, nil
}

// watch gives the script honest pipes, and has its test runners record their results.
func (c *Check) watch(script *shell.Script) {
	plain := script.Rewrite(func(shell.Call) shell.Edit { return shell.Edit{} })
	c.script = plain
	if c.readsTests && c.junitXML == "" {
		c.script, c.plan = runners.Watch(script)
	}
	c.watched = c.script != plain
	c.hidesSteps = c.plan.RunsScripts() || gatedByTests(script)
}

func badCheck(fix, format string, args ...any) *problem.Problem {
	p := problem.New("bad_check", fix, format, args...)
	p.Separator = ": "
	return p
}

// Command returns the command as it was written.
func (c *Check) Command() string { return c.command }

// Script returns the text to run with bash -c: the command, with pipes that hide
// no failure. If $CODE_RUNNER_REPORTS names an empty folder, test runners record
// each test there.
func (c *Check) Script() string { return c.script }

// MayBeMaskedBy reports whether, if the two commands were one, the other's tests could
// hide that this one ran none. Only a runner that is always called must show its own.
func (c *Check) MayBeMaskedBy(other *Check) bool {
	return c.plan.MayTest() && (c.plan.RunsScripts() || c.plan.MaySkipRunner() || other.plan.MaySkipRunner())
}

// Origin says who wrote the check.
func (c *Check) Origin() proto.Origin { return c.origin }

// Timeout returns how long the script may run.
func (c *Check) Timeout() time.Duration { return c.timeout }

// Within returns the same check with a time limit of at most limit.
func (c *Check) Within(limit time.Duration) *Check {
	short := *c
	short.timeout = min(c.timeout, limit)
	return &short
}

// WithCI returns the same check, run with CI=true.
func (c *Check) WithCI() *Check {
	const export = "export CI=true; "
	other := *c
	other.command, other.script = export+c.command, export+c.script
	return &other
}

// SameAs reports whether two checks run the same command and ask the same of it.
func (c *Check) SameAs(other *Check) bool {
	sameText := func(a, b assertion) bool { return a.typed == b.typed }
	return c.command == other.command && c.readsTests == other.readsTests && c.junitXML == other.junitXML &&
		slices.EqualFunc(c.assertions, other.assertions, sameText)
}

// Descriptions returns the assertions that read as sentences, and so are not looked for in the output.
func (c *Check) Descriptions() []string {
	var texts []string
	for _, a := range c.assertions {
		if a.form == description {
			texts = append(texts, a.typed)
		}
	}
	return texts
}

// Warnings returns what the check leaves unchecked.
func (c *Check) Warnings() []string {
	var warnings []string
	for _, text := range c.Descriptions() {
		warnings = append(warnings, problem.Unchecked(text).Warning())
	}
	return warnings
}

func (c *Check) acceptsExit(code int) bool {
	if !slices.ContainsFunc(c.assertions, assertion.aboutExit) {
		return code == 0
	}
	return !slices.ContainsFunc(c.assertions, func(a assertion) bool { return !a.acceptsExit(code) })
}
