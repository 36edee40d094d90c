// Package preflight decides, before any model is called, whether a job is a
// contract that can be met, and words the course correction when it is not.
//
// It refuses only what is sure to fail, and warns of the rest. Nothing that it
// reports quotes a blind test's command, files or assertion.
package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// These bounds keep a result well inside one NATS message, whatever the job holds.
const (
	maxFindings = 80
	maxText     = 600
)

// Report gathers what is wrong with one job, as more becomes known about it.
type Report struct {
	Warnings []string

	file     *jobfile.File
	job      *proto.Job
	isolated bool // commands run in the sandbox, as far as is known
	done     *command
	blind    []*command // the blind tests that could be read
	hides    int        // how many of the hidden patterns the job's author wrote; the caller may add more

	problems []Problem
	missing  []string
	evidence proto.Evidence
	split    []map[string]any

	patch         map[string]any
	needsApproval bool
}

// Problem is one cause for refusing a job.
type Problem struct {
	Reason proto.Reason
	proto.FieldError

	mended  bool // the report's patch removes it
	noModel bool
}

// Static makes the checks that need no repository. With a nil cfg it is [Contract]
// with no services.
func Static(f *jobfile.File, cfg *config.Config) *Report {
	if cfg == nil {
		return Contract(f, nil)
	}
	r := check(f, cfg.Sandbox.Services, cfg.Sandbox.Mode != config.ModeNone)
	if !f.Unreadable {
		r.checkHost(cfg)
	}
	return r
}

// Contract makes the checks that hold on any host that forwards these services.
func Contract(f *jobfile.File, services []string) *Report { return check(f, services, true) }

func check(f *jobfile.File, services []string, isolated bool) *Report {
	r := &Report{file: f, job: &f.Job, isolated: isolated, hides: len(f.Job.Hidden), patch: map[string]any{}, Warnings: slices.Clone(f.Warnings)}
	r.addFileErrors()
	if !f.Unreadable {
		r.checkRoute()
		r.checkComplete()
		r.checkPatterns()
		r.readCommands()
		r.checkEndpoints(services)
		r.warnWeak()
	}
	return r
}

// Add records a problem that the caller found. With incomplete_contract, its field counts as missing.
func (r *Report) Add(reason proto.Reason, e proto.FieldError) {
	if reason == proto.ReasonIncompleteContract && !slices.Contains(r.missing, e.Field) {
		r.missing = append(r.missing, e.Field)
	}
	r.add(Problem{Reason: reason, FieldError: e})
}

// Failed reports whether the job must be refused.
func (r *Report) Failed() bool { return len(r.problems) > 0 }

// Blocked is like Failed, but overlooks that the host has no model for the job.
// Until then, setup and the baseline can run and may find more.
func (r *Report) Blocked() bool {
	return slices.ContainsFunc(r.problems, func(p Problem) bool { return !p.noModel })
}

// Problems returns every problem. The first one's reason is the job's.
func (r *Report) Problems() []Problem {
	return slices.SortedStableFunc(slices.Values(r.problems), func(a, b Problem) int {
		return cmp.Compare(rank(a.Reason), rank(b.Reason))
	})
}

func (r *Report) add(p Problem) {
	p.Error, p.Fix = clip(p.Error), clip(p.Fix)
	isNewReason := !slices.ContainsFunc(r.problems, func(q Problem) bool { return q.Reason == p.Reason })
	switch {
	case slices.Contains(r.problems, p):
	case len(r.problems) < maxFindings || isNewReason:
		r.problems = append(r.problems, p)
	case !p.mended:
		r.problems[0].mended = false // a problem that is not listed still stands in the patch's way
	}
}

// problem words a problem with a field, at that field's line.
func (r *Report) problem(reason proto.Reason, field, what, fix string) Problem {
	return Problem{Reason: reason, FieldError: proto.FieldError{Field: field, Error: jobfile.AtLine(r.file.Line(field), what), Fix: fix}}
}

func (r *Report) refuse(reason proto.Reason, field, what, fix string) {
	r.add(r.problem(reason, field, what, fix))
}

// mend records a problem that setting one of the job's fields removes.
func (r *Report) mend(p Problem, field string, value any) {
	p.mended, r.patch[field] = true, value
	r.needsApproval = r.needsApproval || loosens[field] && value != nil
	r.add(p)
}

// loosens holds the fields that a patch cannot set without widening writes or weakening a check.
var loosens = set("allowlist apply_to_source commit_on_success allow_no_blind_tests baseline network")

func (r *Report) warn(format string, args ...any) {
	if warning := clip(fmt.Sprintf(format, args...)); len(r.Warnings) < maxFindings && !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText/2]+" … "+text[len(text)-maxText/2:], "")
}

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}
