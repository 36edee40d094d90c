package planfile

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

// maxParallel is how many [P] tasks run together.
const maxParallel = 5

func (c compiler) addTasks() {
	c.plan.MaxConcurrency = maxParallel
	c.plan.Mark = func(t *plan.Task, done bool) error {
		i := slices.IndexFunc(c.source.Tasks, func(box markdown.Task) bool { return box.ID == t.ID })
		return markdown.Mark(c.plan.Path, c.source.Tasks[i], done)
	}
	around, findings := readBackground(c.plan.Path, c.source)
	c.plan.Findings = append(c.plan.Findings, findings...)
	var bug *recipe.Bug
	for _, box := range c.source.Tasks {
		t := c.add(box.ID, box.Title, box.Line, box.Body)
		t.Done, t.HasBox, t.Optional = box.Done, len(box.Boxes) > 0, box.Optional
		t.Job.CommitMessage = box.Commit
		t.Job.Prompt = paragraphs("Task "+box.ID+": "+box.Title, box.Body, roles[box.Kind], around.forTask(box), thisStepOnly)
		if files := slices.DeleteFunc(slices.Clone(box.Files), c.isPlan); len(files) > 0 {
			t.Job.Allowlist = files
		}
		c.route(t, box, bug)
		if _, reproduces := t.Recipe.(*recipe.Reproduce); reproduces && bug == nil && !markdown.CannotFail(box.Verify.Command) {
			bug = &recipe.Bug{Task: t.ID, Check: *t.Job.DefinitionOfDone}
		}
	}
	c.linkBatches()
	c.linkEndToEnd()

	open := slices.DeleteFunc(slices.Clone(c.plan.Tasks), func(t *plan.Task) bool { return t.Done })
	if len(open) > 0 && !slices.ContainsFunc(open, isChecked) {
		c.note(open[0].Errorf(askGate, "the plan has no runnable check: no open task names a command that could check it"))
	}
}

func isChecked(t *plan.Task) bool {
	_, unchecked := t.Recipe.(*recipe.Unchecked)
	return !unchecked
}

// roles tell the model what a task's marker means.
var roles = map[markdown.Kind]string{
	markdown.Red:    "This is a RED task: write only the test, and make it fail on its assertion. The check passes when it does.",
	markdown.Yellow: "This is a YELLOW task: refactor, and keep the behaviour. If the code is clean already, change nothing.",
}

// isPlan reports whether a Files entry names the plan itself, which no task may write.
func (c compiler) isPlan(entry string) bool {
	return strings.HasSuffix(filepath.ToSlash(c.plan.Path), "/"+strings.TrimPrefix(path.Clean(entry), "/"))
}

// route gives a task its check, and whatever carries it out.
func (c compiler) route(t *plan.Task, box markdown.Task, bug *recipe.Bug) {
	gate := checkOf(markdown.Check{}, c.gate)
	check := checkOf(box.Verify, "")
	changes := box.Kind.ChangesFiles()
	if !changes || box.Kind == markdown.Yellow || box.MayChangeNothing {
		t.Job.Edits = proto.EditsOptional
	}
	if box.Kind == markdown.Red { // its new test is meant to fail
		t.Job.RegressionCheck = &proto.RegressionCheck{Off: true}
	}
	switch {
	case box.Kind == markdown.Goal && bug != nil && !box.OnHost:
		if box.Verify.Command == bug.Check.Command { // Do only names the reproduction again
			check = nil
		}
		t.Recipe = &recipe.Verify{Bug: bug}
		t.Job.MaxRounds = fixRounds
		t.Job.DefinitionOfDone = check
		return
	case check == nil && gate != nil && (box.Kind == markdown.Red || box.Kind == markdown.Reproduce):
		check = &proto.Check{Command: shell.Not(c.gate)}
	case box.OnHost && changes && check != nil:
		t.Recipe = &recipe.Hosted{Verify: *check}
		t.Job.Edits = proto.EditsOptional
		check = gate
	}
	check = cmp.Or(check, gate)
	if check == nil {
		t.Recipe = new(recipe.Unchecked)
		return
	}
	if box.Kind == markdown.Red || box.Kind == markdown.Reproduce {
		check.TestResults = proto.TestResultsOff // a failing test is what they look for
	}
	t.Job.DefinitionOfDone = check
	switch {
	case changes:
	case box.OnHost:
		t.Runner = plan.Local
		t.Job = proto.Job{DefinitionOfDone: check}
		t.Always = box.Kind == markdown.CleanUp
		t.KeepRunning = box.StartsServer()
		if box.Setup != "" {
			t.Command = box.Setup + "\ntrue" // Verify alone decides
		}
	case box.Kind == markdown.Reproduce:
		t.Recipe = new(recipe.Reproduce)
	default:
		t.Recipe = new(recipe.Verify)
		t.Job.MaxRounds = fixRounds
	}
}

// linkBatches lets adjacent [P] tasks start together. Each batch follows all of the one before.
func (c compiler) linkBatches() {
	var before, batch []string
	for i, box := range c.source.Tasks {
		if !box.Joins || len(batch) == maxParallel {
			before, batch = batch, nil
		}
		c.plan.Tasks[i].DependsOn = slices.Clone(before)
		batch = append(batch, box.ID)
	}
}

// linkEndToEnd makes each clean-up depend on every VE task since the clean-up
// before it. While any of those is open, their server and their clean-up run
// again, even if they are ticked.
func (c compiler) linkEndToEnd() {
	var group []*plan.Task
	reopen := func() {
		if slices.ContainsFunc(group, func(t *plan.Task) bool { return !t.Done && !t.Always }) {
			for _, t := range group {
				t.Done = t.Done && !t.KeepRunning && !t.Always
			}
		}
		group = nil
	}
	for i, t := range c.plan.Tasks {
		switch c.source.Tasks[i].Kind {
		case markdown.EndToEnd:
			group = append(group, t)
		case markdown.CleanUp:
			for _, earlier := range group {
				if !slices.Contains(t.DependsOn, earlier.ID) {
					t.DependsOn = append(t.DependsOn, earlier.ID)
				}
			}
			group = append(group, t)
			reopen()
		}
	}
	reopen()
}
