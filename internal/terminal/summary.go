package terminal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/jobid"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Summary prints how a job ended: verdict, change, commit, warnings and what to do next.
func (s *Screen) Summary(r *proto.Result) error { return s.summary(r, s.stepAfter(r)) }

// SummaryThen is [Screen.Summary] with the caller's own next command, and advice that
// may be empty. [Screen.Command] makes a command that works as it is printed.
func (s *Screen) SummaryThen(r *proto.Result, advice, command string) error {
	return s.summary(r, nextStep{advice: Clean(advice), command: Clean(command)})
}

func (s *Screen) summary(r *proto.Result, next nextStep) error {
	p := s.outcome(r)
	p.files(r)
	p.next(r, next)
	return p.flush()
}

// Outcome is [Screen.Summary] for a job whose files and repository will not last.
func (s *Screen) Outcome(r *proto.Result) error {
	p := s.outcome(r)
	c := r.CourseCorrection
	if c != nil {
		p.row(Cyan, "action", Line(string(c.RecommendedAction)))
	}
	return p.flush()
}

func (s *Screen) outcome(r *proto.Result) *page {
	p := &page{screen: s}
	p.verdict(r)
	p.change(r)
	p.checks(r)
	p.proof(r)
	p.proposal(r.Proposal)
	p.commit(r)
	if r.PullRequest != nil {
		p.verbatim(Cyan, "pull", Line(r.PullRequest.URL))
	}
	p.correction(r.CourseCorrection)
	p.warnings(r)
	p.cost(r)
	return p
}

// Checked prints the result of a preflight. runCommand is what would start the job.
func (s *Screen) Checked(r *proto.Result, runCommand string) error {
	if r.Status != proto.StatusPass {
		return s.summary(r, nextStep{advice: s.stepAfter(r).advice, command: s.again(Clean(runCommand))}) // a check leaves no job to name
	}
	p := &page{screen: s}
	p.heading(s.Paint(Green, "✓ ready"), r)
	b := r.Baseline
	if b != nil && b.Passed {
		p.row(Dim, "baseline", "the definition of done passes already, which the job allows")
	} else if b != nil {
		p.row(Dim, "baseline", fmt.Sprintf("the definition of done fails, as it should (exit status %d)", b.ExitCode))
		p.row(Dim, "failing", some(b.FailingTests))
		p.output(b.OutputTail)
	}
	p.warnings(r)
	p.verbatim(Cyan, "next", Clean(runCommand))
	return p.flush()
}

// Verdict is a status as a mark and a word, painted.
func (s *Screen) Verdict(status proto.Status) string {
	switch status {
	case proto.StatusPass:
		return s.Paint(Green, "✓ pass")
	case proto.StatusCancelled:
		return s.Paint(Yellow, "- cancelled")
	default:
		return s.Paint(Red, "✗ "+Line(string(status)))
	}
}

func (p *page) heading(verdict string, r *proto.Result) {
	line := verdict + "  " + p.screen.Paint(Bold, name(r.TaskID, r.JobID)) + "  " + Line(r.Title)
	p.text.WriteString(strings.TrimRight(Fit(line, p.foldAt()), " ") + "\n")
}

func (p *page) verdict(r *proto.Result) {
	verdict := p.screen.Verdict(r.Status)
	if r.Status == proto.StatusPass && r.NotProved {
		verdict = p.screen.Paint(Yellow, "! not proved")
	}
	p.heading(verdict, r)
	if r.Role != "" && r.Role != proto.RoleChange {
		p.row(Dim, "role", Line(string(r.Role)))
	}
	p.row(Dim, "retry of", Line(jobid.Short(r.RetryOf)))
	if r.Status == proto.StatusPass || r.Status == proto.StatusCancelled {
		return
	}
	why := r.Error
	c := r.CourseCorrection
	if c != nil {
		why = cmp.Or(c.Rationale, why)
		if len(c.Errors) > 0 && strings.Contains(why, c.Errors[0].Error) {
			why = "" // the problems below say it
		}
	}
	p.row(Red, "reason", strings.TrimSuffix(Line(string(r.Reason))+": "+Clean(why), ": "))
}

func (p *page) change(r *proto.Result) {
	d := r.Diffstat
	if d.Files > 0 {
		p.row(Dim, "change", fmt.Sprintf("%s, %s %s: %s", text.Count(d.Files, "file"),
			p.screen.Paint(Green, fmt.Sprintf("+%d", d.Insertions)), p.screen.Paint(Red, fmt.Sprintf("-%d", d.Deletions)), some(r.ChangedPaths)))
	}
}

