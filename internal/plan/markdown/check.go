package markdown

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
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

// allOf returns a check that passes when each does. It has the line of the first with a command.
func allOf(checks ...Check) Check {
	giving := slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return c.Command == "" })
	if len(giving) == 1 {
		return giving[0]
	}
	var all Check
	var commands []string
	for _, c := range giving {
		commands = append(commands, shell.Printing(c.Command, c.Prints...)) // so that no other's output can stand for its own
		all.Inverted = all.Inverted || c.Inverted
	}
	all.Command = shell.All(commands...)
	for _, c := range slices.Concat(giving, checks) {
		all.Line = cmp.Or(all.Line, c.Line)
	}
	return all
}

// A check is a list of clauses, each of the form "[Run] `a` [and `b`] [outcome]".
// Looser wording can give a command too, but only for the sandbox: see wording.go.
const (
	runWord   = `(?:(?:first|then|now|also),?\s+)?(?:(?:re-?)?run|execute)[*_]*:?[*_]*`
	joinWords = `(?:[,;.+]|&&|\band\b|\bthen\b|\bfollowed by\b)`
	modal     = `(?:(?:all|both|should|must|still|now)\s+)*`
	passWords = `(?:pass(?:es)?|succeeds?|(?:is|are) green|exits? (?:with )?(?:code |status )?0)`
)

var (
	// leadIn matches all that may stand before an item's first command.
	leadIn = lazyregexp.New(`(?i)^[\s*_]*(?:(?:AC|N?FR)-[\d.]+[\s*_:–—-]*)?(?:` + runWord + `|(?:command|test)[*_]*:[*_]*)?\s*$`)
	// orders matches a text that ends by opening a sentence with "Run".
	orders = lazyregexp.New(`(?i)(?:^|[.;]\s)[\s*_]*` + runWord + `\s*$`)
	// introduces matches a text that hands over to the list or fence below it.
	introduces = lazyregexp.New(`(?i)^[\s*_]*(?:(?:run|execute)\b[^.]*:|(?:all|both|each|every|these|this|the following)\b[\w ]* ` + passWords + `:?)[\s*_]*$`)
	joins      = lazyregexp.New(`(?i)^(?:\s*` + joinWords + `)+\s*(?:` + runWord + `)?\s*$|^[ \t]*\n\s*$`)
	goesOn     = lazyregexp.New(`(?i)(?:` + joinWords + `|\n)\s*(` + runWord + `)?\s*$`)

	// What the words after a command can say of its outcome.
	expectsPass    = lazyregexp.New(`(?i)^[\s*_]*(?:` + modal + passWords + `)?(?:\s*` + joinWords + `)*\s*(?:` + runWord + `)?\s*$`)
	expectsFailure = lazyregexp.New(`(?i)^\W*` + modal + `(?:fails?\b|exits?\s+(?:with\s+)?(?:code\s+|status\s+)?(?:non-?zero|[1-9]\d*\b))`)
	expectsNothing = lazyregexp.New(`(?i)^\W*` + modal + `(?:is empty|(?:has )?no (?:match|hit)|(?:returns?|prints?|outputs?|shows?|finds?|gives?)\s+(?:nothing|empty|(?:no|0|zero) (?:match|output|result|line|hit)))`)
	expectsText    = lazyregexp.New(`(?i)^\W*` + modal + `(?:returns?|prints?|outputs?|shows?)\s*:?\s*$`)
	expectsResult  = lazyregexp.New(`(?i)^\W*(?:` + modal + `(?:` + passWords + `|(?:exit|return|print|output|show|report|find|give|list)s?)\b|expect)`)
	// expectsWork matches the outcomes that are also said of a command that is being built or described.
	expectsWork = lazyregexp.New(`(?i)^\W*` + modal + `(?:run|complete|build|compile|work)s?\b`)
	// noOutcome matches what only starts as an outcome does, such as "shows up in" and "runs are".
	noOutcome = lazyregexp.New(`(?i)^\W*` + modal + `(?:shows? (?:up|in)|\w+ (?:is|are))\b`)
	// aside matches a remark that is set off from the command, and so is not said of it.
	aside    = lazyregexp.New(`^\s*(?:[(–—→\n]|-+>?\s|=>|\.\s)`)
	singular = lazyregexp.New(`(?i)^\W*(?:still\s+)?\w+s\b`)

	// endsItem matches nothing, or only the label of an example of the output.
	endsItem = lazyregexp.New(`(?i)^[\s.]*(?:[*_]*(?:(?:expected|example)(?: output| result)?|output)[\s*_:]*)?$`)

	manual      = lazyregexp.New(`(?i)\b(?:manual(?:ly)?|visually|ask (?:the )?user)\b`)
	closingPipe = lazyregexp.New(`[^|]\|\s*(?:tail|head)\b[^|;&]*(?:&&\s*echo\b[^|;&]*)?$`)
	showsOutput = lazyregexp.New(`(?i)\b(?:expect\w*|outputs?|prints?|example|e\.g\.)[^\n]*$`)
)

// reading is what a field gives to run, and what it only seems to.
type reading struct {
	commands []string
	prints   map[int]string // what the command at each place must print
	inverted bool
	// skipped holds what looks like a command, and does not stand where one does.
	skipped []string
	// zeroCount is a command for which [isZeroCount] holds.
	zeroCount string
}

// readCheck finds the commands of a Verify field and its repeats, which must all pass.
func readCheck(f field) Check { return readCheckWith(f, FailingAsItSays) }

