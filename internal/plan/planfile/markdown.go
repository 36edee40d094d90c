package planfile

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const (
	anywhere = "."
	// fixRounds are the rounds of each context, where a step gets several contexts.
	fixRounds = 2
)

// compiler turns a Markdown plan into the graph.
type compiler struct {
	plan   *plan.Plan
	source *markdown.Plan
	gates
	writeTests bool
}

func compile(path string, source *markdown.Plan, o Options) *plan.Plan {
	c := compiler{source: source, writeTests: o.WriteTests}
	c.plan = &plan.Plan{Path: path, Format: source.Format, Title: source.Title, Findings: source.Findings, LeftOut: source.LeftOut, StopOnFailure: true, MaxConcurrency: 1}
	c.gates = gates{given: readGate(c.plan, o.Gate), regression: o.Regression, suggested: o.TestCommand}
	switch source.Format {
	case plan.Phases:
		c.addPhases()
	case plan.TasksMD, plan.Kiro, plan.SpecKit, plan.OpenSpec, plan.TaskHeadings:
		c.addTasks()
	case plan.TDDAB:
		c.addBlocks()
	}
	c.addNotes()
	if source.ByModel {
		c.markModelWritten()
	}
	return c.plan
}

// keepDigests gives a phase or a block that has odd spaces the digest that the first release gave it, so that it
// stays passed. The other formats have ticks for that.
func keepDigests(p *plan.Plan, data []byte, o Options) {
	if p.Format != plan.Phases && p.Format != plan.TDDAB {
		return
	}
	source, err := markdown.ReadAsWritten(data, p.Folder())
	if err != nil {
		return
	}
	written := map[string]string{}
	for _, t := range compile(p.Path, source, o).Tasks {
		written[text.PlainSpaces(t.Source)] = t.Source
	}
	for _, t := range p.Tasks {
		t.Source = cmp.Or(written[text.PlainSpaces(t.Source)], t.Source)
	}
}

// markModelWritten says of every task, and of its own check, that a model wrote it.
func (c compiler) markModelWritten() {
	for _, t := range c.plan.Tasks {
		t.Origin = proto.OriginModel
		if done := t.Job.DefinitionOfDone; done != nil && done != c.given && done != c.regression {
			done.Origin = proto.OriginModel
		}
	}
}

func (c compiler) note(found plan.Finding) { c.plan.Findings = append(c.plan.Findings, found) }

// add appends a task that lands its work, and follows the one before it. Its
// Source leaves out the gate and the rest of the file, so that changing those
// repeats no step that has landed.
func (c compiler) add(id, title string, line int, text string) *plan.Task {
	t := &plan.Task{ID: id, Title: title, Line: line, Runner: plan.CodeRunner, Source: title + "\n" + text, Job: proto.Job{
		Allowlist: []string{anywhere}, Baseline: proto.BaselineAny, ApplyToSource: true, AllowNoBlindTests: true,
	}}
	if n := len(c.plan.Tasks); n > 0 {
		t.DependsOn = []string{c.plan.Tasks[n-1].ID}
	}
	c.plan.Tasks = append(c.plan.Tasks, t)
	return t
}

// maxContext bounds the opening text of a plan, which every step is shown.
const maxContext = 16 << 10

// prompt sets one step's text in its plan.
func (c compiler) prompt(heading, body string) string {
	context := text.Clip(cmp.Or(c.source.Context, c.source.Title), maxContext)
	return paragraphs(heading, body, section("About the whole plan, whose other steps are not yours", context), thisStepOnly)
}

const thisStepOnly = "Do this step only. Do not commit or push: the change is committed for you once it passes."

