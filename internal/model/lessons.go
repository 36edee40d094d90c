package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/coderunner/code-runner/internal/config"
)

// lessons is what a client has learnt of its server. It never overrules params.
type lessons struct {
	refused    map[string]bool // optional fields
	outputCap  int             // 0 until it has changed
	capCeiling int             // 0 until a cap has been refused
	window     int64           // in tokens; 0 until the server has read less than it was sent
}

// sends reports whether requests are to carry an optional field.
func (c *Client) sends(field string) bool { return !c.learnt.refused[field] }

// outputCap is the cap for a format that requires one.
func (c *Client) outputCap() int { return cmp.Or(c.learnt.outputCap, providers().OutputCap.First) }

// Window is the model's context window in tokens, as configured or as
// observed, whichever is less. It is 0 if it is unknown.
func (c *Client) Window() int64 {
	configured := int64(c.backend.ContextTokens)
	if configured == 0 || c.learnt.window == 0 {
		return max(configured, c.learnt.window)
	}
	return min(configured, c.learnt.window)
}

// learn looks at how a request of about that many tokens went. If it should be
// made again in another way, learn returns what has changed, and else "".
func (c *Client) learn(reply Reply, err error, tokens int64) string {
	if err == nil {
		return c.raiseCap(reply)
	}
	if field := c.refusedField(err); field != "" {
		c.learnt.refused[field] = true
		return "the server refuses " + field + ", so it is left out from now on"
	}
	failure, ok := errors.AsType[*Error](err)
	capIsLarger := int64(c.outputCap()) > tokens // it takes more of the window than the input does
	if ok && (failure.kind == invalid || failure.kind == overflow && capIsLarger) {
		return c.lowerCap(failure.said.words)
	}
	return ""
}

// refusedField returns the optional field that a failure blames, if it can still be left out, or "".
func (c *Client) refusedField(err error) string {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.kind != invalid {
		return ""
	}
	optional := providers().OptionalFields
	for _, field := range slices.Sorted(maps.Keys(optional)) {
		if _, configured := c.backend.Params[field]; !configured && c.sends(field) && optional[field].in(failure.said.words) {
			return field
		}
	}
	return ""
}

// choosesCap reports whether the output cap is ours to change.
func (c *Client) choosesCap() bool {
	_, configured := c.backend.Params["max_tokens"]
	return c.backend.API == config.APIAnthropic && !configured
}

func (c *Client) lowerCap(words string) string {
	facts := providers().OutputCap
	if !c.choosesCap() || !facts.Refused.in(words) {
		return ""
	}
	refused := c.outputCap()
	lower, err := strconv.Atoi(facts.Ceiling.group(words))
	if err != nil {
		lower = max(refused/2, facts.Least)
	}
	if lower <= 0 || lower >= refused {
		return ""
	}
	c.learnt.outputCap = lower
	c.learnt.capCeiling = lower
	return fmt.Sprintf("the server refuses a max_tokens of %d, so it is %d from now on", refused, lower)
}

// raiseCap doubles the cap after a reply that ran into it. Only a reply that
// was all thinking is worth asking for again.
func (c *Client) raiseCap(reply Reply) string {
	if !c.choosesCap() || !reply.Cut || reply.Refusal != "" {
		return ""
	}
	reached := c.outputCap()
	c.learnt.outputCap = min(2*reached, cmp.Or(c.learnt.capCeiling, providers().OutputCap.Most))
	if c.outputCap() == reached || reply.Text != "" || len(reply.Calls) > 0 {
		return ""
	}
	return fmt.Sprintf("the model thought until it reached max_tokens, so that is %d from now on", c.outputCap())
}