// readCheckWith has each command adjusted before it joins the others.
func readCheckWith(f field, adjust func(command string) string) Check {
	var parts []Check
	for _, part := range f.each() {
		r := readCommands(part)
		for i, command := range r.commands {
			check := Check{Command: holdingErrexit(adjust(command)), Inverted: r.inverted}
			if text := r.prints[i]; text != "" {
				check.Prints = []string{text}
			}
			parts = append(parts, check)
		}
	}
	all := allOf(parts...)
	all.Line = f.line
	return all
}

// standing is how plainly a place in a field asks for what is in it to be run.
type standing int

const (
	quoted  standing = iota // the field only speaks of it
	implied                 // it may run in the sandbox, if it looks like a command
	given
)

func readCommands(f field) reading {
	r := reading{prints: map[int]string{}}
	fences := f.fences
	below := make([]standing, len(f.items)) // of what is under each item
	for i, item := range f.items {
		here := given
		if i > 0 {
			here = below[f.parents[i]]
		}
		earlier := len(r.commands)
		r.addItem(item, here)
		below[i] = min(here, standingBelow(item))
		if len(r.commands) > earlier && strings.HasSuffix(item, "`") {
			below[i] = here
		}
		for ; len(fences) > 0 && fences[0].item == i; fences = fences[1:] {
			block := fences[0]
			isFirst := len(fences) == len(f.fences) && len(r.commands) == 0
			if isFirst || handsOver(block.lead) && block.lead != "" {
				r.addFence(block, min(here, standingBelow(block.lead)))
			} else {
				r.addFence(block, quoted)
			}
		}
	}
	return r
}

// standingBelow is that of the list or fence under a text.
func standingBelow(lead string) standing {
	switch {
	case handsOver(lead):
		return given
	case strings.Contains(lead, "`"), speaksOf(lead):
		return quoted
	}
	return implied
}

func handsOver(lead string) bool {
	return leadIn.MatchString(lead) || introduces.MatchString(lead) && !showsOutput.MatchString(lead)
}

func (r *reading) addFence(block fence, here standing) {
	command := block.command()
	first, _, _ := strings.Cut(strings.TrimSpace(typed(block.text)), "\n")
	switch {
	case command == "":
	case here == given, here == implied && isCommand(first) && !NeedsHost(command):
		r.commands = append(r.commands, command)
	case !showsOutput.MatchString(block.lead) && (block.language != "" || isCommand(first)):
		r.skipped = append(r.skipped, first)
	}
}

// addItem reads the clauses of one item.
func (r *reading) addItem(item string, here standing) {
	found := spans(item)
	switch {
	case len(found) > 0:
	case here > quoted && isBareCommand(item):
		r.commands = append(r.commands, item)
	case isBareCommand(item), isCommand(item) && NeedsHost(item):
		r.skipped = append(r.skipped, item)
	}
	lastCommand := -1 // among the spans
	quoting := false  // an earlier span was quoted, and that may go on
	for i := 0; i < len(found); {
		end := seriesEnd(found, i)
		c := newClause(found[i:end], i == 0, lastCommand >= 0, lastCommand == i-1)
		c.isLast = end == len(found)
		c.standing = min(here, c.ownStanding())
		if c.standing == implied && quoting {
			c.standing = quoted
		}
		quoting = quoting || c.standing == quoted && speaksOf(found[i].before)
		i = end
		if c.standing == quoted {
			r.skip(c.spans...)
			continue
		}
		lastCommand = end - 1
		earlier := len(r.commands)
		r.addClause(c)
		outcome := c.outcome
		if i < len(found) {
			outcome += found[i].code
		}
		if last := found[i-1].code; len(r.commands) > earlier && isZeroCount(last, outcome) {
			r.zeroCount = last
		}
		if i < len(found) && len(r.commands) > earlier && expectsText.MatchString(c.outcome) {
			if found[i].code != "0" { // which may be its exit status
				r.prints[len(r.commands)-1] = found[i].code
			}
			i++
		}
	}
}

// seriesEnd returns the end of the series of spans, such as "`a`, `b` and `c`", that starts with one.
func seriesEnd(found []span, start int) int {
	end := start + 1
	for end < len(found) && joins.MatchString(found[end].before) {
		end++
	}
	return end
}

func (r *reading) skip(found ...span) {
	for _, s := range found {
		if isCall(s.code) {
			r.skipped = append(r.skipped, s.code)
		}
	}
}

func (r *reading) addClause(c clause) {
	for i, s := range c.spans {
		outcome := c.outcome
		if i < len(c.spans)-1 && singular.MatchString(outcome) { // it is said of the last alone
			outcome = ""
		}
		search, findsNothing := findingNothing(s.code, outcome)
		switch {
		case !c.runs(s):
			r.skip(s)
		case findsNothing:
			r.commands = append(r.commands, search)
		case expectsFailure.MatchString(outcome):
			r.commands = append(r.commands, shell.Not(s.code))
			r.inverted = true
		case expectsNothing.MatchString(outcome):
			r.commands = append(r.commands, shell.Silent(s.code))
		default:
			r.commands = append(r.commands, s.code)
		}
	}
}

// warn reports the first of what is skipped, so that no check is weaker than it reads.
func (r reading) warn(at place, name string) bool {
	all := " " + text.OneLine(strings.Join(r.commands, " ")) + " "
	i := slices.IndexFunc(r.skipped, func(code string) bool { return !strings.Contains(all, " "+text.OneLine(code)+" ") })
	if i >= 0 {
		at.warn("if it should run, give it a list item of its own, in backticks and with no other words",
			"%s only mentions `%s`, which is not run", name, text.FitLine(r.skipped[i], 80))
	}
	return i >= 0
}
