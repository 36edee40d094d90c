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

	"github.com/coderunner/code-runner/proto"
)

// Summary prints how a job ended: verdict, change, commit, warnings and what to do next.
func (s *Screen) Summary(r *proto.Result) error {
	page := s.outcome(r)
	page.files(r)
	page.next(r)
	return page.flush()
}

// Outcome is [Screen.Summary] for a job whose files and repository will not last.
func (s *Screen) Outcome(r *proto.Result) error {
	page := s.outcome(r)
	if c := r.CourseCorrection; c != nil {
		page.row(Cyan, "action", Line(string(c.RecommendedAction)))
	}
	return page.flush()
}

func (s *Screen) outcome(r *proto.Result) *sheet {
	page := &sheet{Screen: s}
	page.verdict(r)
	page.change(r)
	page.checks(r)
	page.commit(r)
	page.correction(r.CourseCorrection)
	page.warnings(r)
	page.cost(r)
	return page
}

// Checked prints the result of a preflight. runCommand is what would start the job.
func (s *Screen) Checked(r *proto.Result, runCommand string) error {
	if r.Status != proto.StatusPass {
		return s.Summary(r)
	}
	page := &sheet{Screen: s}
	page.heading(s.Paint(Green, "✓ ready"), r)
	if b := r.Baseline; b != nil && b.Passed {
		page.row(Dim, "baseline", "the definition of done passes already, which the job allows")
	} else if b != nil {
		page.row(Dim, "baseline", fmt.Sprintf("the definition of done fails, as it should (exit status %d)", b.ExitCode))
		page.row(Dim, "failing", some(b.FailingTests))
		page.output(b.OutputTail)
	}
	page.warnings(r)
	page.verbatim(Cyan, "next", Clean(runCommand))
	return page.flush()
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

func (s *sheet) heading(verdict string, r *proto.Result) {
	line := verdict + "  " + s.Paint(Bold, name(r.TaskID, r.JobID)) + "  " + Line(r.Title)
	s.text.WriteString(strings.TrimRight(Fit(line, s.foldAt()), " ") + "\n")
}

func (s *sheet) verdict(r *proto.Result) {
	s.heading(s.Verdict(r.Status), r)
	if r.Status == proto.StatusPass || r.Status == proto.StatusCancelled {
		return
	}
	why := r.Error
	if c := r.CourseCorrection; c != nil {
		why = cmp.Or(c.Rationale, why)
		if len(c.Errors) > 0 && strings.Contains(why, c.Errors[0].Error) {
			why = "" // the problems below say it
		}
	}
	s.row(Red, "reason", strings.TrimSuffix(Line(string(r.Reason))+": "+Clean(why), ": "))
}

func (s *sheet) change(r *proto.Result) {
	if d := r.Diffstat; d.Files > 0 {
		s.row(Dim, "change", fmt.Sprintf("%s, %s %s: %s", Count(d.Files, "file"),
			s.Paint(Green, fmt.Sprintf("+%d", d.Insertions)), s.Paint(Red, fmt.Sprintf("-%d", d.Deletions)), some(r.ChangedPaths)))
	}
}

func (s *sheet) checks(r *proto.Result) {
	var parts, failed []string
	switch {
	case r.DoDPassed && r.Rounds == 0:
		parts = append(parts, "definition of done passed")
	case r.DoDPassed:
		parts = append(parts, "definition of done passed after "+Count(r.Rounds, "round"))
	case r.Rounds > 0:
		parts = append(parts, "definition of done not met after "+Count(r.Rounds, "round"))
	}
	for _, check := range r.BlindTests.Checks {
		if !check.Passed {
			failed = append(failed, check.Name)
		}
	}
	if b := r.BlindTests; b.Passed+b.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d blind tests passed", b.Passed, b.Total))
	}
	s.row(Dim, "checks", strings.Join(parts, "; "))
	s.row(Dim, "fixed", some(r.FixedTests))
	s.row(Red, "failed", some(failed))
}

func (s *sheet) commit(r *proto.Result) {
	landed := short(r.SourceCommit) + " on " + Line(r.Branch)
	switch {
	case r.SourceRollbackApplied:
		s.row(Dim, "commit", landed+", reverted by "+short(r.RevertCommit))
	case r.Reason == proto.ReasonRevertFailed:
		s.row(Red, "commit", landed+" is unverified, and could not be reverted")
	case r.SourcePatchApplied:
		s.row(Dim, "commit", landed)
	case r.Diffstat.Files > 0, r.Status == proto.StatusCancelled:
		s.row(Dim, "commit", "none: the source is untouched")
	}
}

func (s *sheet) correction(c *proto.CourseCorrection) {
	if c == nil {
		return
	}
	for _, e := range c.Errors {
		s.row(Red, "problem", strings.TrimPrefix(Line(e.Field)+": "+Clean(e.Error), ": "))
		s.row(Cyan, "  fix", Clean(e.Fix))
	}
	s.row(Dim, "failing", some(c.Evidence.FailingTests))
	s.row(Dim, "denied", some(c.Evidence.DeniedPaths))
	s.row(Dim, "dirty", some(c.Evidence.DirtyPaths))
	s.row(Dim, "conflict", some(c.Evidence.ConflictPaths))
	s.row(Dim, "expected", Line(c.Evidence.Expected))
	s.output(c.Evidence.Output)
	if change := amendment(c.PlanPatch); change != "" {
		s.verbatim(Cyan, "amend", Clean(change))
		if c.NeedsApproval {
			s.row(Dim, "", "(look first: this widens what may be written, or weakens a check)")
		}
	}
}

// amendment is a plan patch without the job_id that every one of them clears.
func amendment(patch json.RawMessage) string {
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
func (s *sheet) output(text string) {
	if text = strings.TrimSpace(Clean(text)); text == "" {
		return
	}
	lines := strings.Split(strings.ReplaceAll(text, "\t", "    "), "\n")
	lines = lines[max(0, len(lines)-6):]
	for i, line := range lines {
		lines[i] = s.Paint(Dim, Fit(line, min(s.foldAt(), 300)-labelWidth-3))
	}
	s.verbatim(Dim, "output", lines...)
}

func (s *sheet) warnings(r *proto.Result) {
	for _, warning := range r.Warnings {
		s.row(Yellow, "warning", Clean(warning))
	}
}

func (s *sheet) cost(r *proto.Result) {
	took := Duration(time.Duration(r.Timings["total"]) * time.Millisecond)
	if r.Usage.Calls > 0 {
		s.row(Dim, "took", strings.TrimSuffix(took+", "+Count(r.Usage.Calls, "model call")+", "+Spend(r.Usage), ", "))
	}
}

func (s *sheet) files(r *proto.Result) {
	if names := slices.Sorted(maps.Keys(r.Artifacts)); len(names) > 0 && r.Status != proto.StatusPreflightFail {
		s.verbatim(Dim, "files", Line(filepath.Dir(r.Artifacts[names[0]])))
	}
}
