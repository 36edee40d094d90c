package web

import (
	"encoding/json"
	"strings"

	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/internal/transcript"
)

// A page shows this many bytes of one entry, and of a whole transcript. Its artifact has the rest.
const (
	mostOfEntry      = 12 << 10
	mostOfTranscript = 400 << 10
)

// conversation is as much of a transcript as a page holds.
type conversation struct {
	Rounds []transcript.Round
	IsCut  bool
}

func readConversation(lines []json.RawMessage) (c conversation) {
	const markup = 200 // what an entry takes of the page, besides its text
	room := mostOfTranscript
	for _, round := range transcript.Read(lines) {
		var kept []transcript.Entry
		for _, e := range round.Entries {
			c.IsCut = c.IsCut || room <= 0 || len(e.Text) > mostOfEntry
			if room > 0 {
				e.Text = strings.Trim(terminal.Clean(text.Clip(e.Text, mostOfEntry)), "\n")
				room -= len(e.Text) + markup
				kept = append(kept, e)
			}
		}
		if len(kept) > 0 {
			round.Entries = kept
			c.Rounds = append(c.Rounds, round)
		}
	}
	return c
}
