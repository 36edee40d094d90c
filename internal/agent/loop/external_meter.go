package loop

import (
	"cmp"
	"errors"
	"strings"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/text"
)

// maxDroppedNames keeps a program from filling the transcript with names of its choice.
const maxDroppedNames = 50

var errTooManyCalls = errors.New("this round has used up its model calls")

// meter holds an outside agent to the job's budgets, and records its replies.
type meter struct {
	backend Backend
	tools   []Tool
	budget  *Budget
	log     *Transcript
	round   *Round
	dropped map[string]bool // the fields that the transcript has named, in any round

	calls  int             // with those that failed
	cached int64           // the last call's input, which the server may have in its cache
	said   strings.Builder // the text and calls of every reply
	last   model.Reply     // the latest that said anything. It is Cut if it broke off, too
}

func (m *meter) Admit(tokens int64) error {
	m.calls++
	if m.calls > cmp.Or(m.backend.Settings.CallsPerRound, 2*defaultCallsPerRound) {
		return errTooManyCalls
	}
	return m.budget.admit(m.backend.Settings.Price, tokens, m.cached)
}

func (m *meter) Record(reply model.Reply, err error) {
	m.budget.charge(reply.Usage)
	if _, brokeOff := errors.AsType[*model.Error](err); brokeOff && (reply.Text != "" || len(reply.Calls) > 0) {
		m.last = model.Reply{Cut: true}
	}
	if err != nil {
		m.log.write(entry{Kind: "note", Text: "a call ended without a reply: " + err.Error(), Failed: true, Usage: reply.Usage})
		return
	}
	m.round.replies++
	m.cached = reply.Usage.InputTokens
	m.said.WriteString(reply.Text)
	m.log.reply(reply)
	m.last = reply
	if reply.Window > 0 {
		m.log.warn(smallWindow(m.backend.Name, reply.Window))
	}
	for _, call := range reply.Calls {
		m.log.call(call, describe(m.tools, call))
		m.said.WriteString(call.Arguments)
		m.round.Calls = append(m.round.Calls, text.FitLine(call.Name+" "+call.Arguments, 120))
	}
	if len(reply.Calls) == 0 && reply.Text != "" {
		m.round.Answer = text.Fit(reply.Text, maxAnswerBytes)
	}
}

// Dropped notes each name once, so that an operator can see what `params` would have to add.
func (m *meter) Dropped(names []string) {
	var fresh []string
	for _, name := range names {
		name = text.FitLine(name, 80)
		if !m.dropped[name] && len(m.dropped) < maxDroppedNames {
			m.dropped[name] = true
			fresh = append(fresh, name)
		}
	}
	if len(fresh) > 0 {
		m.log.note("the gateway left out of the program's requests: " + strings.Join(fresh, ", "))
	}
}
