package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/proposal"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// PlanGoal is the work of the plan role.
type PlanGoal struct {
	Task *worktree.Task
	// Repository lacks its files, which the role takes from the task.
	Repository proposal.Repository
	Rounds     int
}

// Plan is [Agent.Solve] for a job of the plan role. It returns the last proposal that could be
// read, if any, even if that was refused or there is an error. Its files have no blobs yet.
func (a *Agent) Plan(ctx context.Context, goal PlanGoal) (Outcome, *proto.PlanProposal, error) {
	if err := a.chooseBackends(); err != nil {
		return Outcome{}, nil, err
	}
	p := planner{
		job: a.options.Job, goal: goal, read: map[string]bool{},
		workspace: newWorkspace(a.options.Job, goal.Task, testsCommandTimeout), sandbox: sandboxOf(a.options, goal.Task),
	}
	result, err := a.loop.Run(ctx, p.role(), goal.Rounds)
	outcome := Outcome{Passed: result.Passed, Rounds: records(result.Rounds), Backend: a.loop.Backends[0].Name, Answer: result.Answer}
	if err == nil && !result.Passed {
		outcome.Correction = p.correction(result)
	}
	return outcome, planFindingOn(result.Best).proposal, err
}

// planner is the role that reads a repository, and proposes tasks.
type planner struct {
	job       *proto.Job
	goal      PlanGoal
	workspace tools.Workspace
	sandbox   sandboxFacts
	read      map[string]bool // in any conversation so far
}

// handedIn is a proposal, and what its model had read by then. So the same one is judged anew after more reading.
type handedIn struct {
	Arguments string
	Read      []string
}

// planFinding is the word on one proposal.
type planFinding struct {
	proposal *proto.PlanProposal // nil if it could not be read
	faults   []string
	unread   []string
}

func planFindingOn(s loop.State) planFinding {
	found, _ := s.Verdict.Detail.(planFinding)
	return found
}

var proposePlan = model.Tool{
	Name:        "propose_plan",
	Description: "Hand in the plan. questions are for what only a person can decide.",
	Parameters: json.RawMessage(`{"type": "object", "required": ["tasks"], "properties": {` +
		`"tasks": {"type": "array", "items": {"type": "object", "required": ["id", "title"], "properties": {` +
		`"id": {"type": "string"}, "title": {"type": "string"}, "prompt": {"type": "string"}, "files": {"type": "array", "items": {"type": "string"}}, ` +
		`"check": {"type": "string"}, "command": {"type": "string"}, "skill": {"type": "string"}, "depends_on": {"type": "array", "items": {"type": "string"}}, ` +
		`"requirements": {"type": "array", "items": {"type": "string"}}, "kind": {"type": "string", "enum": ["refactor", "approval", "reproduction"]}}}}, ` +
		`"questions": {"type": "array", "items": {"type": "string"}}, ` +
		`"plan_type": {"type": "string", "enum": ["code", "design", "hybrid"]}, "device": {"type": "string"}}}`),
}

func (p planner) role() loop.Role {
	// With no sandbox, a command of the model's would run on the host.
	reading := slices.DeleteFunc(p.workspace.Tools(), func(tool loop.Tool) bool {
		return tool.Writes || tool.Spec.Name == "run_command" && !p.sandbox.Isolated
	})
	propose := loop.Tool{Spec: proposePlan, Run: func(_ context.Context, use loop.Use) (string, error) {
		use.Round.Proposal = p.handIn(use.Arguments)
		return "The plan will now be checked.", nil
	}}
	return loop.Role{
		Task:         p.goal.Task,
		Tools:        append(reading, propose),
		Judge:        p.judge,
		ReadProposal: p.writtenPlan,
		System:       func(loop.Format) string { return render("plan_system.txt", nil) },
		Opening:      p.openingPrompt,
		FollowUp:     p.followUpPrompt,
		ReadCalls:    func(string, string) []model.Call { return nil },
		BreaksOff:    func(string) bool { return false },
		LikelyFiles:  func() []string { return nil },
	}
}

var jsonBlock = lazyregexp.New("(?ms)^```(?:json)?[ \t\r]*\n(\\s*\\{.*\\})\\s*^```|\\A\\s*(\\{.*\\})\\s*\\z")

// writtenPlan reads the proposal in the closing words of a model that has no such tool, or returns "".
func (p planner) writtenPlan(reply string) string {
	match := jsonBlock.FindStringSubmatch(reply)
	if match == nil {
		return ""
	}
	return p.handIn(match[1] + match[2])
}

func (p planner) handIn(arguments string) string {
	p.noteRead()
	proposed, _ := proposal.Read(arguments) // the judge finds its faults
	for _, t := range proposed.Tasks {
		for _, name := range t.Files {
			if tracked := p.workspace.TrackedPath(name); tracked != "" && p.workspace.WasPrinted(tracked) {
				p.read[tracked] = true
			}
		}
	}
	encoded, _ := json.Marshal(handedIn{Arguments: arguments, Read: slices.Sorted(maps.Keys(p.read))}) // strings always encode
	return string(encoded)
}

func (p planner) noteRead() {
	for _, name := range p.workspace.Shown.Files() {
		p.read[name] = true
	}
}

func (p planner) judge(_ context.Context, s loop.State) (loop.Verdict, error) {
	found := planFinding{faults: []string{"No plan has been proposed"}}
	if s.Proposal != "" {
		var handed handedIn
		if err := json.Unmarshal([]byte(s.Proposal), &handed); err != nil {
			return loop.Verdict{}, fmt.Errorf("read the proposal: %w", err)
		}
		found = p.examine(handed)
	}
	why := strings.Join(found.faults, ". ")
	verdict := loop.Verdict{IsYesOrNo: true, Summary: text.FitLine(why, 200), Fingerprint: why, Detail: found}
	switch {
	case len(found.faults) == 0:
		verdict.Passed, verdict.Score = true, 1
	case found.proposal != nil: // one that cannot be read does not take its place
		verdict.Score = keptScore
	}
	return verdict, nil
}

func (p planner) examine(handed handedIn) planFinding {
	proposed, faults := proposal.Read(handed.Arguments)
	if len(faults) > 0 {
		return planFinding{faults: faults}
	}
	repo := p.goal.Repository
	repo.Files = p.goal.Task.AllFiles()
	repo.HasRead = func(name string) bool { return slices.Contains(handed.Read, name) }
	faults, unread := proposal.Judge(proposed, *cmp.Or(p.job.PlanRules, &proto.PlanRules{}), repo)
	proposed.Faults = faults
	for _, name := range handed.Read {
		proposed.Read = append(proposed.Read, proto.ReadFile{Path: name})
	}
	return planFinding{proposal: &proposed, faults: faults, unread: unread}
}

// correction says why no plan was accepted.
func (p planner) correction(result loop.Result) *proto.CourseCorrection {
	fault := proto.FieldError{Field: "prompt", Error: "no plan was accepted", Fix: "state the goal more exactly, or plan a smaller part of it"}
	faults := planFindingOn(lastRefused(result.Rounds)).faults
	advice := nothingAccepted(result, "plan", text.FitLine(strings.Join(faults, ". "), 1000), fault)
	advice.Evidence = evidence(result, dod.Verdict{})
	return advice
}
