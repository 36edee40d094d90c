package loop

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/model"
)

// These bound the bytes that a prompt may spend on files and output.
const (
	MaxRoom = 64 << 10
	MinRoom = 512
)

const maxOverflows = 4 // for one reply

// promptRoom leaves two thirds of a window of that many tokens for the conversation. 0 is an unknown window.
func promptRoom(window int64) int {
	if window == 0 {
		return MaxRoom
	}
	return int(min(window*model.BytesPerToken/3, MaxRoom))
}

// askWithinWindow gets the next reply. A conversation that has outgrown the
// model's window gives way to a fresh one, with a summary.
func (c *conversation) askWithinWindow(ctx context.Context, s Situation, r *Round) (model.Reply, error) {
	s.Interrupted = r // any opening from here on replaces a conversation in mid-round

	// Some servers drop old messages without a word, so don't wait to be told.
	if window := c.client.Window(); window > 0 && !c.fresh && c.history.Tokens() > window*3/4 {
		c.log.note("the conversation is near the end of the model's window; starting a fresh one")
		c.open(s)
	}
	for overflows := 0; ; overflows++ {
		alone := c.fresh // the opening is all that is sent
		reply, err := c.next(ctx, r)
		if reply.Window > 0 {
			c.log.warn(smallWindow(c.backend.Name, reply.Window))
			c.room = min(c.room, promptRoom(reply.Window))
		} else if !errors.Is(err, model.ErrOverflow) {
			return reply, err
		}
		if alone {
			c.room = max(min(c.room, len(c.opening))/2, MinRoom)
		}
		s.Room = c.room
		if overflows == maxOverflows || alone && c.role.Opening(s) == c.opening {
			return reply, err // a reply to part of the conversation is better than none
		}
		c.log.note("the conversation overflowed the model's window; starting a fresh one")
		c.open(s)
	}
}

func smallWindow(backend string, window int64) string {
	return fmt.Sprintf("backend %q counted fewer tokens than it was sent, so its context window seems to be about %d tokens, and it drops the rest; "+
		"raise the window on the server (OLLAMA_CONTEXT_LENGTH for Ollama), or set context_tokens to it", backend, window)
}