func section(name, text string) string {
	if text == "" {
		return ""
	}
	return name + ":\n" + text
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// checkOf returns nil for a check with no command.
func checkOf(verify markdown.Check) *proto.Check {
	check := &proto.Check{Command: verify.Command}
	if check.Command == "" {
		return nil
	}
	for _, text := range verify.Prints {
		check.Assertion = append(check.Assertion, "contains:"+text)
	}
	if verify.Inverted {
		check.TestResults = proto.TestResultsOff
	}
	return check
}

func (c compiler) addNotes() {
	var open []string
	for _, t := range c.plan.Tasks {
		_, checksOnly := t.Recipe.(*recipe.Reproduce)
		if !t.Done && !checksOnly && slices.Contains(t.Job.Allowlist, anywhere) {
			open = append(open, t.ID)
		}
	}
	if !c.writeTests {
		c.plan.Notes = []string{"This format has no blind tests: a step passes on checks that its model can see, unless --write-tests has some written."}
	}
	switch {
	case len(open) == 0:
	case len(open) == len(c.plan.Tasks):
		c.plan.Notes = append(c.plan.Notes, "No step has a file list, so each may write anywhere but the plan.")
	default:
		c.plan.Notes = append(c.plan.Notes, "A step with no file list may write anywhere but the plan: "+strings.Join(open, ", ")+".")
	}
}

func (c compiler) addPhases() {
	var bare []*plan.Task
	for _, phase := range c.source.Phases {
		t := c.add(phase.ID, phase.Title, phase.Line, phase.Body)
		t.Job.Prompt = c.prompt("Phase "+phase.ID+": "+phase.Title, phase.Body)
		t.Job.DefinitionOfDone = checkOf(phase.Verify)
		t.Job.MaxRounds = 1
		gate := c.gateFor(phase.Verify)
		c.holdPlanTo(gate)
		t.Recipe = &recipe.Phase{UseDefaultGate: gate == nil}
		if c.writeTests && t.Job.DefinitionOfDone == nil && gate != nil {
			t.Job = recipe.BesideGate(t.Job, *gate)
		} else {
			t.Job = recipe.WithGate(t.Job, gate)
		}
		if t.Job.DefinitionOfDone == nil && !c.writeTests {
			bare = append(bare, t)
		}
	}
	if len(bare) > 0 {
		c.note(bare[0].Warnf("if the project lacks it, "+c.askGate(),
			"only `%s` checks the phases with no Verify command: %d, of which this is the first", recipe.DefaultGate, len(bare)))
	}
}

func (c compiler) addBlocks() {
	folder := filepath.Dir(c.plan.Path)
	c.plan.Goal = c.source.Context
	for _, part := range c.source.Parts {
		c.plan.Files = append(c.plan.Files, filepath.Join(folder, part))
	}
	var suite []string
	var last *recipe.Block
	refused := false
	for _, b := range c.source.Blocks {
		text := paragraphs(b.Intro, section("Tests", bullets(b.Tests)), section("Actions", bullets(b.Actions)), b.Guidance,
			section("Success criteria", bullets(slices.Concat(b.Commands, b.Criteria))))
		t := c.add(b.ID, b.Title, b.Line, text)
		t.Job.Prompt = c.prompt("Block "+b.ID+": "+b.Title, text)
		t.Job.MaxRounds = fixRounds
		t.Job.CommitMessage = "feat: " + b.Title
		if len(b.Tests) == 0 {
			t.Job.CommitMessage = "chore: " + b.Title
		}
		last = &recipe.Block{Tests: b.Tests, Criteria: b.Criteria}
		suite = append(suite, b.Commands...)
		t.Job.DefinitionOfDone = c.blockCheck(b, suite)
		if t.Job.DefinitionOfDone != nil {
			t.Recipe = last
			continue
		}
		t.Recipe = new(recipe.Unchecked)
		if !refused {
			c.note(t.Errorf(c.askGate(), "the plan has no runnable check for this block: no success criterion so far is a command"))
			refused = true
		}
	}
	if last == nil {
		return
	}
	last.Sweep = &recipe.Sweep{Requirements: c.requirements()}
	if gate := c.gateFor(markdown.Check{Command: shell.All(c.source.Blocks[len(c.source.Blocks)-1].Commands...)}); gate != nil {
		suite = append(suite, gate.Command)
	}
	whole := shell.All(suite...)
	if own := c.plan.Tasks[len(c.plan.Tasks)-1].Job.DefinitionOfDone; own != nil && own.Command != whole {
		last.Sweep.Command = whole
	}
}

// blockCheck is a block's commands and its gate. With neither, it is the suite of the blocks so far, or nil.
func (c compiler) blockCheck(b markdown.Block, suite []string) *proto.Check {
	own := markdown.Check{Command: shell.All(b.Commands...)}
	gate := c.gateFor(own)
	switch {
	case gate == nil && own.Command == "":
		return checkOf(markdown.Check{Command: shell.All(suite...)})
	case gate == nil:
		return checkOf(own)
	}
	c.holdPlanTo(gate)
	check := *gate
	// The gate comes last, so that a linter in it does not hide how the tests fail.
	check.Command = shell.All(append(slices.Clip(b.Commands), gate.Command)...)
	return &check
}

// requirements returns the text of the requirements.md beside the plan, or "".
func (c compiler) requirements() string {
	requirements, err := recipe.ReadRequirements(filepath.Dir(c.plan.Path))
	if err != nil {
		c.note(plan.Errorf(1, "mend it, or move it out of the plan's folder", "requirements.md cannot be read: %v", err))
	}
	return requirements
}

func bullets(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "- " + strings.Join(items, "\n- ")
}
