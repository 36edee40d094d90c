package draft

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const heading = `# A model proposed these tasks: read them before you run the plan. Where a task has
# "origin: model", what it would run on the host waits for "code-runner plan answer".
`

// mockUpSkill is the one that must be told the device.
const mockUpSkill = "mockup-lab"

// builder gives a proposal the structure of a YAML plan.
type builder struct {
	Request
	around  Context
	persona string

	suitePasses *bool // nil until it has been tried
}

// governance is what a plan's model knew.
type governance struct {
	Head      string           `json:"head"`
	Files     []proto.ReadFile `json:"files"`
	Questions []string         `json:"questions"`
}

func (b *builder) write(ctx context.Context, proposal proto.PlanProposal) ([]byte, []string, error) {
	p := &plan.Plan{Title: b.Task.Title, Goal: b.Task.Prompt, Root: b.root(ctx), Tasks: b.tasks(proposal)}
	orderSharedFiles(p)
	assignLanes(p)
	p.Preamble = plan.Preamble{Metadata: b.metadata(proposal), CapabilityOverlap: asJSON(b.overlap(p))}
	if blockers := Blockers(proposal); len(blockers) > 0 {
		p.Preamble.Blockers = asJSON(blockers)
	}
	if check := b.Task.RegressionCheck; check != nil { // the repository's own needs no mention
		p.Preamble.Defaults = &plan.Defaults{RegressionCheck: check.Command}
	}
	if b.suitePasses == nil && len(proposal.Faults) == 0 {
		b.suitePasses = new(b.PassesNow(ctx, b.Suite))
	}
	if b.suitePasses != nil && *b.suitePasses { // one that is red already would bar the goal
		p.Gate = &proto.Check{Command: b.Suite}
	}
	orchestrate.AddComplianceBlock(p)
	written, err := orchestrate.Write(p)
	return append([]byte(heading), written...), proposal.Faults, err
}

// Blockers are a proposal's questions, and what it was refused for. A plan that has any cannot run until a person answers.
func Blockers(p proto.PlanProposal) (blockers []string) {
	for _, question := range p.Questions {
		blockers = append(blockers, orchestrate.AsOpen(question))
	}
	for _, fault := range p.Faults {
		refusal := "The model's last proposal was refused, and is kept here for a person to mend. " + text.Sentence(text.OneLine(fault))
		blockers = append(blockers, orchestrate.AsOpen(refusal))
	}
	return blockers
}

// root is relative if the plan is in the repository, so that it holds in any clone.
func (b *builder) root(ctx context.Context) string {
	folder := hostpath.Real(filepath.Dir(b.File))
	top, _ := git.Repo{Dir: b.Task.Cwd}.Root(ctx) // without it, the path stays absolute
	if way, err := filepath.Rel(folder, b.Task.Cwd); err == nil && top != "" && hostpath.Within(folder, top) {
		return way
	}
	return b.Task.Cwd
}

// tasks makes the goal itself the one task of a proposal that has only questions, so that an answer is enough to go on.
func (b *builder) tasks(proposal proto.PlanProposal) (tasks []*plan.Task) {
	proposed := proposal.Tasks
	if len(proposed) == 0 {
		proposed = []proto.ProposedTask{{ID: "1", Title: b.Task.Title, Prompt: b.Task.Prompt}}
	}
	for _, each := range proposed {
		t := plan.Proposed(each, proto.Job{})
		if t.Skill == mockUpSkill && proposal.Device != "" {
			t.SkillArgs = []string{"--device", proposal.Device}
		}
		tasks = append(tasks, t)
	}
	return tasks
}

// orderSharedFiles has a task follow each earlier one that may write a file of its own.
func orderSharedFiles(p *plan.Plan) {
	order := p.Graph().Order
	for i, later := range order {
		for _, earlier := range slices.Backward(order[:i]) {
			if !later.Runner.OnHost() && !earlier.Runner.OnHost() && ShareFiles(later.Job.Allowlist, earlier.Job.Allowlist) && !p.Graph().Follows(later, earlier) {
				later.DependsOn = append(later.DependsOn, earlier.ID)
			}
		}
	}
}

// ShareFiles reports whether two tasks may write one file. One that names none may write any.
func ShareFiles(a, b []string) bool {
	covers := func(patterns, entries []string) bool {
		list, err := allowlist.New("", patterns)
		return err != nil || slices.ContainsFunc(entries, func(entry string) bool { return slices.Contains(patterns, entry) || list.Allows(path.Clean(entry)) })
	}
	return len(a) == 0 || len(b) == 0 || covers(a, b) || covers(b, a)
}

// assignLanes gives each task a lane of its own, in the first wave after those of its dependencies.
func assignLanes(p *plan.Plan) {
	for wave, tasks := range p.Waves() {
		for i, t := range tasks {
			t.Lane = strconv.Itoa(wave)
			if len(tasks) > 1 {
				t.Lane += "." + strconv.Itoa(i+1)
			}
			p.Lanes = append(p.Lanes, plan.Lane{ID: t.Lane, Label: fmt.Sprintf("Wave %d: %s", wave, text.FitLine(t.Title, 60))})
		}
	}
}

func (b *builder) metadata(proposal proto.PlanProposal) map[string]json.RawMessage {
	return map[string]json.RawMessage{
		"created": asJSON(time.Now().Format(time.DateOnly)), "primary_persona": asJSON(b.persona),
		"plan_type": asJSON(proposal.Type), "device": asJSON(proposal.Device),
		plan.GovernanceKey: asJSON(governance{Head: proposal.Head, Files: append([]proto.ReadFile{}, proposal.Read...), Questions: append([]string{}, proposal.Questions...)}),
	}
}

// overlap says what was found to exist already. Now that the tasks name their files, those count too.
func (b *builder) overlap(p *plan.Plan) []string {
	var files, used, names []string
	for _, t := range p.Tasks {
		files = append(files, t.Job.Allowlist...)
		if t.SkillUse == plan.CallsSkill || t.SkillUse == plan.ExtendsSkill {
			used = append(used, fmt.Sprintf("Task %s will %s the skill %s", t.ID, t.SkillUse, append(t.Skills, t.Skill)[0]))
		}
	}
	lines := b.around.Memory.About(p.Goal, files)
	if len(lines) == 0 {
		lines = []string{fmt.Sprintf("No earlier result bears on the goal, of %d in this repository", b.around.Memory.Len())}
	}
	for _, s := range b.around.Skills.Skills {
		names = append(names, s.Name)
	}
	if len(names) == 0 {
		return append(lines, "No skill was found")
	}
	return slices.Concat(lines, []string{"Skills that were considered: " + text.List(names)}, used)
}

func asJSON(value any) json.RawMessage {
	data, _ := json.Marshal(value) // it holds only text
	return data
}
