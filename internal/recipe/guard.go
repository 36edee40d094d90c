package recipe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// factLocked lists the test files that a red task wrote, one on each line.
const factLocked = "locked"

// Guard is what binds a task of a list beside its own check, which it may lack: the
// gate, and the tests that earlier tasks wrote before their code.
type Guard struct {
	Gate *proto.Check `json:"gate,omitempty"`
	// GreenAt names the later task by whose end the gate must pass again. Until
	// then, a task must only break nothing that passed.
	GreenAt string `json:"green_at,omitempty"`
	// Awaited names the red tasks whose tests have yet to be seen green. Their files are locked.
	Awaited []string `json:"awaited,omitempty"`
	// Kept names the red tasks before those. Their tests may be edited, but must not go.
	Kept []string `json:"kept,omitempty"`

	// Only [Guard.now] fills these in.
	locked, kept, scripts []string
}

func (g *Guard) guard() *Guard { return g }

func (g *Guard) add(command string) {
	g.Gate = new(followedBy(*cmp.Or(g.Gate, &proto.Check{}), command))
}

// now returns the guard with the files that its red tasks have written.
func (g *Guard) now(ctx context.Context, steps plan.Steps) *Guard {
	now := *g
	written := func(tasks []string) (files []string, known bool) {
		known = true
		for _, id := range tasks {
			list, recorded := steps.Facts(id)[factLocked]
			files = append(files, strings.FieldsFunc(list, func(r rune) bool { return r == '\n' })...)
			known = known && recorded
		}
		return text.Unique(files), known
	}
	now.kept, _ = written(slices.Concat(g.Kept, g.Awaited))
	locked, known := written(g.Awaited)
	if !known { // someone ticked a red task, so any test may be one of its
		locked = text.Unique(append(locked, trackedTests(ctx, steps.Dir())...))
	}
	now.locked = locked
	if g.Gate != nil && len(g.Awaited) > 0 {
		now.scripts = scriptsOf(g.Gate.Command, steps.Dir())
	}
	return &now
}

// trackedTests lists a folder's test files, as far as an allowlist has room for them.
func trackedTests(ctx context.Context, dir string) []string {
	const most = 1500
	listed, _ := git.Repo{Dir: dir}.Feed(ctx, nil, "ls-files", "-z") // a job will say why it cannot be read
	tests := slices.DeleteFunc(git.SplitZ(listed), func(name string) bool { return !isTest(name) })
	return tests[:min(len(tests), most)]
}

// bind returns a job that is held to all that the guard asks.
func (g *Guard) bind(job proto.Job) proto.Job {
	if scripts := unasked(g.scripts, job); len(scripts) > 0 {
		job = Without(job, scripts)
		job.Prompt += "\n\nThe gate runs these, so they are locked: " + text.List(scripts)
	}
	if len(g.locked) > 0 {
		job = Without(job, g.locked)
		job.Prompt += "\n\nThese tests were written first, and are locked: " + text.List(g.locked)
	}
	if g.Gate != nil && len(g.Awaited)+len(g.Kept) > 0 {
		job.RegressionCheck = g.suite(job)
	}
	if g.mayBeRed() {
		return g.breakingNothing(job)
	}
	job = WithGate(job, g.Gate)
	if len(g.kept) > 0 && job.DefinitionOfDone != nil {
		check := *job.DefinitionOfDone
		check.Command = shell.All(g.presence().Command, check.Command)
		job.DefinitionOfDone = &check
	}
	return job
}

func (g *Guard) mayBeRed() bool { return g.GreenAt != "" && g.Gate != nil }

// breakingNothing returns a job that may leave the red tests red. Only a check that
// runs them can excuse them, so the job's own is judged apart.
func (g *Guard) breakingNothing(job proto.Job) proto.Job {
	watch := watching(g.suite(job).Check)
	if own := job.DefinitionOfDone; own != nil {
		job = judgedApart(job, *own, "verify", "The task's own check")
		if canRunBeside(*own) {
			watch.Command = shell.All(shell.Quietly(own.Command, "The task's own check fails:"), watch.Command)
		}
	}
	job.DefinitionOfDone = watch
	job.Prompt += "\n\nTests that were written first may go on failing until task " + g.GreenAt + ". Break nothing that passes."
	return job
}

// suite is the check that the job must not make worse: its own, if it names one, or else the gate.
func (g *Guard) suite(job proto.Job) *proto.RegressionCheck {
	if own := job.RegressionCheck; own != nil && !own.Off {
		return own
	}
	return &proto.RegressionCheck{Check: *g.Gate}
}

// watching returns a check that runs every test of a suite, and passes however they end.
// It leaves the verdict to the regression check, which excuses a test that is red here
// and did not pass before: a new one, or one whose file has only now come to load.
func watching(suite proto.Check) *proto.Check {
	suite.Command = shell.KeepGoing(shell.Subshell(suite.Command)) + "; exit 2"
	suite.Assertion = []string{"exit_code == 2"} // 0 would ask that the tests pass, and 1 that one ran
	return &suite
}

// presence is the check that the red tasks' test files are still there.
func (g *Guard) presence() proto.Check {
	var names []string
	for _, name := range g.kept {
		names = append(names, shell.Quote(name))
	}
	return proto.Check{Command: "for f in " + strings.Join(names, " ") + `; do [ -e "$f" ] || { echo "a test that was written first is gone: $f"; exit 1; }; done`}
}

// verdicts lists what a task that only checks must see pass: its own check, and the
// gate if it has none, or if red tests are due to be green.
func (g *Guard) verdicts(job proto.Job) (checks []proto.Check) {
	own := job.DefinitionOfDone
	if own != nil {
		checks = append(checks, *own)
	}
	if g.GreenAt != "" {
		return checks
	}
	if g.Gate != nil && (own == nil || len(g.Awaited) > 0) {
		checks = append(checks, *g.Gate)
	}
	if len(g.Awaited) > 0 && len(g.kept) > 0 {
		checks = append(checks, g.presence())
	}
	return checks
}

// explain says what binds a job, for a dry run.
func (g *Guard) explain(job proto.Job) (steps []string) {
	if g.mayBeRed() {
		steps = append(explainChecks(job), "break nothing that passes, while it may be red until task "+g.GreenAt+": "+g.Gate.Command)
	} else {
		steps = explainChecks(g.bind(job))
	}
	if len(g.Awaited) > 0 {
		steps = append(steps, "locked: the tests of "+text.List(g.Awaited))
	}
	return steps
}
