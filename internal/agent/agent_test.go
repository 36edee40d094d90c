package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

func TestTheNextRoundSeesTheFailure(t *testing.T) {
	for _, api := range []string{config.APIOpenAIChat, config.APIOpenAIResponses, config.APIAnthropic} {
		t.Run(api, func(t *testing.T) {
			b := newBench(t, do(words("one 4007\n")), scripted.Round{Calls: []scripted.Call{words(solved)}, Text: "Counted."})
			b.backend.API = api
			outcome := b.solve("")
			equal(t, story(outcome), "direct:fail fix:pass")
			equal(t, []string{outcome.Answer, outcome.Backend, b.read("words.txt")}, []string{"Counted.", "main", solved})
			equal(t, len(outcome.Rounds[0].FailingTests), 2)
			equal(t, b.agent.Usage(), proto.Usage{Calls: 4, InputTokens: 4000, OutputTokens: 400, TotalTokens: 4400})
			holds(t, b.script.Request(2), "no two in: one 4007")
		})
	}
}

func TestARegressionIsUndoneAndTheBestIsKept(t *testing.T) {
	b := newBench(t, do(words("one two\n")), do(words("one\n")), do(run("cat words.txt | tr a-z A-Z"), words("worse\n")))
	b.job.MaxRounds = 3
	outcome := b.solve(proto.ReasonRoundsExhausted)
	equal(t, story(outcome), "direct:fail fix:regressed diagnose:regressed")
	equal(t, b.read("words.txt"), "one two\n")
	holds(t, b.script.Seen(), "have been undone", "ONE TWO")
	c := outcome.Correction
	equal(t, c.RecommendedAction, proto.ActionSplitTask)
	equal(t, []int{len(c.Evidence.FailingTests), len(c.Evidence.FixedTests), len(c.Evidence.Tried)}, []int{1, 2, 3})
	holds(t, c.Rationale+c.Evidence.Tried[1]+c.Evidence.Output, "Still failing: ", "Test_three", "changed words.txt", "undone", "no three in: one two")
}

func TestARepeatedFailureChangesStrategyAndThenBackend(t *testing.T) {
	b := newBench(t, do(words("one a\n")), do(words("one b\n")), do(words("one c\n")))
	strong, script := scriptedBackend(t, do(words(solved)))
	b.others, b.job.EscalationChain = map[string]config.Backend{"strong": strong}, []string{"main", "strong"}
	outcome := b.solve("")
	equal(t, story(outcome), "direct:fail fix:fail diagnose:fail escalate:pass")
	equal(t, []string{outcome.Rounds[2].Backend, outcome.Backend}, []string{"main", "strong"})
	holds(t, script.Request(0), "round 3 (main, diagnose)", "one c", "Another model")
}

func TestTheChainGetsItsTurnBeforeTheRoundsRunOut(t *testing.T) {
	b := newBench(t, do(words("wrong\n")))
	strong, _ := scriptedBackend(t, do(words(solved)))
	b.others, b.job.EscalationChain, b.job.MaxRounds = map[string]config.Backend{"strong": strong}, []string{"strong"}, 2
	equal(t, story(b.solve("")), "direct:fail escalate:pass")
}

func TestWithoutAChainAStuckModelStartsAfresh(t *testing.T) {
	b := newBench(t, do(words("a\n"), run("echo old-$((6*7))")), do(words("b\n")), do(words(solved)))
	equal(t, story(b.solve("")), "direct:fail diagnose:fail restart:pass")
	holds(t, b.script.Request(3), "old-42")
	lacks(t, b.script.Request(4), "old-42")
}

func TestRoundsThatChangeNothingEndEarly(t *testing.T) {
	for want, rounds := range map[string][]scripted.Round{
		"direct:unchanged diagnose:unchanged":                   {do()},
		"direct:fail fix:unchanged diagnose:unchanged":          {do(words("one\n"))},
		"direct:unchanged diagnose:unchanged restart:unchanged": {do(run("ls")), do(run("pwd")), do(run("id"))},
	} {
		b := newBench(t, rounds...)
		outcome := b.solve(proto.ReasonRoundsExhausted)
		equal(t, story(outcome), want)
		holds(t, outcome.Correction.Rationale, "changed nothing")
	}
}

