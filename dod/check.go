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
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/proto"
)

const defaultTimeout = 600 * time.Second

// Check is a command and what must hold once it has run. It is safe for concurrent use.
type Check struct {
	command    string
	script     string
	timeout    time.Duration
	assertions []assertion
	warnings   []string
}

// Run is what came of running a check's script.
type Run struct {
	ExitCode int
	TimedOut bool
	// Truncated says that part of the output was dropped.
	Truncated bool
	// Output is Stdout and Stderr together.
	Stdout, Stderr, Output string
	// Written holds the files that the command wrote, from its working folder. It may be nil.
	Written fs.FS
	// Reports holds what the command left in $CODE_RUNNER_REPORTS. It may be nil.
	Reports fs.FS
}

// Verdict is the judgement of one run.
type Verdict struct {
	Passed bool
	// Why is one sentence, when the run did not pass.
	Why string
	// Unmet is the assertion about the output that failed although all else held.
	Unmet string
	// Score orders the runs of one check, from 0 to 1. Only a pass scores 1.
	Score float64

	ExitCode               int
	TimedOut               bool
	Stdout, Stderr, Output string

	// Runner names the test runners whose results were read, if any.
	Runner string
	// Failing lists the tests that stand in the way of a pass, and Fixed those
	// that failed at baseline and now pass.
	Failing, Fixed []string
	Warnings       []string
}

// New reads a check.
func New(spec proto.Check) (*Check, error) {
	c := &Check{command: spec.Command, script: spec.Command, timeout: defaultTimeout}
	if spec.TimeoutSeconds > 0 {
		c.timeout = time.Duration(spec.TimeoutSeconds) * time.Second
	}
	for _, typed := range spec.Assertion {
		if strings.TrimSpace(typed) == "" {
			continue
		}
		a, err := parseAssertion(typed, spec.Command)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("assertion %q %w", typed, err))
		}
		c.assertions = append(c.assertions, a)
	}
	return c, nil
}

// Command returns the command as it was written.
func (c *Check) Command() string { return c.command }

// Script returns the text to run with bash -c.
func (c *Check) Script() string { return c.script }

// Timeout returns how long the script may run.
func (c *Check) Timeout() time.Duration { return c.timeout }

// Warnings returns what the check leaves unchecked.
func (c *Check) Warnings() []string { return slices.Clone(c.warnings) }

// Judge decides whether a run passed.
func (c *Check) Judge(run Run, _ *Verdict) Verdict {
	v := Verdict{ExitCode: run.ExitCode, TimedOut: run.TimedOut, Stdout: run.Stdout, Stderr: run.Stderr, Output: run.Output}
	if run.TimedOut || run.ExitCode != 0 && !slices.ContainsFunc(c.assertions, assertion.aboutExit) {
		v.Why = fmt.Sprintf("the command exited with status %d", run.ExitCode)
		return v
	}
	for _, a := range c.assertions {
		if !a.acceptsExit(run.ExitCode) {
			v.Why = fmt.Sprintf("the command exited with status %d", run.ExitCode)
			return v
		}
		if v.Why = a.unmet(run); v.Why != "" {
			v.Unmet = a.typed
			return v
		}
	}
	v.Passed, v.Score = true, 1
	return v
}

// Excerpt returns at most limit bytes of the output.
func (v Verdict) Excerpt(limit int) string {
	return strings.ToValidUTF8(v.Output[max(0, len(v.Output)-limit):], "")
}
