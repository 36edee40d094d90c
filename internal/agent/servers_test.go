package agent

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

const (
	fixReply     = `{"choices":[{"message":{"tool_calls":[{"id":"c1","function":{"name":"write_file","arguments":{"path":"words.txt","content":"one two three\n"}}}]}}]}`
	doneReply    = `{"choices":[{"message":{"content":"Done."}}]}`
	unreadReply  = `{"choices":[{"message":{"content":"Done."}}],"usage":{"prompt_tokens":4095,"completion_tokens":2}}`
	refusalReply = `{"choices":[{"message":{"refusal":"Against the usage policy."}}]}`
	slipReply    = `{"error":{"code":"tool_use_failed","message":"path is missing"}}`
)

// serve gives the bench a server of those replies, the last for ever. It returns the requests.
func (b *bench) serve(replies ...string) *[]string {
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests = append(requests, string(body))
		_, _ = io.WriteString(w, replies[min(len(requests), len(replies))-1])
	}))
	b.t.Cleanup(server.Close)
	b.backend.BaseURL = server.URL
	return &requests
}

func TestARefusalEndsTheJobInTheServersWords(t *testing.T) {
	for _, outside := range []bool{false, true} {
		b := newBench(t)
		requests := b.serve(refusalReply)
		if outside {
			b.useExternal(bashAgent(`ask $URL`))
		}
		holds(t, b.solve(proto.ReasonGaveUp).Correction.Rationale, "refused: Against the usage policy.")
		equal(t, len(*requests), 1)
	}
}

func TestARefusalEscalatesAtOnce(t *testing.T) {
	b := newBench(t)
	b.serve(refusalReply)
	other, _ := scriptedBackend(t, do(words(solved)))
	b.others, b.job.EscalationChain = map[string]config.Backend{"other": other}, []string{"other"}
	equal(t, story(b.solve("")), "direct:unchanged escalate:pass")
}

func TestTheModelIsToldOfACallThatItsServerCouldNotRead(t *testing.T) {
	b := newBench(t)
	requests := b.serve(slipReply, slipReply, slipReply, fixReply, doneReply)
	equal(t, story(b.solve("")), "direct:unchanged diagnose:pass")
	holds(t, (*requests)[1], "could not read your last tool call", "path is missing")
}

func TestAnOutsideAgentsUnreadCallEndsOnlyItsRound(t *testing.T) {
	b := newBench(t)
	b.serve(slipReply, doneReply)
	b.useExternal(bashAgent(`ask $URL | grep Done && echo one two three >words.txt`))
	equal(t, story(b.solve("")), "direct:unchanged diagnose:pass")
}

func TestABudgetHoldsAgainstRepliesThatBreakOff(t *testing.T) {
	b := newBench(t)
	requests := b.serve(`{"choices":[{"message":{"content":"x"},"finish_reason":"aborted"}],"usage":{"prompt_tokens":3000,"completion_tokens":5000}}`)
	b.job.MaxTokens = 10000
	b.solve(proto.ReasonBudgetExhausted)
	equal(t, []int64{int64(len(*requests)), b.agent.Usage().TotalTokens}, []int64{1, 8000})
}

func TestAServerThatDropsTheTaskIsSentLess(t *testing.T) {
	b := newBench(t)
	b.job.ReadContext = []proto.Excerpt{{Path: "long.txt"}}
	b.files["long.txt"] = ""
	for n := range 1500 {
		b.files["long.txt"] += fmt.Sprintf("this is line %d of the notes\n", n)
	}
	requests := b.serve(unreadReply, fixReply, doneReply)
	equal(t, story(b.solve("")), "direct:pass")
	holds(t, strings.Join(b.agent.Warnings(), "\n"), "context window seems to be about 4096 tokens")
	if first, second := len((*requests)[0]), len((*requests)[1]); first < 20000 || second > 12000 {
		t.Errorf("sent %d bytes, and then %d", first, second)
	}
}

