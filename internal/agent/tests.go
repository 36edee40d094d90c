package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/proof"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// testsCommandTimeout is as long as a check may run by default.
const testsCommandTimeout = 10 * time.Minute

// TestsGoal is the work of the tests and blind_tests roles.
type TestsGoal struct {
	Task *worktree.Task
	// Judge gives the word on a proposal, and on the task's files as they are now.
	Judge func(context.Context, proof.Proposal) (proof.Finding, error)
	// Tidy may be nil. It can change the task's files once the model has ended its turn.
	Tidy   func(context.Context) error
	Rounds int
}

// WriteTests is [Agent.Solve] for a job whose role writes tests. If the Outcome is
// Passed, the task holds the tests, and the Finding is the one that accepted them.
func (a *Agent) WriteTests(ctx context.Context, goal TestsGoal) (Outcome, proof.Finding, error) {
	if err := a.chooseBackends(); err != nil {
		return Outcome{}, proof.Finding{}, err
	}
	w := newTestWriter(a.options, goal)
	result, err := a.loop.Run(ctx, w.role(), goal.Rounds)
	outcome := Outcome{Passed: result.Passed, Rounds: records(result.Rounds), Backend: a.loop.Backends[0].Name, Answer: result.Answer}
	if err == nil && !result.Passed {
		outcome.Correction = w.correction(result)
	}
	return outcome, findingOn(result.Best), err
}

// testWriter is the role that adds tests, and proposes how to run them.
type testWriter struct {
	job       *proto.Job
	goal      TestsGoal
	workspace tools.Workspace
	sandbox   sandboxFacts
}

func newTestWriter(o Options, goal TestsGoal) testWriter {
	return testWriter{job: o.Job, goal: goal, workspace: newWorkspace(o.Job, goal.Task, testsCommandTimeout), sandbox: sandboxOf(o, goal.Task)}
}

func (w testWriter) isBlind() bool { return w.job.Role == proto.RoleBlindTests }

func (w testWriter) role() loop.Role {
	return loop.Role{
		Task:         w.goal.Task,
		Tools:        append(w.workspace.Tools(), proposeCheck(w.isBlind())),
		Tidy:         w.goal.Tidy,
		Judge:        w.judge,
		ReadProposal: writtenProposal,
		System:       w.systemPrompt,
		Opening:      w.openingPrompt,
		FollowUp:     w.followUpPrompt,
		ReadCalls:    w.workspace.ReadCalls,
		BreaksOff:    tools.BreaksOff,
		WordResults:  func(results []string) string { return render("results_text.txt", results) },
		LikelyFiles:  func() []string { return w.workspace.Shown.Files() },
	}
}

// keptScore is that of a refusal whose files may yet serve. Bad files score less, and so are
// undone: a stray test would otherwise land with the next proposal.
const keptScore = 0.5

func (w testWriter) judge(ctx context.Context, s loop.State) (loop.Verdict, error) {
	var proposal proof.Proposal
	if err := json.Unmarshal([]byte(cmp.Or(s.Proposal, "{}")), &proposal); err != nil {
		return loop.Verdict{}, fmt.Errorf("read the proposal: %w", err)
	}
	found, err := w.goal.Judge(ctx, proposal)
	verdict := loop.Verdict{Score: keptScore, IsYesOrNo: true, Summary: text.FitLine(found.Why, 200), Fingerprint: found.Why, Detail: found}
	switch {
	case err == nil && found.Accepted():
		verdict.Passed, verdict.Score = true, 1
	case found.BadFiles:
		verdict.Score = 0
	}
	return verdict, err
}

func findingOn(s loop.State) proof.Finding {
	found, _ := s.Verdict.Detail.(proof.Finding)
	return found
}

// correction says why no tests were accepted.
func (w testWriter) correction(result loop.Result) *proto.CourseCorrection {
	fault := proto.FieldError{
		Field: "prompt", Error: "no test was seen to show the task",
		Fix: "say what happens now and what should, with an example, and name any new function; work that no test can show, such as docs or a refactoring, needs a job with not_proved",
	}
	refused := findingOn(lastRefused(result.Rounds))
	var rationale string
	switch result.Stopped {
	case proto.ReasonBudgetExhausted, proto.ReasonTimeout:
		fault = limitReached(result)
		rationale = fault.Error
	case proto.ReasonGaveUp:
		rationale = "The model wrote no test, and says: " + result.Rounds[len(result.Rounds)-1].GaveUp
	default:
		rationale = fmt.Sprintf("No test was accepted in %s. The model was last told: %s",
			text.Count(len(result.Rounds), "round"), text.Sentence(text.FitLine(refused.Why, 500)))
	}
	advice := correction.New(proto.StageRounds, cmp.Or(result.Stopped, proto.ReasonRoundsExhausted), rationale)
	advice.Errors = []proto.FieldError{fault}
	advice.Evidence = evidence(result, dod.Verdict{Output: refused.Run.Output})
	return advice
}

// limitReached names the budget or the timeout that stopped some rounds.
func limitReached(result loop.Result) proto.FieldError {
	if result.Stopped == proto.ReasonBudgetExhausted {
		return proto.FieldError{Field: result.Shortfall.Limit, Error: result.Shortfall.Error() + ".", Fix: "raise it"}
	}
	return proto.FieldError{Field: "timeout_seconds", Error: "The job ran out of time after starting " + text.Count(len(result.Rounds), "round") + ".", Fix: "raise it"}
}

// lastRefused returns the latest state in which the model had made something, or else the first of all.
func lastRefused(rounds []*loop.Round) loop.State {
	for i, r := range slices.Backward(rounds) {
		if r.Status == loop.StatusFail || r.Status == loop.StatusRegressed || i == 0 {
			return r.State
		}
	}
	return loop.State{}
}
