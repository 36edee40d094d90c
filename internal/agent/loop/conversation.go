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

// These bound the bytes that a prompt may spend on files and output.
const (
	MaxRoom = 64 << 10
	MinRoom = 512
)

const (
	defaultCallsPerRound = 50
	maxOverflows         = 4 // for one reply
	maxAnswerBytes       = 16 << 10
)

// promptRoom leaves two thirds of a known window for the conversation.
func promptRoom(b Backend) int {
	if b.Settings.ContextTokens == 0 {
		return MaxRoom
	}
	return min(b.Settings.ContextTokens*model.BytesPerToken/3, MaxRoom)
}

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

func newConversation(role Role, b Backend, budget *Budget, log *Transcript) (worker, error) {
	client, err := model.New(b.Name, b.Settings)
	if err != nil {
		return nil, err
	}
	client.OnRetry = log.retry
	return &conversation{role: role, backend: b, budget: budget, log: log, client: client, room: promptRoom(b)}, nil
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
		calls := reply.Calls
		if len(calls) == 0 && strings.TrimSpace(reply.Text) != "" {
			r.Answer = text.Fit(reply.Text, maxAnswerBytes)
		}
		if s.Format == PlainText {
			calls = c.role.ReadCalls(c.opening, reply.Text)
		}
		if len(calls) == 0 {
			if reply.Cut {
				r.Trouble = "a reply was cut off at the output limit"
			}
			return nil
		}
		results, err := toolbox.RunAll(ctx, calls, reply.Cut)
		if err != nil {
			return err
		}
		if s.Format == PlainText && c.allWrote(calls, results) {
			return nil // the model has no result to act on, so another call would be wasted
		}
		c.answer(s.Format, results)
		if r.endedEarly() || r.Proposal != "" {
			return nil
		}
	}
	r.Trouble = fmt.Sprintf("the limit of %s was reached", text.Count(r.replies, "model call"))
	return nil
}

// ask gets the next reply, within the budgets. A conversation that has outgrown
// the model's window gives way to a fresh one, with a summary.
func (c *conversation) ask(ctx context.Context, s Situation, r *Round) (model.Reply, error) {
	s.Interrupted = r // any opening from here on replaces a conversation in mid-round

	// Some servers drop old messages without a word, so don't wait to be told.
	window := int64(c.backend.Settings.ContextTokens)
	if window > 0 && !c.fresh && c.history.Tokens() > window*3/4 {
		c.log.note("the conversation is near context_tokens; starting a fresh one")
		c.open(s)
	}
	for overflows := 0; ; overflows++ {
		reply, err := c.next(ctx, r)
		if !errors.Is(err, model.ErrOverflow) || overflows == maxOverflows {
			return reply, err
		}
		c.log.note("the conversation overflowed the model's window; starting a fresh one")
		refused := "" // the opening, if the model refused it on its own
		if c.fresh {
			refused = c.opening
			c.room = max(min(c.room, len(refused))/2, MinRoom)
		}
		c.open(s)
		if c.opening == refused {
			return reply, err
		}
	}
}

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
