package planfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

const (
	anywhere = "."
	askGate  = "name the command that runs the project's tests with --gate"
	// fixRounds are the rounds of each context, where a step gets several contexts.
	fixRounds = 2
)

// compiler turns a Markdown plan into the graph.
type compiler struct {
	*plan.Plan
	source *markdown.Plan
	gate   string
}

func compile(path string, source *markdown.Plan, gate string) *plan.Plan {
	c := compiler{&plan.Plan{Path: path, Format: plan.Format(source.Format), Title: source.Title, StopOnFailure: true, MaxConcurrency: 1}, source, gate}
	for _, problem := range source.Problems {
		if problem.Part != "" {
			problem.Message = problem.Part + ": " + problem.Message
		}
		c.Problems = append(c.Problems, plan.Problem{Task: problem.Task, Line: problem.Line, Message: problem.Message, Fix: problem.Fix, Warning: problem.Warning})
	}
	if _, err := shell.Parse(gate); gate != "" && err != nil {
		c.Problems, c.gate = append(c.Problems, plan.Problem{Line: 1, Message: fmt.Sprintf("--gate is not valid shell: %v", err), Fix: "mend the command"}), "false"
	} else if gate != "" && markdown.CannotFail(gate) {
		c.Problems = append(c.Problems, plan.Problem{Line: 1, Message: "--gate cannot fail: it exits 0 whatever the code does", Fix: askGate, Warning: true})
	}
	switch source.Format {
	case markdown.Phases:
		c.addPhases()
	case markdown.TasksMD:
		c.addTasks()
	case markdown.TDDAB:
		c.addBlocks()
	}
	c.addNotes()
	return c.Plan
}

// add appends a task that lands its work, and follows the one before it. Its
// Source leaves out the gate and the rest of the file, so that changing those
// repeats no step that has landed.
func (c compiler) add(id, title string, line int, text string) *plan.Task {
	t := &plan.Task{ID: id, Title: title, Line: line, Runner: plan.CodeRunner, Source: title + "\n" + text, Job: proto.Job{
		Allowlist: []string{anywhere}, Baseline: proto.BaselineAny, ApplyToSource: true, AllowNoBlindTests: true,
	}}
	if n := len(c.Tasks); n > 0 {
		t.DependsOn = []string{c.Tasks[n-1].ID}
	}
	c.Tasks = append(c.Tasks, t)
	return t
}

// maxContext bounds the opening text of a plan, which every step is shown.
const maxContext = 16 << 10

// prompt sets one step's text in its plan.
func (c compiler) prompt(heading, text string) string {
	context := cmp.Or(c.source.Context, c.source.Title)
	if len(context) > maxContext {
		context = strings.ToValidUTF8(context[:maxContext], "") + " ..."
	}
	return paragraphs(heading, text, section("About the whole plan, whose other steps are not yours", context),
		"Do this step only. Do not commit or push: the change is committed for you once it passes.")
}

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
func checkOf(verify markdown.Check, gate string) *proto.Check {
	check := &proto.Check{Command: shell.All(verify.Command, gate)}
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
	for _, t := range c.Tasks {
		_, checksOnly := t.Recipe.(*recipe.Reproduce)
		if !t.Done && !checksOnly && slices.Contains(t.Job.Allowlist, anywhere) {
			open = append(open, t.ID)
		}
	}
	c.Notes = []string{"This format has no blind tests: a step passes on checks that its model can see."}
	switch n := len(open); {
	case n > 0 && n == len(c.Tasks):
		c.Notes = append(c.Notes, "No step has a file list, so each may write anywhere but the plan.")
	case n > 0:
		c.Notes = append(c.Notes, "A step with no file list may write anywhere but the plan: "+strings.Join(open, ", ")+".")
	}
}

func (c compiler) addPhases() {
	var bare []*plan.Task
	for _, phase := range c.source.Phases {
		t := c.add(phase.ID, phase.Title, phase.Line, phase.Body)
		t.Job.Prompt = c.prompt("Phase "+phase.ID+": "+phase.Title, phase.Body)
		t.Job.DefinitionOfDone, t.Job.MaxRounds = checkOf(phase.Verify, c.gate), 1
		t.Recipe = &recipe.Phase{UseDefaultGate: c.gate == ""}
		if t.Job.DefinitionOfDone == nil {
			bare = append(bare, t)
		}
	}
	if len(bare) > 0 {
		c.Problems = append(c.Problems, bare[0].Warnf("if the project lacks it, "+askGate,
			"only `%s` checks the phases with no Verify command: %d, of which this is the first", recipe.DefaultGate, len(bare)))
	}
}

func (c compiler) addBlocks() {
	folder := filepath.Dir(c.Path)
	c.Goal = c.source.Context
	for _, part := range c.source.Parts {
		c.Files = append(c.Files, filepath.Join(folder, part))
	}
	var suite []string
	var last *recipe.Block
	refused := false
	for _, b := range c.source.Blocks {
		text := paragraphs(b.Intro, section("Tests", bullets(b.Tests)), section("Actions", bullets(b.Actions)), b.Guidance,
			section("Success criteria", bullets(slices.Concat(b.Commands, b.Criteria))))
		t := c.add(b.ID, b.Title, b.Line, text)
		t.Job.Prompt, t.Job.MaxRounds, t.Job.CommitMessage = c.prompt("Block "+b.ID+": "+b.Title, text), fixRounds, "feat: "+b.Title
		if len(b.Tests) == 0 {
			t.Job.CommitMessage = "chore: " + b.Title
		}
		last, suite = &recipe.Block{Tests: b.Tests, Criteria: b.Criteria}, append(suite, b.Commands...)
		// The gate comes last, so that a linter in it does not hide how the tests fail.
		if command := cmp.Or(shell.All(append(slices.Clip(b.Commands), c.gate)...), shell.All(suite...)); command != "" {
			t.Recipe, t.Job.DefinitionOfDone = last, &proto.Check{Command: command}
			continue
		}
		if t.Recipe = new(recipe.Unchecked); !refused {
			c.Problems, refused = append(c.Problems, t.Errorf(askGate, "the plan has no runnable check for this block: no success criterion so far is a command")), true
		}
	}
	if last == nil {
		return
	}
	requirements, err := recipe.ReadRequirements(folder)
	if err != nil {
		c.Problems = append(c.Problems, plan.Problem{Line: 1, Message: "requirements.md cannot be read: " + err.Error(), Fix: "mend it, or move it out of the plan's folder"})
	}
	last.Sweep = &recipe.Sweep{Requirements: requirements}
	whole := shell.All(append(suite, c.gate)...)
	if own := c.Tasks[len(c.Tasks)-1].Job.DefinitionOfDone; own != nil && own.Command != whole {
		last.Sweep.Command = whole
	}
}

func bullets(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "- " + strings.Join(items, "\n- ")
}