func TestAnEmptyChangeNeverPasses(t *testing.T) {
	b := newBench(t, do(words("broken\n")), do(words(solved)), do())
	b.files["words.txt"] = solved
	outcome := b.solve(proto.ReasonRoundsExhausted)
	equal(t, outcome.Best.Passed || outcome.Rounds[1].DoDPassed, false)
	equal(t, outcome.Correction.RecommendedAction, proto.ActionRerouteOrAmend)

	b = newBench(t, do(words("one\n")), do(run("echo two three >>words.txt")))
	b.files["words.txt"] = solved
	equal(t, story(b.solve("")), "direct:fail fix:pass")
}

func TestASecondGoalCarriesOn(t *testing.T) {
	b := newBench(t, do(words(solved), run("echo old-$((6*7))")), do(), do(words("one\n")), do(words("one, two, three\n")), do())
	b.solve("")
	b.note = "Use commas."
	outcome := b.solve("")
	equal(t, story(outcome), "direct:unchanged diagnose:regressed restart:pass")
	equal(t, []int{outcome.Rounds[0].Round, b.agent.Usage().Calls}, []int{2, 7})
	holds(t, b.script.Request(2), "Use commas.", solved, "The check passes.")
	lacks(t, b.script.Request(2), "old-42")

	before := b.task.Snapshot()
	equal(t, story(b.solve("")), "direct:unchanged diagnose:unchanged")
	equal(t, b.task.Snapshot().Equal(before), true)
}

func TestBudgetsAreCheckedBeforeEachCall(t *testing.T) {
	for name, test := range map[string]struct {
		tokens, spent int64
		dollars       float64
		calls         int
	}{
		"max_tokens":               {tokens: 3500, calls: 3},
		"max_cost_usd":             {dollars: 0.02, calls: 2},
		"max_tokens, spent before": {tokens: 3500, spent: 3400},
	} {
		b := newBench(t, do(words("one\n")), do(words("one two\n")), do(words(solved)))
		b.job.MaxTokens, b.job.MaxCostUSD, b.spent.TotalTokens = test.tokens, test.dollars, test.spent
		b.backend.Price = &config.Price{Input: 5, Output: 40}
		outcome := b.solve(proto.ReasonBudgetExhausted)
		equal(t, b.script.Requests(), test.calls)
		equal(t, outcome.Correction.Errors[0].Field, strings.Split(name, ",")[0])
		equal(t, len(outcome.Rounds), (test.calls+1)/2)
	}
}

func TestOnlyWhatWasSentBeforeIsPricedAsCached(t *testing.T) {
	free := 0.0
	b := newBench(t, do(words(solved)))
	b.job.MaxCostUSD, b.backend.Price = 0.01, &config.Price{Input: 100, CacheRead: &free}
	b.solve(proto.ReasonBudgetExhausted)
	equal(t, b.script.Requests(), 0)

	b = newBench(t, do(words(solved)))
	b.job.MaxCostUSD, b.backend.Price = 0.12, &config.Price{Input: 100, CacheRead: &free}
	b.solve("")
	equal(t, b.script.Requests(), 2) // the first cost $0.10
}

func TestWorkPaidForIsJudgedWhenTheBudgetEnds(t *testing.T) {
	b := newBench(t, do(words(solved)))
	b.job.MaxTokens = 1200
	b.solve("")
	equal(t, b.script.Requests(), 1)
}

func TestEndingTheContextKeepsTheBest(t *testing.T) {
	for _, cause := range []error{context.DeadlineExceeded, errors.New("cancelled")} {
		ctx, cancel := context.WithCancelCause(t.Context())
		b := newBench(t, do(words("one\n")), scripted.Round{Calls: []scripted.Call{words("half done\n")}, More: true},
			scripted.Round{Before: func(request context.Context) { cancel(cause); <-request.Done() }})
		outcome, err := b.try(ctx)
		equal(t, story(outcome), "direct:fail fix:interrupted")
		equal(t, b.read("words.txt"), "one\n")
		if errors.Is(cause, context.DeadlineExceeded) {
			must(t, err)
			equal(t, outcome.Correction.Reason, proto.ReasonTimeout)
		} else if !errors.Is(err, cause) || outcome.Correction != nil {
			t.Errorf("got %v and %+v", err, outcome.Correction)
		}
	}
}

