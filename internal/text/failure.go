package text

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// libraryFrame matches a line of a stack trace that lies in a test runner or a runtime.
var libraryFrame = lazyregexp.New(`^\s+at (.*[(/]node_modules/|.*\(<anonymous>\)$|(java\.base/|jdk\.internal\.|org\.junit\.|org\.gradle\.|org\.apache\.maven\.))`)

// Failure is [Excerpt] for a command that failed. Even where all of a longer output would
// fit, it leaves out the tests that passed, and the stack frames of runners and runtimes.
// If the rest does not fit, it folds the lines that look alike before it cuts any others.
func Failure(output string, limit int) string {
	const short = 1000
	plain := Plain(output)
	if len(plain) > short {
		plain = withoutRoutine(plain)
	}
	if len(plain) > limit {
		plain = foldLookAlikes(plain)
	}
	return Excerpt(plain, limit)
}

// withoutRoutine leaves an output whole if no line of it tells of a failure.
func withoutRoutine(output string) string {
	lines := slices.Collect(strings.Lines(output))
	if !slices.ContainsFunc(lines, trouble.MatchString) {
		return output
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
	return kept.String()
}
