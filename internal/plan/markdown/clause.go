package markdown

import (
	"strings"
)

// clause is a series of code spans, and what the words around them say.
type clause struct {
	spans   []span
	outcome string // the words after it
	// ordered says that "Run" stands before it, leads that nothing else can be its
	// subject, and joined that it goes on from an earlier command.
	ordered, leads, joined bool
	isLast                 bool
	standing               standing
}

// newClause is told whether an earlier span is a command, and whether the one right before is.
func newClause(found []span, isFirst, follows, adjoins bool) clause {
	before := found[0].before
	link := goesOn.FindStringSubmatch(before)
	c := clause{spans: found, outcome: found[len(found)-1].after, joined: follows && link != nil}
	c.ordered = orders.MatchString(before) || c.joined && link[1] != "" && !withholds.MatchString(before)
	c.leads = isFirst && leadIn.MatchString(before) || c.joined && adjoins && expectsPass.MatchString(remark.ReplaceAllString(before, ""))
	return c
}

func (c clause) statesOutcome() bool {
	return expectsResult.MatchString(c.outcome) && !noOutcome.MatchString(c.outcome) || expectsFailure.MatchString(c.outcome) || expectsNothing.MatchString(c.outcome)
}

// ownStanding is what the words around a clause make of it.
func (c clause) ownStanding() standing {
	standsAlone := expectsPass.MatchString(c.outcome) || aside.MatchString(c.outcome) || strings.TrimSpace(c.outcome) == "or"
	hasOutcome := c.statesOutcome() || expectsWork.MatchString(c.outcome) && !noOutcome.MatchString(c.outcome)
	before := c.spans[0].before
	switch {
	case c.ordered, c.leads && standsAlone, (c.leads || c.joined) && hasOutcome:
		return given
	case speaksOf(lastSentence(before)), !hasOutcome && describes(c.outcome):
		return quoted
	case c.leads, hasOutcome, pointsAt(before):
		return implied
	}
	return quoted
}

// runs reports whether one span of a clause that gives commands is a command.
// What would leave the sandbox is held to more, and a push allows no other words.
func (c clause) runs(s span) bool {
	plain := expectsPass.MatchString(c.outcome)
	switch {
	case c.standing == implied:
		return !NeedsHost(s.code) && (isCommand(s.code) || endsInRun.MatchString(c.spans[0].before) && isCall(s.code))
	case callsGit(s.code, "push"):
		return plain && !placeholder.MatchString(s.code)
	case NeedsHost(s.code):
		return (plain || c.ordered || c.statesOutcome()) && !placeholder.MatchString(s.code)
	case c.leads && len(c.spans) == 1 && c.isLast && endsItem.MatchString(c.outcome): // it is all that the item says
		return parses(s.code) && (s.before == "" || !placeholder.MatchString(s.code))
	}
	return isCall(s.code)
}
