package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// wantedWindow holds a typical first prompt and a few turns. No larger one is tested, to keep the cost down.
const wantedWindow = 8192

// leastWindow holds the instructions, the tools and a small task.
const leastWindow = 4096

// checkWindow sends as much as a job lets a conversation grow to, which is three quarters
// of the window, and looks at how much the server read. short is the usage of a short
// request. The usage that it returns is its own.
func checkWindow(ctx context.Context, name string, backend config.Backend, short proto.Usage) (Finding, proto.Usage) {
	sent := min(cmp.Or(backend.ContextTokens, wantedWindow), wantedWindow) * 3 / 4
	reply, err := model.Ask(ctx, backend, longQuestion(sent))
	request := fmt.Sprintf("a request of about %d tokens", sent)
	read := reply.Usage.InputTokens
	counts := read != short.InputTokens // some servers give every request the same figure

	const fix = "raise the window on the server (OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp), or set context_tokens to its size"
	var finding Finding
	switch {
	case errors.Is(err, model.ErrOverflow):
		finding = warning(name, &problem.Problem{Cause: "too small for " + request + ": " + model.Cause(err), Fix: fix})
	case err != nil:
		finding = warning(name, &problem.Problem{Cause: "not checked, since " + request + " got no reply: " + err.Error()})
	case counts && read < int64(sent)*9/10:
		finding = warning(name, &problem.Problem{Cause: fmt.Sprintf("the server read only %d tokens of %s, and reported no error", read, request), Fix: fix})
	case backend.ContextTokens > 0 && backend.ContextTokens < leastWindow:
		finding = warning(name, &problem.Problem{
			Cause: fmt.Sprintf("context_tokens is %d, which leaves a job little room for its task and files", backend.ContextTokens),
			Fix:   fmt.Sprintf("raise the server's window and context_tokens to %d or more", wantedWindow),
		})
	case !counts || reply.Usage.Estimated:
		finding = healthy(name, "the server took "+request+", but gave no count to show that it read them all")
	case backend.ContextTokens > wantedWindow:
		finding = healthy(name, fmt.Sprintf("the server read a request of %d tokens whole; the rest of context_tokens was not tried", read))
	default:
		finding = healthy(name, fmt.Sprintf("the server read a request of %d tokens whole", read))
	}
	return finding, reply.Usage
}

// longQuestion has at least that many tokens, and few more: each of its words is common
// enough to be one. Its start is random, since a server may not count what it has cached.
func longQuestion(tokens int) model.Question {
	const words = " the old man and his dog went home"
	filler := strings.Repeat(words, tokens/len(strings.Fields(words)))
	return model.Question{
		Text:      rand.Text()[:6] + ". Ignore this filler:" + filler + "\n\n" + plainQuestion.Text,
		OutputCap: plainQuestion.OutputCap,
	}
}
