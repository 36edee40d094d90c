package model

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

// line has 40 bytes, about 11 tokens, and at least 6.
const line = "    total = total + price * count(item)\n"

func TestTheGaugeTellsDroppedTextFromOtherWaysToCount(t *testing.T) {
	type step struct {
		lines        int
		read, window int64
	}
	for name, steps := range map[string][]step{
		"an honest server":                  {{300, 3300, 0}, {100, 4400, 0}, {2000, 26400, 0}},
		"one that passes a power of two":    {{372, 4096, 0}, {10, 4206, 0}},
		"a tokenizer with long tokens":      {{500, 3100, 0}, {500, 6200, 0}},
		"made-up counts":                    {{300, 100, 0}, {300, 200, 0}, {300, 100, 0}},
		"one count for everything":          {{10, 5000, 0}, {200, 5000, 0}},
		"counts that leave out the cache":   {{300, 3300, 0}, {20, 220, 0}, {250, 2750, 0}},
		"reasoning that is dropped later":   {{300, 3300, 0}, {10, 9000, 0}, {10, 3520, 0}},
		"the same, near a power of two":     {{300, 3300, 0}, {10, 4050, 0}, {10, 3520, 0}},
		"a router changes its provider":     {{450, 4950, 0}, {5, 4450, 0}},
		"the first request fills it":        {{500, 4095, 4096}},
		"it is cut to half":                 {{330, 2050, 4096}},
		"a long result is cut to half":      {{270, 3000, 0}, {300, 2050, 4096}},
		"an honest count just past half":    {{200, 2050, 0}},
		"it is far too long":                {{2000, 5990, 8192}},
		"a window of another size":          {{450, 4950, 0}, {100, 2900, 8192}},
		"the opening is dropped":            {{300, 3300, 0}, {40, 3740, 0}, {50, 1900, 4096}},
		"older turns are dropped, each one": {{300, 3300, 0}, {60, 3960, 0}, {60, 3900, 4096}},
	} {
		var g gauge
		for n, s := range steps {
			g.add(strings.Repeat(line, s.lines))
			if got := g.window(s.read); got != s.window {
				t.Errorf("%s: request %d gave a window of %d, want %d", name, n+1, got, s.window)
			}
		}
	}
}

func TestALittleReasoningMayBeDroppedNearAPowerOfTwo(t *testing.T) {
	for thought, want := range map[int64]int64{0: 8192, 200: 0} {
		var g gauge
		g.add(strings.Repeat(line, 700))
		g.window(7700)
		g.addReply(Reply{Text: "Done.", Usage: proto.Usage{OutputTokens: 2 + thought}}, false)
		g.add(strings.Repeat(line, 50))
		equal(t, g.window(7750), want)
	}
}

func TestAClientKeepsTheWindowThatItHasSeen(t *testing.T) {
	backend := dialects[0].backend()
	backend.ContextTokens = 32000
	w := newWire(t, backend, respond(200, `{"choices":[{"message":{"content":"What?"}}],"usage":{"prompt_tokens":4095,"completion_tokens":2}}`))
	equal(t, w.Window(), 32000)
	w.talk.Say(strings.Repeat("many words ", 3000))
	equal(t, []int64{w.reply(t).Window, w.Window()}, []int64{4096, 4096})
}