func (p *page) checks(r *proto.Result) {
	var parts, failed []string
	switch {
	case r.Role.Drafts(), r.NotProved: // neither has a definition of done to speak of
	case r.DoDPassed && r.Rounds == 0:
		parts = append(parts, "definition of done passed")
	case r.DoDPassed:
		parts = append(parts, "definition of done passed after "+text.Count(r.Rounds, "round"))
	case r.Rounds > 0:
		parts = append(parts, "definition of done not met after "+text.Count(r.Rounds, "round"))
	}
	regression := r.RegressionCheck
	if regression != nil && regression.Passed {
		parts = append(parts, "regression check passed")
	} else if regression != nil {
		parts = append(parts, "regression check failed")
	}
	for _, check := range r.BlindTests.Checks {
		if !check.Passed {
			failed = append(failed, check.Name)
		}
	}
	b := r.BlindTests
	if b.Passed+b.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d blind tests passed", b.Passed, b.Total))
	}
	p.row(Dim, "checks", strings.Join(parts, "; "))
	p.row(Dim, "fixed", some(r.FixedTests))
	p.row(Red, "failed", some(failed))
	if regression != nil {
		p.row(Red, "broken", some(regression.Broken))
		p.row(Dim, "was red", some(regression.AlreadyFailing))
		p.row(Yellow, "flaky", some(regression.Flaky))
	}
}

func (p *page) commit(r *proto.Result) {
	landed := short(r.SourceCommit) + " on " + Line(r.Branch)
	switch {
	case r.SourceRollbackApplied:
		p.row(Dim, "commit", landed+", reverted by "+short(r.RevertCommit))
	case r.Reason == proto.ReasonRevertFailed:
		p.row(Red, "commit", landed+" is unverified, and could not be reverted")
	case r.SourcePatchApplied:
		p.row(Dim, "commit", landed)
	case r.Diffstat.Files > 0, r.Status == proto.StatusCancelled:
		p.row(Dim, "commit", "none: the source is untouched")
	}
}

func (p *page) correction(c *proto.CourseCorrection) {
	if c == nil {
		return
	}
	for _, e := range c.Errors {
		p.row(Red, "problem", strings.TrimPrefix(Line(e.Field)+": "+Clean(e.Error), ": "))
		p.row(Cyan, "  fix", Clean(e.Fix))
	}
	if c.Reason != proto.ReasonRegression { // whose tests are listed with the checks
		p.row(Dim, "failing", some(c.Evidence.FailingTests))
	}
	p.row(Dim, "denied", some(c.Evidence.DeniedPaths))
	p.row(Dim, "dirty", some(c.Evidence.DirtyPaths))
	p.row(Dim, "conflict", some(c.Evidence.ConflictPaths))
	p.row(Dim, "expected", Line(c.Evidence.Expected))
	p.output(c.Evidence.Output)
	change := Amendment(c.PlanPatch)
	if change != "" {
		p.verbatim(Cyan, "amend", Clean(change))
		if c.NeedsApproval {
			p.row(Dim, "", "(look first: this widens what may be written, or weakens a check)")
		}
	}
}

// Amendment is a plan patch without the job_id that every one of them clears.
func Amendment(patch json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(patch, &fields) != nil {
		return ""
	}
	delete(fields, "job_id")
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		var value bytes.Buffer
		if json.Compact(&value, fields[key]) == nil {
			parts = append(parts, key+": "+value.String())
		}
	}
	return strings.Join(parts, "; ")
}

// output shows the last few lines of a command's output.
func (p *page) output(raw string) {
	cleaned := strings.TrimSpace(Clean(raw))
	if cleaned == "" {
		return
	}
	lines := strings.Split(strings.ReplaceAll(cleaned, "\t", "    "), "\n")
	lines = lines[max(0, len(lines)-6):]
	for i, line := range lines {
		lines[i] = p.screen.Paint(Dim, Fit(line, min(p.foldAt(), 300)-labelWidth-3))
	}
	p.verbatim(Dim, "output", lines...)
}

func (p *page) warnings(r *proto.Result) {
	for _, warning := range r.Warnings {
		p.row(Yellow, "warning", Clean(warning))
	}
}

func (p *page) cost(r *proto.Result) {
	took := Duration(time.Duration(r.Timings["total"]) * time.Millisecond)
	if r.Usage.Calls > 0 {
		p.row(Dim, "took", strings.TrimSuffix(took+", "+text.Count(r.Usage.Calls, "model call")+", "+Spend(r.Usage), ", "))
	}
}

func (p *page) files(r *proto.Result) {
	names := slices.Sorted(maps.Keys(r.Artifacts))
	names = slices.DeleteFunc(names, func(name string) bool { return artifact.Named(name).Secret }) // some of those never go to an output_dir
	if len(names) > 0 && r.Status != proto.StatusPreflightFail {
		p.verbatim(Dim, "files", Line(filepath.Dir(r.Artifacts[names[0]])))
	}
}
