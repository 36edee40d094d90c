package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
)

// Check is how a step is verified. With no Command, the plan names nothing to run.
type Check struct {
	Command string
	// Prints is the text that the output must hold.
	Prints []string
	// Inverted says that a command in it is meant to fail.
	Inverted bool
	Line     int
}

var (
	// What the words after a command can say of its outcome.
	expectsFailure = regexp.MustCompile(`(?i)^\W*(?:(?:should|must|still)\s+)?(?:fails?\b|exits?\s+(?:with\s+)?(?:code\s+|status\s+)?(?:non-?zero|[1-9]\d*\b))`)
	expectsNothing = regexp.MustCompile(`(?i)^\W*(?:(?:should|must)\s+)?(?:is empty|(?:returns?|prints?|outputs?|shows?|finds?|gives?)\s+(?:nothing|empty|(?:no|0|zero) (?:match|output|result|line|hit)))`)
	expectsText    = regexp.MustCompile(`(?i)^\W*(?:(?:should|must)\s+)?(?:returns?|prints?|outputs?|shows?)\s*:?\s*$`)

	forbids = regexp.MustCompile(`(?i)\b(?:not|never|don't|without|instead of|rather than|no need to)\b[^.;:\n]*$`)
	// explains matches the words that lead to an explanation, or an alternative, of the command before.
	explains    = regexp.MustCompile(`(?i)(?:\([^)]*|\b(?:or|e\.g\.,?|i\.e\.,?|which runs)\s*)$`)
	manual      = regexp.MustCompile(`(?i)\b(?:manual(?:ly)?|visually|ask (?:the )?user)\b`)
	closingPipe = regexp.MustCompile(`[^|]\|\s*(?:tail|head)\b[^|;&]*(?:&&\s*echo\b[^|;&]*)?$`)
	leadIn      = regexp.MustCompile(`(?i)^\s*(?:run:?\s*)?$`)
)

// readCheck finds the commands of a Verify field.
func readCheck(f field) Check {
	check := Check{Line: f.line}
	var commands []string
	for _, block := range f.fences {
		if command := fenceCommand(block); parses(command) && (len(commands) == 0 || isCommand(command)) {
			commands = append(commands, command)
		}
	}
	for _, item := range f.items {
		found := spans(item)
		if len(found) == 0 && isBareCommand(item) {
			commands = append(commands, item)
		}
		for i := 0; i < len(found); i++ {
			s := found[i]
			if !mentionsCommand(s) && (i > 0 || !standsForCommand(s)) {
				continue
			}
			command := s.code
			switch {
			case expectsFailure.MatchString(s.after):
				command = shell.Not(command)
				check.Inverted = true
			case expectsNothing.MatchString(s.after):
				command = shell.Silent(command)
			case i+1 < len(found) && expectsText.MatchString(s.after) && found[i+1].code != "0":
				i++
				check.Prints = append(check.Prints, found[i].code)
			}
			commands = append(commands, command)
		}
	}
	check.Command = shell.All(commands...)
	return check
}

// standsForCommand reports whether a span is placed as the command is, so that
// even an unknown program counts. A lone name that a sentence goes on from does not.
func standsForCommand(s span) bool {
	alone := strings.Trim(s.after, " .\n") == ""
	hasArguments := strings.Contains(s.code, " ") && !strings.Contains(s.code, " = ")
	isWholeText := s.before == "" && alone
	opensText := leadIn.MatchString(s.before) && (alone || hasArguments) && !placeholder.MatchString(s.code)
	return (isWholeText || opensText) && parses(s.code)
}

func mentionsCommand(s span) bool {
	return isCommand(s.code) && !forbids.MatchString(s.before) && !explains.MatchString(s.before)
}

// mentioned returns the commands that a field tells someone to run, in order.
func mentioned(f field) []string {
	var commands []string
	for _, item := range f.items {
		for _, s := range spans(item) {
			if (mentionsCommand(s) || isBackground(s.code)) && !slices.Contains(commands, s.code) {
				commands = append(commands, s.code)
			}
		}
	}
	for _, block := range f.fences {
		first, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(block), "$ "), "\n")
		if command := fenceCommand(block); isCommand(first) && parses(command) {
			commands = append(commands, command)
		}
	}
	return commands
}

func isBackground(code string) bool { return strings.HasSuffix(code, " &") && parses(code) }

// inTitle returns the commands in a title such as "Checkpoint: make lint && make test".
func inTitle(title string) []string {
	if _, rest, ok := strings.Cut(title, ": "); ok && isBareCommand(rest) {
		return []string{rest}
	}
	return mentioned(field{items: []string{title}})
}

// lint reports a Verify that no machine can judge, or that proves nothing.
func (c Check) lint(at place, f field) {
	at = at.on(c.Line)
	var prose string
	for _, item := range f.items {
		found := spans(item)
		for _, s := range found {
			prose += s.before + " "
		}
		if len(found) == 0 && !isBareCommand(item) {
			prose += item + " "
		} else if len(found) > 0 {
			prose += found[len(found)-1].after + " "
		}
		if len(found) == 1 && found[0].before == "" && found[0].after == "" && !shell.IsProse(found[0].code) {
			if _, err := shell.Parse(found[0].code); err != nil {
				at.fail("mend the command", "Verify is not valid shell: %v", err)
			}
		}
	}
	if word := manual.FindString(prose); word != "" {
		at.add(c.Command != "", "write a command that exits 0 only when the work is done", "Verify asks for a manual check (%q), which nobody is there to make", word)
	}
}

// lintStrength reports a Verify whose exit status says nothing. Preflight does
// that for a step that is a plain job.
func (c Check) lintStrength(at place, plainJob bool) {
	at = at.on(c.Line)
	switch {
	case len(c.Prints) > 0:
	case CannotFail(c.Command) && !plainJob:
		at.warn("drop the `|| true`, `|| echo` or closing `| wc`, or test what it prints", "Verify cannot fail: it exits 0 whatever the code does")
	case closingPipe.MatchString(c.Command) && !CannotFail(c.Command):
		at.warn("drop the pipe", "Verify ends in a pipe to tail or head, so in a shell it cannot fail; here the command before the pipe must pass")
	}
}
