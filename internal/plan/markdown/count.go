package markdown

import (
	"regexp"
	"slices"

	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
)

var (
	// saysZero matches an outcome of 0 that does not say whether it is the output or the exit status.
	saysZero  = regexp.MustCompile(`(?i)^\W*` + modal + `(?:(?:returns?|prints?|outputs?|shows?|gives?|finds?|reports?|equals?|is|be|expect(?:s|ed)?)\W+)?(?:0|zero)\b`)
	countFlag = regexp.MustCompile(`^(?:-[a-zA-Z]*c[a-zA-Z]*|--count(?:-matches)?)$`)
)

// isZeroCount reports whether a command prints a count, and the words after it expect 0.
// Read as an exit status, that would ask grep for the very matches that should be gone.
func isZeroCount(command, outcome string) bool {
	return saysZero.MatchString(outcome) && slices.ContainsFunc(calls(command), func(c shell.Call) bool {
		searches := slices.Contains([]string{"grep", "egrep", "fgrep", "rg"}, c.Program()) || c.Program() == "git" && gitVerb(c.Args) == "grep"
		return !c.Diverted && !c.Inverted && (c.Program() == "wc" || searches && slices.ContainsFunc(c.Args, countFlag.MatchString))
	})
}

func refuseZeroCount(at place, command string) {
	at.fail("for a count of 0, write `! grep -q ...` or `test \"$(...)\" -eq 0`; for the status, write \"exits 0\"",
		"`%s` prints a count, so 0 may mean that or its exit status, and the two do not agree", text.FitLine(command, 80))
}