func TestServerErrorsCostNoRoundAndShowNoKey(t *testing.T) {
	t.Setenv("TEST_MODEL_KEY", "sk-canary-0123456789")
	b := newBench(t, scripted.Round{Status: 429}, scripted.Round{Status: 503}, do(words("one\n")), scripted.Round{Status: 401})
	b.backend.APIKeyEnv = "TEST_MODEL_KEY"
	outcome, err := b.try(t.Context())
	if failure := new(model.Error); !errors.As(err, &failure) || failure.Temporary() {
		t.Fatalf("got %v", err)
	}
	equal(t, story(outcome), "direct:fail fix:interrupted")
	equal(t, b.script.Requests(), 5)
	holds(t, b.transcript.String(), "HTTP 429", "[redacted]")
	lacks(t, b.transcript.String()+err.Error(), "canary")
}

var overflow = scripted.Round{Status: 400, Text: "maximum context length exceeded"}

func TestOverflowStartsAFreshConversationFromASummary(t *testing.T) {
	b := newBench(t, scripted.Round{Calls: []scripted.Call{words("one two\n"), run("echo old-$((6*7))")}, More: true},
		overflow, do(run("echo three >>words.txt")))
	equal(t, story(b.solve("")), "direct:pass")
	holds(t, b.script.Request(2), "grew too long", "write_file words.txt; run_command echo", "one two\n")
	lacks(t, b.script.Request(2), "old-42")
}

func TestAPromptThatNeverFitsShrinksAndIsNeverSentTwice(t *testing.T) {
	for _, lines := range []int{1, 5000} {
		b := newBench(t, overflow)
		b.files["words.txt"] = strings.Repeat("a line\n", lines)
		if _, err := b.try(t.Context()); !errors.Is(err, model.ErrOverflow) {
			t.Fatalf("got %v", err)
		}
		sent := map[string]bool{}
		for n := range b.script.Requests() {
			sent[b.script.Request(n)] = true
		}
		equal(t, len(sent), b.script.Requests())
		if last := b.script.Request(len(sent) - 1); len(sent) < 2 || len(last) > 8000 {
			t.Errorf("%d requests, the last of %d bytes", len(sent), len(last))
		}
	}
}

func TestAKnownWindowIsNeverOverfilled(t *testing.T) {
	b := newBench(t, scripted.Round{Calls: []scripted.Call{run("seq 1000 9999"), run("seq 2000 9999"), run("seq 3000 9999")}, More: true}, do(words(solved)))
	b.backend.ContextTokens = 1800
	b.solve("")
	holds(t, b.script.Request(1), "grew too long")
}

func TestALoopingModelIsCutShort(t *testing.T) {
	b := newBench(t, scripted.Round{Calls: []scripted.Call{tool("read_file", "path", "words.txt")}, More: true})
	b.job.MaxRounds = 1
	holds(t, b.solve(proto.ReasonRoundsExhausted).Correction.Evidence.Tried[0], "the same call (read_file words.txt)")
	equal(t, b.script.Requests(), 3)

	b = newBench(t, scripted.Round{Calls: []scripted.Call{run("echo " + strings.TrimSpace(solved) + " >>words.txt")}, More: true})
	b.backend.CallsPerRound = 4
	b.solve("")
	equal(t, b.script.Requests(), 4)
}

func TestACutReplyIsNotRun(t *testing.T) {
	b := newBench(t, scripted.Round{Calls: []scripted.Call{words(solved)}, Cut: true}, do())
	b.solve(proto.ReasonRoundsExhausted)
	equal(t, b.read("words.txt"), "zero\n")
	holds(t, b.script.Request(1), "cut off at the output limit")
}

