package text

import (
	"regexp"
	"slices"
	"strings"
)

// libraryFrame matches a line of a stack trace that lies in a test runner or a runtime.
var libraryFrame = regexp.MustCompile(`^\s+at (.*[(/]node_modules/|.*\(<anonymous>\)$|(java\.base/|jdk\.internal\.|org\.junit\.|org\.gradle\.|org\.apache\.maven\.))`)

// Failure is [Excerpt] for a command that failed. Even where all of a longer output would
// fit, it leaves out the tests that passed, and the stack frames of runners and runtimes.
func Failure(output string, limit int) string {
	const short = 1000
	plain := Plain(output)
	lines := slices.Collect(strings.Lines(plain))
	if len(plain) <= short || !slices.ContainsFunc(lines, trouble.MatchString) {
		return Excerpt(plain, limit)
	}
	var kept strings.Builder
	skipping := false
	for _, line := range lines {
		noise := isRoutine(line) || libraryFrame.MatchString(strings.TrimSuffix(line, "\n"))
		if !noise {
			kept.WriteString(line)
		} else if !skipping {
			kept.WriteString(gap)
		}
		skipping = noise
	}
	return Excerpt(kept.String(), limit)
}
