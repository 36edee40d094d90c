package preflight

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// CannotFail is the code of the advice about a definition of done that passes whatever the code does.
const CannotFail problem.Code = "cannot_fail"

// warnWeak warns of checks that a wrong change could satisfy.
func (r *Report) warnWeak() {
	for _, c := range slices.Concat(r.blind, r.others) {
		r.warnLookAlikes(c)
	}
	if c := r.done; c != nil {
		r.warnLookAlikes(c)
		switch {
		case c.cannotFail() && r.job.NotProved: // the result says so already
		case c.cannotFail():
			r.advise(&problem.Problem{
				Code: CannotFail, Field: "definition_of_done", Fix: "drop any `|| true` or closing `echo`",
				Cause: "the definition of done cannot fail: it exits 0 whatever the code does",
			})
		case c.script.OnlyGreps():
			r.warn("definition_of_done", "run the code or its tests",
				"the definition of done only greps or looks at files, so text that does not work can satisfy it")
		}
		if readsCommits.MatchString(c.spec.Command) {
			r.warn("definition_of_done", "read the working tree, or move that part to regression_check, whose HEAD has the change",
				"the definition of done reads HEAD as a commit, which is the base, so that part does not see the change")
		}
		if r.isolated && c.callsAny(containerTools) {
			r.warn("definition_of_done", dockerFix, "the definition of done uses Docker, which the sandbox does not offer")
		}
	}
	for _, c := range r.blind {
		switch {
		case c.cannotFail():
			r.warn(c.field, "", "%s cannot fail: it exits 0 whatever the code does", c.field)
		case r.done != nil && c.spec.Command == r.done.spec.Command && len(c.blind.Files) == 0 && len(r.job.Hidden) == 0 && slices.Equal(c.spec.Assertion, r.done.spec.Assertion):
			r.warn(c.field, "give it files of its own, or hide some", "%s checks nothing that the model cannot see", c.field)
		}
		if len(c.descriptions) > 0 {
			r.warn(c.field, "write contains:TEXT if it was meant literally",
				"%s has an assertion that reads as a description, which is not checked", c.field)
		}
		if r.isolated && c.callsAny(containerTools) {
			r.warn(c.field, dockerFix, "%s uses Docker, which the sandbox does not offer", c.field)
		}
	}
	if r.job.BlindAttempts > 1 && !slices.ContainsFunc(r.job.BlindTests, func(t proto.BlindTest) bool { return t.Hint != "" }) {
		r.warn("blind_attempts", "", "blind_attempts is %d, but no blind test has a hint, so a retry learns only that it failed", r.job.BlindAttempts)
	}
}

// readsCommits matches git commands whose author means HEAD to hold the work that is checked.
var readsCommits = lazyregexp.New(`\bgit\b[^;&|]*(\.\.HEAD\b|\barchive\b[^;&|]*\bHEAD\b)`)

var exitsZero = lazyregexp.New(`^\s*exit_code\s*==\s*0\s*$`)

func (c *command) cannotFail() bool {
	checksOutput := slices.ContainsFunc(c.spec.Assertion, func(assertion string) bool {
		return !exitsZero.MatchString(assertion) && !slices.Contains(c.descriptions, strings.TrimSpace(assertion))
	})
	return !checksOutput && c.spec.JUnitXML == "" && c.script.CannotFail()
}

var (
	testPath    = lazyregexp.New(`(?i:(^|[/_.-])(tests?|specs?|conftest)([/_.-]|$))|[a-z]Tests?\.\w+$`)
	checkScript = lazyregexp.New(`(?i)(^|[/_.-])(check|verify|validate)[^/]*\.(sh|bash)$`)
	runsTests   = lazyregexp.New(`(?i)test|jest|mocha|spec`)
	moduleName  = lazyregexp.New(`^\w+(\.\w+)*$`)
)

func isTestPath(name string) bool { return testPath.MatchString(name) }

