package model

import (
	"math/bits"
	"strings"
	"unicode"
)

// leastWindow is about the smallest window that a server has by default. A smaller
// count is more likely made up, unless the server has shown that it counts.
const leastWindow = 2000

// Text has between these many bytes a token, as a rule.
const (
	bytesPerShortToken = 3
	bytesPerLongToken  = 5
)

// gauge notices a server that drops part of a conversation without a word, as Ollama
// does, by its count of the input. A history only grows, so that count must grow too.
type gauge struct {
	bytes    int   // of all the history's text
	fewest   int64 // the fewest tokens that the history can have had at the last request
	newBytes int   // appended since
	newFloor int64 // the fewest tokens that those can make

	counts     bool  // the server's first count was one that the text could have
	reasons    bool  // the history holds reasoning, so its counts may fall again
	last, most int64 // of its counts
}

// add takes text that is appended to the history.
func (g *gauge) add(text string) {
	g.bytes += len(text)
	g.newBytes += len(text)
	g.newFloor += fewestTokens(text)
}

// addReply leaves out reasoning, which servers may drop from a history by design.
func (g *gauge) addReply(reply Reply, reasoned bool) {
	parts := strings.Split(reply.Text, "</think>")
	g.add(parts[len(parts)-1])
	for _, call := range reply.Calls {
		g.add(replayable(call.Arguments))
	}
	const framing = 40 // the tokens round a reply and its calls
	unseen := reply.Usage.OutputTokens > int64(g.newBytes/2+framing)
	g.reasons = g.reasons || reasoned || unseen || len(parts) > 1
}

// window takes the server's count of a request's input. If that is clearly less than
// was sent, it returns the window that the counts point to, and otherwise 0.
func (g *gauge) window(read int64) int64 {
	least := g.fewest + g.newFloor
	dropped := g.tooFew(read, least)
	g.raiseLeast(read, least)
	if window := filledWindow(read, g.bytes); window > 0 || !dropped {
		return window
	}
	return powerOfTwoFrom(max(g.most, leastWindow))
}

func (g *gauge) tooFew(read, least int64) bool {
	believable := (g.counts || read >= leastWindow) && read != g.last
	// Some servers count only what their cache did not hold.
	onlyTheNew := g.last > 0 && read <= estimateTokens(g.newBytes)*13/10+100
	if !believable || onlyTheNew {
		return false
	}
	// A router's providers each count a little differently.
	const noise = 600
	farTooFew := read < least-max(least/10, noise)
	edge := powerOfTwoFrom(max(g.most, leastWindow))
	heldAtEdge := read <= edge && g.last+int64(g.newBytes/bytesPerShortToken) > edge && read < g.last+g.newFloor*3/4
	return farTooFew || heldAtEdge && !g.reasons
}

// filledWindow returns the window that a text of that many bytes was cut to fit, if
// its count shows one, and otherwise 0. Windows are mostly powers of two.
func filledWindow(read int64, bytes int) int64 {
	const kept = 5 // tokens of the start, at most
	above := powerOfTwoFrom(read)
	switch {
	case read < leastWindow:
		return 0
	case above-read <= 1 && estimateTokens(bytes) > read*11/10:
		return above
	case read-above/2 <= kept && estimateTokens(bytes) > read*14/10: // newer versions of Ollama keep half
		return above
	}
	return 0
}

// raiseLeast raises the least by what the count shows, but not by more than the new text
// can account for: the rest may be reasoning, which a later count may lack.
func (g *gauge) raiseLeast(read, least int64) {
	if g.last == 0 {
		g.counts = read >= least
		g.fewest = max(least, read)
	} else {
		g.reasons = g.reasons || read-g.last > int64(g.newBytes/bytesPerShortToken)+100
		g.fewest = max(least, min(read, g.fewest+int64(g.newBytes/bytesPerLongToken)))
	}
	g.last = read
	g.most = max(g.most, read)
	g.newBytes, g.newFloor = 0, 0
}

// fewestTokens counts words and lines, since no tokenizer in use makes fewer tokens of them.
func fewestTokens(text string) int64 {
	var count int64
	for range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) }) {
		count++
	}
	for line := range strings.Lines(text) {
		if strings.ContainsFunc(line, unicode.IsLetter) && strings.HasSuffix(line, "\n") {
			count++
		}
	}
	return count
}

func powerOfTwoFrom(n int64) int64 { return 1 << bits.Len64(uint64(max(n, 1)-1)) }
