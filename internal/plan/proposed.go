package plan

import (
	"cmp"
	"slices"

	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/proto"
)

// SkillUse says how a drafted task stands to the skills that exist.
type SkillUse string

// The uses.
const (
	CallsSkill   SkillUse = "call"   // a skill does all of it
	ExtendsSkill SkillUse = "extend" // it writes files, and follows a skill
	Creates      SkillUse = "create" // no skill covers it
)

// Ordered returns proposed tasks with each after those that it depends on, and their graph.
func Ordered(proposed []proto.ProposedTask) (ordered []proto.ProposedTask, g *Graph) {
	p := new(Plan)
	source := map[*Task]proto.ProposedTask{}
	for _, each := range proposed {
		t := &Task{ID: each.ID, DependsOn: each.DependsOn}
		p.Tasks = append(p.Tasks, t)
		source[t] = each
	}
	g = p.Graph()
	for _, t := range g.Order {
		ordered = append(ordered, source[t])
	}
	return ordered, g
}

// Proposed makes a task of what a model has proposed, and chooses its runner. settings
// holds the fields of its job that are not the model's to choose, such as where it works.
func Proposed(p proto.ProposedTask, settings proto.Job) *Task {
	t := &Task{
		ID: p.ID, Title: p.Title, DependsOn: slices.Clone(p.DependsOn), Requirements: p.Requirements,
		Origin: proto.OriginModel, SkillUse: Creates, Runner: Local,
		Job: proto.Job{Cwd: settings.Cwd, Repo: settings.Repo, Branch: settings.Branch, Env: settings.Env},
	}
	switch {
	case p.Kind == proto.KindApproval:
		t.AskApproval, t.SkillUse = true, ""
		t.Job.Prompt = p.Prompt
	case p.Command != "":
		t.Command = p.Command
	case p.Skill != "" && len(p.Files) == 0:
		t.Runner, t.Skill, t.SkillUse = Skill, p.Skill, CallsSkill
		t.Job.Prompt = p.Prompt
	case len(p.Files) > 0 || p.Check == "":
		t.Job = settings
		t.editAs(p)
	}
	if p.Check != "" {
		t.Job.DefinitionOfDone = &proto.Check{Command: p.Check, Origin: proto.OriginModel}
	}
	return t
}

// editAs makes t a task in which a model writes files. What no new test could fail for
// is not proved, unless the proposal has a check, and its result says so.
func (t *Task) editAs(p proto.ProposedTask) {
	t.Runner = CodeRunner
	t.Job.Prompt, t.Job.Allowlist = cmp.Or(p.Prompt, p.Title), p.Files
	if p.Skill != "" {
		t.Skills, t.SkillUse = []string{p.Skill}, ExtendsSkill
	}
	isCode := MayHoldCode(p.Files)
	t.WriteTests = isCode
	t.Job.AllowNoBlindTests = !isCode
	keepsBehaviour := p.Kind == proto.KindRefactor && len(p.Files) > 0
	if isCode && !keepsBehaviour {
		return
	}
	if isCode { // the tests are what shows that the behaviour is kept
		t.Job.Allowlist = slices.DeleteFunc(slices.Clone(p.Files), testfile.Surely)
	}
	t.Job.Baseline = proto.BaselineAny
	switch {
	case p.Check != "":
		t.Job.NotProved = keepsBehaviour
	case !slices.ContainsFunc(p.Files, func(name string) bool { return !IsDocument(name) }):
		t.Runner = Scillm
		t.Job.Edits, t.Job.NotProved = proto.EditsRequired, true
	default:
		t.Job.DefinitionOfDone, t.Job.NotProved = &proto.Check{Command: "true"}, true
	}
}
