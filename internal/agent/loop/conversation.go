package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	defaultCallsPerRound = 50
	maxSlips             = 3 // in a row
	maxAnswerBytes       = 16 << 10
)

// conversation is the worker that talks to a model and runs its tools.
type conversation struct {
	role    Role
	backend Backend
	budget  *Budget
	log     *Transcript
	client  *model.Client
	room    int // it shrinks if the model refuses an opening as too long

	history *model.Conversation
	opening string
	fresh   bool  // history has had no reply yet
	cached  int64 // how many of history's tokens the server may have in its cache
}

func newConversation(role Role, b Backend, client *model.Client, budget *Budget, log *Transcript) worker {
	return &conversation{role: role, backend: b, budget: budget, log: log, client: client, room: promptRoom(client.Window())}
}

// work lets the model go on until it replies without a tool call, or a tool ends the round.
func (c *conversation) work(ctx context.Context, s Situation, r *Round) error {
	s.Room = c.room
	if c.history == nil {
		c.open(s)
	} else {
		c.say(c.role.FollowUp(s))
	}
	toolbox := NewToolbox(c.role, c.log, r, c.room/2)
	for r.replies < cmp.Or(c.backend.Settings.CallsPerRound, defaultCallsPerRound) {
		reply, err := c.ask(ctx, s, r)
		if err != nil {
			return err
		}
		if r.endedEarly() {
			return nil
		}
		toolbox.fit(c.room / 2)
		if len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) != "" {
			r.Answer = text.Fit(reply.Text, maxAnswerBytes)
		}
		calls, form := c.callsOf(reply, s)
		if form == PlainText && reply.Unconfirmed && c.role.BreaksOff(reply.Text) {
			reply.Cut = true
		}
		if len(calls) == 0 {
			r.Trouble = faultOf(reply)
			return nil
		}
		results, err := toolbox.RunAll(ctx, calls, reply.Cut)
		if err != nil {
			return err
		}
		if form == PlainText && c.allWrote(calls, results) {
			return nil // the model has no result to act on, so another call would be wasted
		}
		c.answer(form, results)
		if r.endedEarly() || r.Proposal != "" {
			return nil
		}
	}
	r.Trouble = fmt.Sprintf("the limit of %s was reached", text.Count(r.replies, "model call"))
	return nil
}

// callsOf returns a reply's calls, and the form that they came in.
func (c *conversation) callsOf(reply model.Reply, s Situation) ([]model.Call, Format) {
	if s.Format == PlainText {
		return c.role.ReadCalls(c.opening, reply.Text), PlainText
	}
	// Once the round has changed a file, a call in the text may be a mere account of that.
	if len(reply.Calls) == 0 && c.role.WrittenCalls != nil && c.role.Task.Snapshot().Equal(s.Best.Files) {
		if calls := c.role.WrittenCalls(reply.Text); len(calls) > 0 {
			return calls, PlainText
		}
	}
	return reply.Calls, ToolCalls
}

// faultOf says why a closing reply cannot be taken at its word, or "".
func faultOf(reply model.Reply) string {
	switch {
	case reply.Cut:
		return "a reply was cut off at the output limit"
	case reply.Window > 0:
		return "the server read only part of the conversation"
	}
	return ""
}

// ask gets the next reply, and tells the model of each tool call that its server could
// not read. If it ends the round, nothing in the reply is to be acted on.
func (c *conversation) ask(ctx context.Context, s Situation, r *Round) (model.Reply, error) {
	for slips := 1; ; slips++ {
		reply, err := c.askWithinWindow(ctx, s, r)
		r.refuse(reply.Refusal)
		if !errors.Is(err, model.ErrSlip) {
			return reply, err
		}
		r.replies++
		c.log.note(err.Error())
		if slips == maxSlips {
			r.Trouble = fmt.Sprintf("the server could not read %d tool calls in a row: %s", slips, model.Cause(err))
			return model.Reply{}, nil
		}
		c.say(fmt.Sprintf(slipNotice, model.Cause(err)))
	}
}

const slipNotice = "The server could not read your last tool call, so it was not run: %s\n" +
	"Try again, with arguments exactly as the tool describes them."

// next makes one model call, and charges for it.
func (c *conversation) next(ctx context.Context, r *Round) (model.Reply, error) {
	if err := c.budget.admit(c.backend.Settings.Price, c.history.Tokens(), c.cached); err != nil {
		return model.Reply{}, err
	}
	reply, err := c.history.Next(ctx)
	c.budget.charge(reply.Usage)
	if err != nil {
		return reply, err
	}
	r.replies++
	c.fresh = false
	c.cached = reply.Usage.InputTokens
	c.log.reply(reply)
	return reply, nil
}

// open starts a new history.
func (c *conversation) open(s Situation) {
	var specs []model.Tool
	if s.Format == ToolCalls {
		for _, tool := range c.role.Tools {
			specs = append(specs, tool.Spec)
		}
	}
	system := c.role.System(s.Format)
	c.log.write(entry{Kind: "system", Text: system})
	c.history = c.client.Start(system, specs)
	c.fresh = true
	c.cached = 0
	s.Room = c.room
	c.opening = c.role.Opening(s)
	c.say(c.opening)
}

func (c *conversation) say(message string) {
	c.log.write(entry{Kind: "prompt", Text: message})
	c.history.Say(message)
}

// answer gives the model its calls' results.
func (c *conversation) answer(f Format, results []model.Result) {
	if f == ToolCalls {
		c.history.Answer(results)
		return
	}
	var texts []string
	for _, result := range results {
		texts = append(texts, result.Text)
	}
	c.say(c.role.WordResults(slices.Compact(texts)))
}

func (c *conversation) allWrote(calls []model.Call, results []model.Result) bool {
	for i, call := range calls {
		if !wrote(c.role.Tools, call, results[i]) {
			return false
		}
	}
	return true
}