func TestWhatAnOutsideAgentMadeOfHalfAReplyIsUndone(t *testing.T) {
	for _, reason := range []string{"length", "content_filter", "model_length"} {
		b := newBench(t)
		b.job.MaxRounds = 1
		b.serve(doneReply, `data: {"choices":[{"delta":{"content":"one two three fo"}}]}`+"\n\n"+`data: {"choices":[{"delta":{},"finish_reason":"`+reason+`"}]}`+"\n\n")
		b.useExternal(bashAgent(`ask $URL; ask $URL | grep -o 'one[a-z ]*' >words.txt`))
		outcome, err := b.try(t.Context())
		must(t, err)
		equal(t, []any{outcome.Passed, b.read("words.txt")}, []any{false, "zero\n"})
	}
}

func TestNoChangeDoesNotPassWithoutAWholeReplyToTheWholeTask(t *testing.T) {
	for name, prepare := range map[string]func(b *bench){
		"no call reached the model": func(b *bench) { b.useExternal(bashAgent(`ask $URL ,,; true`)) },
		"the task was dropped": func(b *bench) {
			b.job.Prompt += strings.Repeat(" Mind this point too.", 1500)
			b.serve(unreadReply)
		},
	} {
		b := newBench(t)
		b.files["words.txt"], b.job.Edits, b.job.MaxRounds = solved, proto.EditsOptional, 1
		prepare(b)
		if outcome, err := b.try(t.Context()); err != nil || outcome.Passed {
			t.Errorf("%s: got %v and %s", name, err, story(outcome))
		}
	}
}

func TestAnUnclosedBlockIsWrittenOnlyIfTheServerSaysThatTheReplyIsWhole(t *testing.T) {
	const unclosed = `{"choices":[{"message":{"content":"words.txt\n~~~\none two three%s"},"finish_reason":%s}]}`
	b := newBench(t)
	b.backend.EditFormat = config.EditText
	b.serve(fmt.Sprintf(unclosed, " fo", "null"), fmt.Sprintf(unclosed, "", `"stop"`))
	b.solve("")
	equal(t, b.read("words.txt"), solved)
}

func TestAnEditThatTheModelWroteOutAsTextIsMade(t *testing.T) {
	const edit = `{"name": "edit_file", "arguments": {"path": "words.txt", "old_text": "%s", "new_text": "one two three"}}`
	const command = `{"name": "run_command", "arguments": {"command": "echo ran >>words.txt"}}`
	b := newBench(t, scripted.Round{Text: fmt.Sprintf(edit, "absent")},
		scripted.Round{Text: "Call this:\n```json\n" + fmt.Sprintf(edit, "zero") + "\n```\n<tool_call>" + command + "</tool_call>"})
	equal(t, story(b.solve("")), "direct:pass")
	equal(t, b.read("words.txt"), solved)
	holds(t, b.script.Request(1), "words.txt is unchanged")

	b = newBench(t, scripted.Round{Calls: []scripted.Call{words(solved)}, Text: "I did " + fmt.Sprintf(edit, "one")})
	b.solve("")
	equal(t, b.read("words.txt"), solved)
}

func TestACallThatIsOnlyQuotedIsNotMade(t *testing.T) {
	const write = `{"name": "write_file", "arguments": {"path": "words.txt", "content": "quoted"}}`
	for name, test := range map[string]struct {
		edits proto.Edits
		reply string
	}{
		"in an answer":  {proto.EditsOptional, "Do not run " + write},
		"in a thought":  {proto.EditsRequired, "<think>Perhaps " + write + "? No.</think>I cannot."},
		"as a deletion": {proto.EditsRequired, `Do not run {"name": "delete_file", "arguments": {"path": "words.txt"}}`},
	} {
		b := newBench(t, scripted.Round{Text: test.reply})
		b.job.Edits, b.job.MaxRounds = test.edits, 1
		_, err := b.try(t.Context())
		must(t, err)
		if transcript := b.transcript.String(); strings.Contains(transcript, `"kind":"call"`) {
			t.Errorf("%s: a call was made:\n%s", name, transcript)
		}
	}
}
