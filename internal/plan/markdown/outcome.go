package markdown

import (
	"slices"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
)

// Some commands give their result in their output, and their exit status says the
// opposite or nothing. Such a check is made to fail when the plan means it to.

// beforeAmount matches the words before an amount, as in "(should return exactly".
const beforeAmount = `(?i)^\W*(?:expect(?:s|ed|ing)?\W+)?` + modal +
	`(?:(?:returns?|prints?|outputs?|shows?|gives?|finds?|reports?|yields?|produces?|equals?|ha(?:s|ve)|is|be)\W+)?(?:exactly\W+)?`

var (
	// saysZero matches an outcome of 0 that does not say whether it is the output or the exit status.
	saysZero = lazyregexp.New(beforeAmount + `(?:0|zero)\b`)
	// saysNone matches an outcome that there is none of something, and saysStatus one that only looks so.
	saysNone   = lazyregexp.New(beforeAmount + `(?:(?:nothing|empty|none)\b|(?:no|0|zero) +[\pL\x60])`)
	saysStatus = lazyregexp.New(beforeAmount + `(?:(?:0|zero) +(?:exit|status|return|as|if|when|on|for|and)|no +(?:longer|more than|less|fewer))\b`)
	// excepts matches the words that let a search find something after all.
	excepts = lazyregexp.New(`(?i)\b(?:except|only|but|other than|outside|apart from|beyond)\b`)

	countFlag = lazyregexp.New(`^(?:-[a-zA-Z]*c[a-zA-Z]*|--count(?:-matches)?)$`)
	quietFlag = lazyregexp.New(`^(?:-[a-zA-Z]*q[a-zA-Z]*|--quiet|--silent)$`)
	// failureLabel matches what a script echoes in place of failing.
	failureLabel = lazyregexp.New(`^\W*(?:\w+_)?FAIL(?:ED)?\b`)
)

func isSearch(c shell.Call) bool {
	return slices.Contains([]string{"grep", "egrep", "fgrep", "rg"}, c.Program()) || c.Program() == "git" && gitVerb(c.Args) == "grep"
}

// findingNothing returns a check that a search finds nothing, if a command ends in
// one and the words after it expect that. The search itself passes when it finds something.
func findingNothing(command, outcome string) (check string, ok bool) {
	if !saysNone.MatchString(outcome) || saysStatus.MatchString(outcome) || excepts.MatchString(outcome) {
		return "", false
	}
	all := calls(command)
	if len(all) == 0 {
		return "", false
	}
	last := all[len(all)-1]
	switch {
	case !isSearch(last) || last.Diverted || last.Inverted:
		return "", false
	case slices.ContainsFunc(last.Args, quietFlag.MatchString), slices.ContainsFunc(last.Args, countFlag.MatchString):
		return shell.Not(command), true // it prints as much either way
	}
	return shell.Silent(command), true
}

// FailingAsItSays makes `a && echo PASS || echo FAIL` fail where it says so.
func FailingAsItSays(command string) string {
	script, err := shell.Parse(command)
	if err != nil || !script.CannotFail() {
		return command
	}
	return script.ExitAfterEcho(failureLabel.MatchString)
}

// holdingErrexit gives a command that uses `set -e` a shell of its own, where what it is joined to cannot turn that off.
func holdingErrexit(command string) string {
	if !setsErrexit.MatchString(command) {
		return command
	}
	return "bash -c " + shell.Quote(keepErrexit(command))
}

// isZeroCount reports whether a command prints a count, and the words after it expect 0.
// Read as an exit status, that would ask grep for the very matches that should be gone.
func isZeroCount(command, outcome string) bool {
	return saysZero.MatchString(outcome) && slices.ContainsFunc(calls(command), func(c shell.Call) bool {
		return !c.Diverted && !c.Inverted && (c.Program() == "wc" || isSearch(c) && slices.ContainsFunc(c.Args, countFlag.MatchString))
	})
}

func refuseZeroCount(at place, command string) {
	at.fail("for a count of 0, write `! grep -q ...` or `test \"$(...)\" -eq 0`; for the status, write \"exits 0\"",
		"`%s` prints a count, so 0 may mean that or its exit status, and the two do not agree", text.FitLine(command, 80))
}
