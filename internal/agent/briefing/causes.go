package briefing

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

var (
	// tracebackStart matches the head of a traceback or of pytest's report on a test, and a cut that may hide one.
	tracebackStart = lazyregexp.New(`Traceback \(most recent call last\)|^_+ .* _+\n|^\[\.\.\.`)
	pythonFrame    = lazyregexp.New(`^\s*File ".*", line \d+|^\S.*\.py:\d+: (in \S+|\w*)\n`)
)

// causesFirst orders a failure's lines by how near to its cause they are likely to point. A Python
// traceback gets its innermost frame first, as other languages print it. Warnings and logs go last.
func causesFirst(failure string) string {
	var lines, asides []string
	traceback := 0 // where the latest one starts in lines
	isAside := false
	for line := range strings.Lines(failure + "\n") {
		if !strings.HasPrefix(strings.TrimSpace(line), "--> ") { // rustc gives the place below the message
			isAside = text.IsAside(line)
		}
		if tracebackStart.MatchString(line) {
			traceback = len(lines)
		}
		switch {
		case isAside:
			asides = append(asides, line)
		case pythonFrame.MatchString(line):
			lines = slices.Insert(lines, traceback, line)
		default:
			lines = append(lines, line)
		}
	}
	return strings.Join(slices.Concat(lines, asides), "")
}
