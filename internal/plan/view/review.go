package view

import (
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/plan/review"
	"github.com/coderunner/code-runner/internal/terminal"
)

var gradeStyles = map[review.Grade]terminal.Style{review.Pass: terminal.Dim, review.Warn: terminal.Yellow, review.Fail: terminal.Red}

// Review lists a review's findings as a compiler would, and counts them. Of those that pass, it shows only the waived.
func Review(s *terminal.Screen, file string, report *review.Report) string {
	var out strings.Builder
	for _, f := range report.Findings {
		if f.Grade == review.Pass && f.Waived == "" {
			continue
		}
		task := ""
		if f.Task != "" {
			task = "task " + terminal.Fit(terminal.Line(f.Task), 40) + ": "
		}
		fmt.Fprintf(&out, "%s:%d: %s %s: %s%s\n", terminal.Line(file), f.Line, s.Paint(gradeStyles[f.Grade], string(f.Grade)), f.Check, task, terminal.Line(f.Message))
		if f.Waived == "" {
			fmt.Fprintf(&out, "    %s %s\n", s.Paint(terminal.Cyan, "fix:"), terminal.Line(f.Suggestion))
		}
	}
	verdict := s.Paint(terminal.Green, "✓ review")
	if report.Fail > 0 {
		verdict = s.Paint(terminal.Red, "✗ review")
	}
	fmt.Fprintf(&out, "%s  %d PASS, %d WARN, %d FAIL\n", verdict, report.Pass, report.Warn, report.Fail)
	return out.String()
}