func TestPlainTextEdits(t *testing.T) {
	b := newBench(t, scripted.Round{Text: "words.txt\n```\none two thr", Cut: true}, scripted.Round{Text: "READ: notes.txt"},
		scripted.Round{Text: "words.txt\n```\none\n```"}, scripted.Round{Text: "<<<<<<< SEARCH\none\n=======\n" + solved + ">>>>>>> REPLACE"})
	b.backend.EditFormat, b.files["notes.txt"] = config.EditText, "remember this\n"
	equal(t, story(b.solve("")), "direct:fail fix:pass")
	equal(t, b.script.Requests(), 4)
	holds(t, b.script.Seen(), "cut off at the output limit", "remember this")
	lacks(t, b.script.Seen(), "write_file")
}

func TestACopyOfTheFileStartsAFreshConversation(t *testing.T) {
	b := newBench(t, scripted.Round{Text: "words.txt\n```\nzero\n```"}, scripted.Round{Text: "```text\n" + solved + "```"})
	b.backend.EditFormat = config.EditText
	equal(t, story(b.solve("")), "direct:unchanged restart:pass")
	holds(t, b.script.Request(1), "The task: "+b.job.Prompt, "words.txt is wrong as it stands")
}

func TestATaskThatMayNeedNoChangeIsCuedToo(t *testing.T) {
	b := newBench(t, scripted.Round{Text: "words.txt\n```\n" + solved + "```"})
	b.backend.EditFormat, b.job.Edits = config.EditText, proto.EditsOptional
	b.solve("")
	holds(t, b.script.Request(0), "The task: "+b.job.Prompt, "Reply with the files that you change", "reply with your answer instead")
	lacks(t, b.script.Seen(), "is wrong as it stands")
}

func TestTheTranscriptTellsTheWholeStory(t *testing.T) {
	b := newBench(t, do(words(solved+"<b>\n")))
	b.solve("")
	var kinds []string
	for line := range strings.Lines(b.transcript.String()) {
		var e struct {
			Version, Round int
			Kind, Backend  string
		}
		must(t, json.Unmarshal([]byte(line), &e))
		equal(t, []any{e.Version, e.Round, e.Backend}, []any{1, 1, "main"})
		kinds = append(kinds, e.Kind)
	}
	equal(t, strings.Join(kinds, " "), "system prompt reply call result reply verdict")
	holds(t, b.transcript.String(), `"tool":"write_file","arguments":{"content":"one two three\n<b>\n"`)
}

func TestAnOutcomeStaysSmall(t *testing.T) {
	b := newBench(t, scripted.Round{Text: strings.Repeat("é", 50_000),
		Calls: []scripted.Call{run("mkdir in out; for i in $(seq 100); do touch {in,out}/$i-$(printf %0200d 0); done")}})
	b.job.Allowlist, b.job.MaxRounds = []string{"in"}, 1
	b.job.DefinitionOfDone.Command = "seq 50000; seq 50000 >&2; false"
	outcome := b.solve(proto.ReasonRoundsExhausted)
	round, _ := json.Marshal(outcome.Rounds[0])
	correction, _ := json.Marshal(outcome.Correction)
	const maxAnswerBytes = 16 << 10
	if len(round) > 12<<10 || len(correction) > 14<<10 || len(outcome.Answer) > maxAnswerBytes || len(outcome.Answer) < maxAnswerBytes-8 {
		t.Errorf("a round of %d bytes, a correction of %d, an answer of %d", len(round), len(correction), len(outcome.Answer))
	}
}

func TestOnlyTheLastRoundsKeepTheirOutput(t *testing.T) {
	b := newBench(t, do(run("echo more >>words.txt")))
	b.job.MaxRounds = detailedRounds + 1
	rounds := b.solve(proto.ReasonRoundsExhausted).Rounds
	equal(t, []any{rounds[0].StdoutTail, rounds[0].ChangedPaths}, []any{"", []string{"words.txt"}})
	holds(t, rounds[1].StdoutTail, "Test_one")
}

func TestATaskThatMayChangeNothingIsNotToldToChangeAFile(t *testing.T) {
	b := newBench(t, do(run("true")))
	b.job.Edits = proto.EditsOptional
	b.files["words.txt"] = solved
	b.solve("")
	lacks(t, b.script.Seen(), "the task is not done")
}
