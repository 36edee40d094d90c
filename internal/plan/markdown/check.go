package markdown

import (
	"regexp"
	"slices"
	"strings"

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

// and returns a check that passes when both do.
func (c Check) and(other Check) Check {
	if c.Command == "" && other.Command != "" || c.Line == 0 {
		c.Line = other.Line
	}
	c.Command = shell.All(c.Command, other.Command)
	c.Prints = slices.Concat(c.Prints, other.Prints)
	c.Inverted = c.Inverted || other.Inverted
	return c
}

// A check is a list of clauses, each of the form "[Run] `a` [and `b`] [outcome]".
// A code span in any other place is only mentioned.
const (
	runWord   = `(?:(?:first|then|now|also),?\s+)?(?:(?:re-?)?run|execute)[*_]*:?[*_]*`
	joinWords = `(?:[,;.+]|&&|\band\b|\bthen\b|\bfollowed by\b)`
	modal     = `(?:(?:all|both|should|must|still|now)\s+)*`
	passWords = `(?:pass(?:es)?|succeeds?|(?:is|are) green|exits? (?:with )?(?:code |status )?0)`
)

var (
	// leadIn matches all that may stand before an item's first command.
	leadIn = regexp.MustCompile(`(?i)^[\s*_]*(?:(?:AC|N?FR)-[\d.]+[\s*_:–—-]*)?(?:` + runWord + `|(?:command|test)[*_]*:[*_]*)?\s*$`)
	// orders matches a text that ends by opening a sentence with "Run".
	orders = regexp.MustCompile(`(?i)(?:^|[.;]\s)[\s*_]*` + runWord + `\s*$`)
	// introduces matches a text that hands over to the list or fence below it.
	introduces = regexp.MustCompile(`(?i)^[\s*_]*(?:(?:run|execute)\b[^.]*:|(?:all|both|each|every|these|this|the following)\b[\w ]* ` + passWords + `:?)[\s*_]*$`)
	joins      = regexp.MustCompile(`(?i)^(?:\s*` + joinWords + `)+\s*(?:` + runWord + `)?\s*$|^[ \t]*\n\s*$`)
	goesOn     = regexp.MustCompile(`(?i)(?:` + joinWords + `|\n)\s*(` + runWord + `)?\s*$`)

	// What the words after a command can say of its outcome.
	expectsPass    = regexp.MustCompile(`(?i)^[\s*_]*(?:` + modal + passWords + `)?(?:\s*` + joinWords + `)*\s*(?:` + runWord + `)?\s*$`)
	expectsFailure = regexp.MustCompile(`(?i)^\W*` + modal + `(?:fails?\b|exits?\s+(?:with\s+)?(?:code\s+|status\s+)?(?:non-?zero|[1-9]\d*\b))`)
	expectsNothing = regexp.MustCompile(`(?i)^\W*` + modal + `(?:is empty|(?:returns?|prints?|outputs?|shows?|finds?|gives?)\s+(?:nothing|empty|(?:no|0|zero) (?:match|output|result|line|hit)))`)
	expectsText    = regexp.MustCompile(`(?i)^\W*` + modal + `(?:returns?|prints?|outputs?|shows?)\s*:?\s*$`)
	expectsResult  = regexp.MustCompile(`(?i)^\W*(?:` + modal + `(?:` + passWords + `|(?:exit|return|print|output|show|report|find|give|run|complete|build|compile|list|work)s?)\b|expect)`)
	// noOutcome matches what only starts as an outcome does, such as "shows up in" and "runs are".
	noOutcome = regexp.MustCompile(`(?i)^\W*` + modal + `(?:shows? (?:up|in)|\w+ (?:is|are))\b`)
	// aside matches a remark that is set off from the command, and so is not said of it.
	aside    = regexp.MustCompile(`^\s*(?:[(–—→\n]|-+>?\s|=>|\.\s)`)
	singular = regexp.MustCompile(`(?i)^\W*(?:still\s+)?\w+s\b`)

	manual      = regexp.MustCompile(`(?i)\b(?:manual(?:ly)?|visually|ask (?:the )?user)\b`)
	closingPipe = regexp.MustCompile(`[^|]\|\s*(?:tail|head)\b[^|;&]*(?:&&\s*echo\b[^|;&]*)?$`)
	showsOutput = regexp.MustCompile(`(?i)\b(?:expect\w*|outputs?|prints?|example|e\.g\.)[^\n]*$`)
)

// reading is what a field gives to run, and what it only seems to.
type reading struct {
	commands, prints []string
	inverted         bool
	// skipped holds what looks like a command, and does not stand where one does.
	skipped []string
}

// readCheck finds the commands of a Verify field.
func readCheck(f field) Check {
	r := readCommands(f)
	return Check{Command: shell.All(r.commands...), Prints: r.prints, Inverted: r.inverted, Line: f.line}
}

func readCommands(f field) reading {
	var r reading
	fences := f.fences
	// opens says of each item whether those below it are commands, and not what it talks of.
	opens := make([]bool, len(f.items))
	for i, item := range f.items {
		placed := i == 0 || opens[f.parents[i]]
		earlier := len(r.commands)
		r.addItem(item, placed)
		onlyCommands := len(r.commands) > earlier && strings.HasSuffix(item, "`")
		opens[i] = placed && (handsOver(item) || onlyCommands)
		for ; len(fences) > 0 && fences[0].item == i; fences = fences[1:] {
			block := fences[0]
			isFirst := len(fences) == len(f.fences) && len(r.commands) == 0
			r.addFence(block, placed && handsOver(block.lead) && (isFirst || block.lead != ""))
		}
	}
	return r
}

func handsOver(lead string) bool {
	return leadIn.MatchString(lead) || introduces.MatchString(lead) && !showsOutput.MatchString(lead)
}

func (r *reading) addFence(block fence, placed bool) {
	command := block.command()
	first, _, _ := strings.Cut(strings.TrimSpace(typed(block.text)), "\n")
	switch {
	case command == "":
	case placed:
		r.commands = append(r.commands, command)
	case !showsOutput.MatchString(block.lead) && (block.language != "" || isCommand(first)):
		r.skipped = append(r.skipped, first)
	}
}

// addItem reads the clauses of one item. It takes none unless the item is placed.
func (r *reading) addItem(item string, placed bool) {
	found := spans(item)
	switch {
	case len(found) > 0:
	case placed && isBareCommand(item):
		r.commands = append(r.commands, item)
	case isBareCommand(item), isCommand(item) && needsHost(item):
		r.skipped = append(r.skipped, item)
	}
	lastCommand := -1 // among the spans
	for i := 0; i < len(found); {
		end := i + 1
		for end < len(found) && joins.MatchString(found[end].before) {
			end++
		}
		c := newClause(found[i:end], i == 0, lastCommand >= 0, lastCommand == i-1)
		c.isLast = end == len(found)
		i = end
		if !placed || !c.givesCommands() {
			r.skip(c.spans...)
			continue
		}
		lastCommand = end - 1
		r.addClause(c)
		if i < len(found) && expectsText.MatchString(c.outcome) {
			if found[i].code != "0" { // which may be its exit status
				r.prints = append(r.prints, found[i].code)
			}
			i++
		}
	}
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
		switch {
		case !c.runs(s):
			r.skip(s)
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

// clause is a series of code spans, and what the words around them say.
type clause struct {
	spans   []span
	outcome string // the words after it
	// ordered says that "Run" stands before it, leads that nothing else can be its
	// subject, and joined that it goes on from an earlier command.
	ordered, leads, joined bool
	isLast                 bool
}

// newClause is told whether an earlier span is a command, and whether the one right before is.
func newClause(found []span, isFirst, follows, adjoins bool) clause {
	before := found[0].before
	link := goesOn.FindStringSubmatch(before)
	c := clause{spans: found, outcome: found[len(found)-1].after, joined: follows && link != nil}
	c.ordered = orders.MatchString(before) || c.joined && link[1] != "" && !withholds.MatchString(before)
	c.leads = isFirst && leadIn.MatchString(before) || c.joined && adjoins && expectsPass.MatchString(before)
	return c
}

func (c clause) statesOutcome() bool {
	return expectsResult.MatchString(c.outcome) && !noOutcome.MatchString(c.outcome) || expectsFailure.MatchString(c.outcome) || expectsNothing.MatchString(c.outcome)
}

func (c clause) givesCommands() bool {
	standsAlone := expectsPass.MatchString(c.outcome) || aside.MatchString(c.outcome) || strings.TrimSpace(c.outcome) == "or"
	return c.ordered || c.leads && standsAlone || (c.leads || c.joined) && c.statesOutcome()
}

// runs reports whether one span of a clause that gives commands is a command.
// What would leave the sandbox is held to more, and a push allows no other words.
func (c clause) runs(s span) bool {
	plain := expectsPass.MatchString(c.outcome)
	switch {
	case callsGit(s.code, "push"):
		return plain && !placeholder.MatchString(s.code)
	case needsHost(s.code):
		return (plain || c.ordered || c.statesOutcome()) && !placeholder.MatchString(s.code)
	case c.leads && len(c.spans) == 1 && c.isLast && strings.Trim(c.outcome, " .\n") == "": // it is all that the item says
		return parses(s.code) && (s.before == "" || !placeholder.MatchString(s.code))
	}
	return isCall(s.code)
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

// lint reports a Verify that no machine can judge, or that gives less than it seems to.
func (c Check) lint(at place, f field) {
	at = at.on(c.Line)
	name := "Verify"
	if f.label == "test" {
		name = "Test"
	}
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
				at.fail("mend the command", "%s is not valid shell: %v", name, err)
				return
			}
		}
	}
	if word := manual.FindString(prose); word != "" {
		at.add(c.Command != "", "write a command that exits 0 only when the work is done", "%s asks for a manual check (%q), which nobody is there to make", name, word)
		return
	}
	if !readCommands(f).warn(at, name) && c.Command == "" && f.line > 0 {
		at.warn("start it with a command in backticks", "%s names no command, so only the gate checks this step", name)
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
