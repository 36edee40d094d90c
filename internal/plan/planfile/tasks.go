package planfile

import (
	"path"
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
	guards := c.guards()
	var bug *recipe.Bug
	for i, box := range c.source.Tasks {
		t := c.add(box.ID, box.Title, box.Line, box.Body)
		t.Done, t.HasBox, t.Optional = box.Done, len(box.Boxes) > 0, box.Optional
		t.Skills, t.Requirements = box.Skills, box.Cites
		t.Job.CommitMessage = box.Commit
		t.Job.Prompt = paragraphs("Task "+box.ID+": "+box.Title, box.Body, roles[box.Kind], around.forTask(box), thisStepOnly)
		if files := slices.DeleteFunc(slices.Clone(box.Files), c.isPlan); len(files) > 0 {
			t.Job.Allowlist = files
		}
		c.route(t, box, guards[i], bug)
		c.holdPlanTo(guards[i].Gate)
		if _, reproduces := t.Recipe.(*recipe.Reproduce); reproduces && bug == nil && !markdown.CannotFail(box.Verify.Command) {
			bug = &recipe.Bug{Task: t.ID, Check: *t.Job.DefinitionOfDone}
		}
	}
	c.linkBatches(guards)
	c.linkEndToEnd()

	open := slices.DeleteFunc(slices.Clone(c.plan.Tasks), func(t *plan.Task) bool { return t.Done })
	if len(open) > 0 && !slices.ContainsFunc(open, isChecked) {
		c.note(open[0].Errorf(c.askGate(), "the plan has no runnable check: no open task names a command that could check it"))
	}
}

func isChecked(t *plan.Task) bool {
	_, unchecked := t.Recipe.(*recipe.Unchecked)
	return !unchecked
}

// roles tell the model what a task's marker means. A red task's recipe does that itself.
var roles = map[markdown.Kind]string{
	markdown.Yellow: "This is a YELLOW task: refactor, and keep the behaviour. If the code is clean already, change nothing.",
}

// isPlan reports whether a Files entry names the plan itself, which no task may write.
func (c compiler) isPlan(entry string) bool {
	return strings.HasSuffix(filepath.ToSlash(c.plan.Path), "/"+strings.TrimPrefix(path.Clean(entry), "/"))
}

// route gives a task its check, and whatever carries it out.
func (c compiler) route(t *plan.Task, box markdown.Task, guard recipe.Guard, bug *recipe.Bug) {
	t.Job.DefinitionOfDone = checkOf(box.Verify)
	t.Once = box.Kind == markdown.Red || box.Kind == markdown.Reproduce
	if !box.Kind.ChangesFiles() || box.Kind == markdown.Yellow || box.MayChangeNothing {
		t.Job.Edits = proto.EditsOptional
	}
	if box.Kind == markdown.Red || len(guard.Awaited)+len(guard.Kept) > 0 {
		t.Job.RegressionCheck = c.suite()
	}
	own := t.Job.DefinitionOfDone
	if own != nil && t.Once {
		own.TestResults = proto.TestResultsOff // a failing test is what they look for
	}
	switch {
	case box.Kind == markdown.Checklist:
		c.routeChecklist(t, box, guard)
	case box.Kind == markdown.Goal && bug != nil && !runsOnHost(box):
		if box.Verify.Command == bug.Check.Command { // Verify only names the reproduction again
			t.Job.DefinitionOfDone = nil
		}
		t.Recipe = &recipe.Verify{Guard: guard, Bug: bug}
		t.Job.MaxRounds = fixRounds
	case own == nil && guard.Gate == nil && !c.getsCheck(box, len(guard.Awaited) > 0):
		t.Recipe = new(recipe.Unchecked)
	case box.Kind.ChangesFiles():
		c.routeWork(t, box, guard)
	case runsOnHost(box):
		t.Runner = plan.Local
		t.Job = proto.Job{DefinitionOfDone: own}
		t.Always = box.Kind == markdown.CleanUp
		t.KeepRunning = box.StartsServer()
		t.Command = box.SetupScript()
	case box.Kind == markdown.Reproduce:
		t.Recipe = new(recipe.Reproduce)
		if own == nil {
			t.Job.DefinitionOfDone = &proto.Check{Command: shell.Not(guard.Gate.Command), TestResults: proto.TestResultsOff}
		}
	default:
		t.Recipe = &recipe.Verify{Guard: guard}
		t.Job.MaxRounds = fixRounds
	}
}

// runsOnHost reports whether a task has a command of its own for the host. A gate never runs there.
func runsOnHost(box markdown.Task) bool { return box.OnHost && box.Verify.Command != "" }

func (c compiler) routeWork(t *plan.Task, box markdown.Task, guard recipe.Guard) {
	own := t.Job.DefinitionOfDone
	switch {
	case runsOnHost(box):
		t.Job.DefinitionOfDone = nil
		t.Job.Edits = proto.EditsOptional
		guard.Gate = c.gateFor(markdown.Check{})
		t.Recipe = &recipe.Hosted{Guard: guard, Verify: *own}
		if guard.Gate == nil {
			t.Recipe = new(recipe.Unchecked)
		}
	case box.Kind == markdown.Red:
		t.Recipe = &recipe.Red{Guard: guard, MayPass: c.source.Format == plan.SpecKit}
	case box.FilesButNoCommit && t.Job.Edits == "":
		t.Recipe = &recipe.Work{Guard: guard, ReviewNoChange: true}
	case own == nil, len(guard.Awaited)+len(guard.Kept) > 0, box.MayChangeNothing && len(box.Files) == 0: // the last may have an answer to hand on
		t.Recipe = &recipe.Work{Guard: guard}
	default:
		t.Job = recipe.WithGate(t.Job, guard.Gate)
	}
}

func (c compiler) routeChecklist(t *plan.Task, box markdown.Task, guard recipe.Guard) {
	checklist := &recipe.Checklist{Guard: guard, Commands: box.Criteria, Requirements: c.requirements()}
	if runsOnHost(box) {
		checklist.OnHost, t.Job.DefinitionOfDone = t.Job.DefinitionOfDone, nil
	}
	t.Recipe = checklist
	t.Job.MaxRounds = fixRounds
}

// linkBatches lets adjacent [P] tasks start together. Each batch follows all of the one before.
//
// A failure blocks what depends on it, so nothing depends on an optional task. A plan
// that has one runs a task at a time, which keeps it in its place.
func (c compiler) linkBatches(guards []recipe.Guard) {
	var before, batch []string
	for i, box := range c.source.Tasks {
		joins := i > 0 && box.Joins && len(batch) < maxParallel && c.mayRunTogether(i-1, i, guards)
		if !joins && len(batch) > 0 {
			before, batch = batch, nil
		}
		c.plan.Tasks[i].DependsOn = slices.Clone(before)
		if box.Optional {
			c.plan.MaxConcurrency = 1
		} else {
			batch = append(batch, box.ID)
		}
	}
}

// linkEndToEnd makes each clean-up depend on every VE task since the clean-up before it.
func (c compiler) linkEndToEnd() {
	var group []string
	for i, t := range c.plan.Tasks {
		switch kind := c.source.Tasks[i].Kind; {
		case kind == markdown.CleanUp:
			t.DependsOn = text.Unique(append(t.DependsOn, group...))
			group = nil
		case kind == markdown.EndToEnd && !t.Optional:
			group = append(group, t.ID)
		}
	}
}
