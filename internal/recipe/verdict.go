package recipe

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// The verdicts of a review.
const (
	Pass = "PASS"
	Fail = "FAIL"
	// Unclear is a line that should give the verdict, and gives neither.
	Unclear = "UNCLEAR"
)

// ReviewPrompt asks for an answer that [ReviewVerdict] can read. report is an earlier answer that had no verdict, if any.
func ReviewPrompt(prompt, report string) string {
	return render("verdict", map[string]any{"Task": prompt, "Report": report})
}

var (
	// emphasis matches what a model puts around a verdict to make it stand out.
	emphasis = lazyregexp.New("[*`✅❌✔✓✗✘⚠️]|^[\\s>#+|-]+")
	// failLine matches a FAIL that starts a line or follows a short label.
	failLine    = lazyregexp.New(`^(?:[^:|]{1,60}?\s*(?:[:|]|\s[-–—])\s*|\d+[.)]\s*)?\[?FAIL(?:ED|S)?\b\]?(.*)`)
	verdictLine = lazyregexp.New(`(?i)^(?:\w+ )?verdict\s*[-–—:=]\s*(\S.*)`)
	failWord    = lazyregexp.New(`(?i)^fail(?:ed|s)?\b(.*)`)
	passWord    = lazyregexp.New(`(?i)^pass(?:ed)?\s*(?:$|[-–—:.,|(]\s*(.*))`)
)

func plainLines(answer string) (lines []string) {
	for line := range strings.SplitSeq(answer, "\n") {
		lines = append(lines, strings.TrimSpace(emphasis.ReplaceAllString(line, "")))
	}
	return lines
}

func trimReason(reason string) string { return strings.Trim(reason, " \t-–—:.,|") }

// ReviewVerdict reads a review's answer as [Pass], [Fail] or [Unclear], or "" if it has no verdict.
// Any line that says FAIL wins, and only a verdict on the whole is a pass. An empty answer is unclear.
func ReviewVerdict(answer string) (verdict, reason string) {
	unclear := strings.TrimSpace(answer) == ""
	for _, line := range plainLines(answer) {
		said := verdictLine.FindStringSubmatch(line)
		if said == nil && strings.HasPrefix(line, Pass) && passWord.MatchString(line) {
			said = []string{line, line}
		}
		if said == nil {
			if match := failLine.FindStringSubmatch(line); match != nil {
				return Fail, trimReason(match[1])
			}
			continue
		}
		if match := failWord.FindStringSubmatch(said[1]); match != nil {
			return Fail, trimReason(match[1])
		}
		if match := passWord.FindStringSubmatch(said[1]); match != nil {
			verdict, reason = Pass, trimReason(match[1])
		} else {
			unclear = true
		}
	}
	if unclear {
		return Unclear, ""
	}
	return verdict, reason
}

var (
	claimLine = lazyregexp.New(`^([\w.-]+)\s*:\s*(.*)`)
	// looseFailLine matches a FAIL in the forms that a model falls into: numbered, with an aside, or in a table.
	looseFailLine = lazyregexp.New(`^(?:\d+[.)]\s+)?([\w.-]*\w)\s*(?:\([^)]*\)\s*)?[-–—:|\s]\s*(FAIL(?:ED|S)?\b.*)`)
	// provenLine is stricter than passWord, since a claim needs its evidence.
	provenLine = lazyregexp.New(`^PASS\s*[-–—:]\s*(\S.*)`)
)

// readVerdicts takes only `ID: PASS - evidence` for a pass. Any other line about
// that id makes it unclear, and any FAIL wins.
func readVerdicts(answer string, asked claims) claims {
	judged := slices.Clone(asked)
	seen := map[string]bool{}
	for _, line := range plainLines(answer) {
		about := claimLine.FindStringSubmatch(line)
		if loose := looseFailLine.FindStringSubmatch(line); loose != nil {
			about = loose
		}
		if about == nil {
			continue
		}
		i := slices.IndexFunc(judged, func(c claim) bool { return c.ID == about[1] })
		if i < 0 || judged[i].verdict == Fail {
			continue
		}
		c := &judged[i]
		failed, proven := failWord.FindStringSubmatch(about[2]), provenLine.FindStringSubmatch(about[2])
		switch {
		case failed != nil:
			c.verdict, c.evidence = Fail, trimReason(failed[1])
		case proven != nil && !seen[c.ID]:
			c.verdict, c.evidence = Pass, proven[1]
		default:
			c.verdict, c.evidence = "", about[2]
		}
		seen[c.ID] = true
	}
	return judged
}
