package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/tools"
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
	advice := nothingAccepted(result, "test", text.FitLine(refused.Why, 500), fault)
	advice.Evidence = evidence(result, dod.Verdict{Output: refused.Run.Output})
	return advice
}
