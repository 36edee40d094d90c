package preflight

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

const evidenceBytes = 2000

var (
	// notFound matches what bash, dash, env and timeout say of a missing program.
	notFound = lazyregexp.New(`(?m)^\S+: (?:(?:line )?\d+: )?(?:exec: |failed to run command )?['‘]?([^\s:'’]+)['’]?: (?:command not found|not found|No such file or directory)$`)
	noTool   = lazyregexp.New(`(?m)python[\d.]*: No module named (pytest|nose2?|tox|nox|coverage|mypy|ruff|flake8|pylint|black)$`)
	pathList = lazyregexp.New(`\bPATH\+?=((?:\$\(pwd\)|[^\s;&|])+)`)
)

// Baseline reads a red baseline, which ran after setup. It refuses the job if the
// definition of done missed a program that no change could supply.
func (r *Report) Baseline(v dod.Verdict, t Tree) {
	c := r.done
	if c == nil || v.Passed {
		return
	}
	before := len(r.refusals)
	if tool := noTool.FindStringSubmatch(v.Output); tool != nil && strings.Contains(c.spec.Command, "-m "+tool[1]) && v.Runner == "" {
		r.broken(c, fmt.Sprintf("it needs the Python module %s, which is not installed", tool[1]),
			"install it on the worker, in setup, or in a .venv in the checkout")
	}
	needed := c.needs()
	for _, match := range notFound.FindAllStringSubmatch(v.Output, 20) {
		for i, call := range c.calls[:min(len(c.calls), maxCalls)] {
			if call.Name != match[1] || !slices.Contains(needed, i) && (v.ExitCode != 127 || call.Optional) {
				continue
			}
			if isBareProgram(call) && !r.taskMayProvide(c, i, t) {
				r.missingProgram(c, call.Name)
			} else if strings.Contains(call.Name, "/") {
				r.inspectFile(c, i, call.Name, t, "")
			}
		}
	}
	if len(r.refusals) > before {
		r.evidence.Output = v.Excerpt(evidenceBytes)
	}
}

// taskMayProvide reports whether a change could supply the name that call i runs:
// as a function in a sourced file, through an install step, or as a file on PATH.
func (r *Report) taskMayProvide(c *command, i int, t Tree) bool {
	for _, earlier := range c.calls[:i] {
		activates := len(earlier.Args) == 1 && path.Base(earlier.Args[0]) == "activate"
		if mayDefineProgram(earlier) && !activates {
			return true
		}
	}
	lists := []string{r.job.Env["PATH"]}
	for _, match := range pathList.FindAllStringSubmatch(r.job.Setup+"\n"+c.spec.Command, -1) {
		lists = append(lists, match[1])
	}
	spellings := strings.NewReplacer(`"`, "", "'", "", "$PWD", ".", "${PWD}", ".", "$(pwd)", ".", "${PATH}", "", "$PATH", "")
	for folder := range strings.SplitSeq(spellings.Replace(strings.Join(lists, ":")), ":") {
		if folder == "" {
			continue
		}
		places := c.places(i, path.Join(folder, c.calls[i].Name), t)
		if places == nil || slices.ContainsFunc(places, func(place string) bool { return c.mayFind(i, place, t, "") }) {
			return true
		}
	}
	return r.job.Env["BASH_ENV"] != ""
}

// GreenBaseline refuses a job whose definition of done passed before any change,
// although its baseline is red. blindPassed is true if no blind test failed.
func (r *Report) GreenBaseline(blindPassed bool) {
	literal := ""
	if r.done != nil && len(r.done.descriptions) > 0 {
		literal = fmt.Sprintf("; the assertion %.80q was read as a description, so put contains: before it if the text was meant literally", r.done.descriptions[0])
	}
	if blindPassed {
		r.refuse(proto.ReasonDoDAlreadyPasses, "definition_of_done", "it already passes, and no blind test fails, so the task looks done",
			"run it as a local check, or write one that fails until the work is done; for a refactoring, set baseline: any"+literal)
		return
	}
	r.mend(r.refusalAt(proto.ReasonDoDTooWeak, "definition_of_done", "it already passes although a blind test fails, so it does not measure the task",
		"write one that fails until the work is done, or set baseline: any to rely on the blind tests"+literal), "baseline", proto.BaselineAny)
}