// warnOwnTests warns when the model may edit the tests that judge it.
func (r *Report) warnOwnTests(t Tree) {
	var own []string
	namesTests := false
	for _, name := range r.done.paths(t) {
		if !isTestPath(name) && !checkScript.MatchString(name) {
			continue
		}
		exists, isDir := t.Stat(name)
		namesTests = namesTests || exists && !isDir
		if (exists || path.Ext(name) != "" && slices.Contains(t.Allow.Roots(), name)) && t.Allow.Allows(name) && !t.Hidden.Allows(name) {
			own = append(own, name)
		}
	}
	if !namesTests && runsTests.MatchString(r.done.spec.Command) { // the runner finds them by itself
		for _, name := range append(t.Allow.Roots(), path.Join(t.Dir, "tests"), path.Join(t.Dir, "test")) {
			if isTestPath(name) && t.has(name) && t.Allow.Allows(name) && !t.Hidden.Allows(name) {
				own = append(own, name)
			}
		}
	}
	if t.Locked != nil {
		own = slices.DeleteFunc(own, t.Locked)
	}
	slices.Sort(own)
	if len(own) > 0 {
		r.warn("allowlist", "exclude them with a ! pattern",
			"the allowlist covers the definition of done's own test files (%s), so the model may change the test and not the code",
			strings.Join(slices.Compact(own), ", "))
	}
}

// warnUnhidden warns when the model can read a file that a blind test rests on.
// The files that the task is to change are not meant to be secret, nor is a test that its prompt quotes.
func (r *Report) warnUnhidden(c *command, t Tree) {
	if strings.Contains(r.job.Prompt, c.blind.Command) {
		return
	}
	replaced := map[string]bool{}
	for file := range c.blind.Files {
		name, _ := t.locate(file)
		replaced[name] = true
	}
	for _, name := range c.paths(t) {
		if t.isFile(name) && !replaced[name] && !t.Hidden.Allows(name) && (!t.Allow.Allows(name) || isTestPath(name)) {
			r.warn(c.field, "add it to hidden", "%s names a tracked file that is not in hidden, so the model can read it", c.field)
			return
		}
	}
}

// warnHidesNothing warns of a hidden pattern that covers no file of the base.
// After such a slip the model reads the test, or the blind run goes without it.
func (r *Report) warnHidesNothing(t Tree) {
	for i, pattern := range r.job.Hidden {
		if slices.Contains(r.job.MayBeAbsent, pattern) {
			continue
		}
		list, err := allowlist.New(t.Dir, []string{pattern})
		if err != nil { // an exclusion, or refused already
			continue
		}
		if !slices.ContainsFunc(t.HiddenFiles, list.Allows) {
			r.warn(fmt.Sprintf("hidden[%d]", i), "correct the path, or commit the file",
				"hidden[%d] matches nothing in the commit that the job starts from, so it hides nothing", i)
		}
	}
}

// paths returns each path from the root that one of the command's words may stand for.
func (c *command) paths(t Tree) []string {
	const enough = 200
	var names []string
	for i, call := range c.calls[:min(len(c.calls), maxCalls)] {
		words := append(filesRun(call), call.Args...)
		for _, word := range words[:min(len(words), enough)] {
			word, _, _ = strings.Cut(word, "::")
			if word == "" || word[0] == '-' || strings.Contains(word, "\n") || len(names) > enough {
				continue
			}
			spellings := []string{word}
			if strings.HasPrefix(call.Program(), "python") && moduleName.MatchString(word) {
				for module := strings.ReplaceAll(word, ".", "/"); module != "." && len(spellings) < 5; module = path.Dir(module) {
					spellings = append(spellings, module+".py")
				}
			}
			for _, spelling := range spellings {
				for _, place := range c.places(i, spelling, t) {
					if name, inside := hostpath.Below(t.Root, place); inside && name != "." {
						names = append(names, name)
					}
				}
			}
		}
	}
	return names
}
