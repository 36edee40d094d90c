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
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/proto"
)

// Doubtful is the code of preflight's own warnings.
const Doubtful problem.Code = "doubtful"

// These bounds keep a result well inside one NATS message, whatever the job holds.
const (
	maxFindings = 80
	maxText     = 600
)

// Report gathers what is wrong with one job, as more becomes known about it.
type Report struct {
	// Advice holds what is doubtful but refuses nothing, and Warnings the same as text.
	Advice   []*problem.Problem
	Warnings []string

	file     *jobfile.File
	job      *proto.Job
	isolated bool // commands run in the sandbox, as far as is known
	done     *command
	blind    []*command // the blind tests that could be read
	others   []*command // the regression check and format, if they could be read

	services   []string // the host's, which commands can reach
	repository *repofile.File

	refusals []refusal
	missing  []string
	evidence proto.Evidence
	split    []map[string]any

	patch map[string]any
}

// refusal is one cause for refusing a job.
type refusal struct {
	problem problem.Problem // its code is a proto.Reason
	mended  bool            // the report's patch removes it
	noModel bool            // the host has no model for the job
}

func (f refusal) reason() proto.Reason { return proto.Reason(f.problem.Code) }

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
	r := &Report{
		file: f, job: &f.Job, isolated: isolated, patch: map[string]any{},
		services: services, repository: repofile.None(),
	}
	r.addFileProblems()
	if !f.Unreadable {
		r.checkFields()
		r.checkPatterns()
		r.readCommands()
		r.checkEndpoints()
		r.warnWeak()
	}
	return r
}

// Add records a problem that the caller found. With incomplete_contract, its field counts as missing.
func (r *Report) Add(reason proto.Reason, e proto.FieldError) {
	if reason == proto.ReasonIncompleteContract && !slices.Contains(r.missing, e.Field) {
		r.missing = append(r.missing, e.Field)
	}
	r.add(refusal{problem: problem.Problem{Code: problem.Code(reason), Field: e.Field, Cause: e.Error, Fix: e.Fix}})
}

// Refuse records a problem that the caller found, with its line.
func (r *Report) Refuse(reason proto.Reason, p problem.Problem) {
	p.Code = problem.Code(reason)
	r.add(refusal{problem: p})
}

// Quote keeps the output that a refusal rests on, as its evidence.
func (r *Report) Quote(output string) { r.evidence.Output = output }

// Failed reports whether the job must be refused.
func (r *Report) Failed() bool { return len(r.refusals) > 0 }

// Blocked is like Failed, but overlooks that the host has no model for the job.
// Until then, setup and the baseline can run and may find more.
func (r *Report) Blocked() bool {
	return slices.ContainsFunc(r.refusals, func(f refusal) bool { return !f.noModel })
}

// Problems returns every cause for refusing the job. Each code is a [proto.Reason],
// and the first is the job's.
func (r *Report) Problems() []*problem.Problem {
	var problems []*problem.Problem
	for _, f := range r.refusals {
		problems = append(problems, &f.problem)
	}
	slices.SortStableFunc(problems, func(a, b *problem.Problem) int { return cmp.Compare(rank(a.Code), rank(b.Code)) })
	return problems
}

func (r *Report) add(f refusal) {
	f.problem.Cause = shorten(f.problem.Cause)
	f.problem.Fix = shorten(f.problem.Fix)
	if slices.Contains(r.refusals, f) {
		return
	}
	isNewReason := !slices.ContainsFunc(r.refusals, func(other refusal) bool { return other.reason() == f.reason() })
	if len(r.refusals) < maxFindings || isNewReason {
		r.refusals = append(r.refusals, f)
	} else if !f.mended {
		r.refusals[0].mended = false // a problem that is not listed still stands in the patch's way
	}
}

// refusalAt places a cause at a field's line.
func (r *Report) refusalAt(reason proto.Reason, field, cause, fix string) refusal {
	return refusal{problem: problem.Problem{Code: problem.Code(reason), Field: field, Line: r.file.Line(field), Cause: cause, Fix: fix}}
}

func (r *Report) refuse(reason proto.Reason, field, cause, fix string) {
	r.add(r.refusalAt(reason, field, cause, fix))
}

// refuseInvalid records each problem in err as a fault of one field.
func (r *Report) refuseInvalid(field string, err error) {
	for _, p := range problem.All(err) {
		r.refuse(proto.ReasonInvalidJob, field, p.Cause, p.Fix)
	}
}

// mend records a refusal that setting one of the job's fields removes.
func (r *Report) mend(f refusal, field string, value any) {
	f.mended = true
	r.patch[field] = value
	r.add(f)
}

// warn records a doubt about a field. The cause must name its own subject, and the fix may be empty.
func (r *Report) warn(field, fix, format string, args ...any) {
	r.advise(&problem.Problem{Code: Doubtful, Field: field, Cause: shorten(fmt.Sprintf(format, args...)), Fix: fix})
}

func (r *Report) advise(p *problem.Problem) {
	if len(r.Advice) < maxFindings && !slices.Contains(r.Warnings, p.Warning()) {
		r.Advice = append(r.Advice, p)
		r.Warnings = append(r.Warnings, p.Warning())
	}
}

// shorten drops the middle of a long text. Both ends stay, as a cause may quote a
// value first and only then say what is wrong with it.
func shorten(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText/2]+" … "+text[len(text)-maxText/2:], "")
}
