package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
)

const (
	defaultCallsPerRound = 50
	maxOverflows         = 4 // in one round
	maxAnswerBytes       = 16 << 10
)

// dialogue is the editor that converses with a model and runs its tools.
type dialogue struct {
	*attempt
	backend backend
	client  *model.Client
	room    int // bytes that an opening prompt may spend on files and output

	talk    *model.Conversation
	opening string
	fresh   bool  // talk has had no reply yet
	cached  int64 // how many of talk's tokens the server may have in its cache
}

func newDialogue(a *attempt, b backend) (editor, error) {
	client, err := model.New(b.name, b.Backend)
	if err != nil {
		return nil, err
	}
	client.OnRetry = a.log.retry
	return &dialogue{attempt: a, backend: b, client: client, room: promptRoom(b)}, nil
}

// edit lets the model work until it replies without a tool call.
func (d *dialogue) edit(ctx context.Context, r *round) error {
	if d.talk == nil {
		d.open(nil)
	} else {
		d.say(d.followUpPrompt(d.room, d.cue()))
	}
	tools := newToolbox(d.attempt, r, d.room/2)
	for r.replies < cmp.Or(d.backend.CallsPerRound, defaultCallsPerRound) {
		reply, err := d.ask(ctx, r)
		if err != nil {
			return err
		}
		calls := reply.Calls
		if len(calls) == 0 && strings.TrimSpace(reply.Text) != "" {
			d.answer = head(reply.Text, maxAnswerBytes)
		}
		if d.plainText() {
			calls = d.textReader().calls(reply.Text)
		}
		if len(calls) == 0 {
			if reply.Cut {
				r.trouble = "a reply was cut off at the output limit"
			}
			return nil
		}
		results, err := tools.runAll(ctx, calls, reply.Cut)
		if err != nil {
			return err
		}
		if awaited := d.respond(calls, results); !awaited || r.gaveUp != "" || r.trouble != "" {
			return nil
		}
	}
	r.trouble = fmt.Sprintf("the limit of %s was reached", counted(r.replies, "model call"))
	return nil
}

// ask gets the next reply, within the budgets. A conversation that has outgrown
// the model's window gives way to a fresh one, with a summary.
func (d *dialogue) ask(ctx context.Context, r *round) (model.Reply, error) {
	// Some servers drop old messages without a word, so don't wait to be told.
	if window := int64(d.backend.ContextTokens); window > 0 && !d.fresh && d.talk.Tokens() > window*3/4 {
		d.log.note("the conversation is near context_tokens; starting a fresh one")
		d.open(r)
	}
	for overflows := 0; ; overflows++ {
		if err := d.ledger.admit(d.backend.Price, d.talk.Tokens(), d.cached); err != nil {
			return model.Reply{}, err
		}
		reply, err := d.talk.Next(ctx)
		d.ledger.charge(reply.Usage)
		if err == nil {
			r.replies, d.fresh, d.cached = r.replies+1, false, reply.Usage.InputTokens
			d.log.reply(reply)
		}
		if !errors.Is(err, model.ErrOverflow) || overflows == maxOverflows {
			return reply, err
		}
		d.log.note("the conversation overflowed the model's window; starting a fresh one")
		refused, wasFresh := d.opening, d.fresh
		if wasFresh {
			d.room = max(min(d.room, len(refused))/2, minRoom)
		}
		if d.open(r); wasFresh && d.opening == refused {
			return reply, err
		}
	}
}

// open starts a conversation. interrupted is the round in which the last one had to end, or nil.
func (d *dialogue) open(interrupted *round) {
	system, tools := render("system.txt", nil), toolSpecs
	if d.plainText() {
		system, tools = render("system_text.txt", nil), nil
	}
	d.log.write(entry{Kind: "system", Text: system})
	d.talk, d.fresh, d.cached = d.client.Start(system, tools), true, 0
	d.opening = d.openingPrompt(d.room, true, interrupted, d.cue())
	d.say(d.opening)
}

func (d *dialogue) say(text string) {
	d.log.write(entry{Kind: "prompt", Text: text})
	d.talk.Say(text)
}

// respond gives the model its calls' results, and reports whether it has more
// to do. In plain text, edits that all worked end the round without another call.
func (d *dialogue) respond(calls []model.Call, results []model.Result) (awaited bool) {
	if !d.plainText() {
		d.talk.Answer(results)
		return true
	}
	var texts []string
	for i, result := range results {
		awaited = awaited || result.Failed || !slices.Contains(writingTools, calls[i].Name)
		texts = append(texts, result.Text)
	}
	if awaited {
		d.say(render("results_text.txt", slices.Compact(texts)))
	}
	return awaited
}

func (d *dialogue) plainText() bool { return d.backend.EditFormat == config.EditText }
