package plan

import (
	"context"

	"github.com/coderunner/code-runner/proto"
)

// Recipe carries out a task that takes more than one job or command. It is a
// pointer to a struct that survives encoding/json, since YAML holds it as
// "recipe: NAME" and "with: FIELDS".
type Recipe interface {
	Name() string
	// Explain says what Run would do, a line for each step, for a dry run.
	Explain(*Task) []string
	// Validate returns what is wrong with the task. [Task.Refusals] helps with that.
	Validate(*Task, Host) []Finding
	// Run returns an error only if one of the steps did.
	Run(context.Context, *Task, Steps) (Outcome, error)
}

// Gate is a recipe that is there to judge the tasks before it, not to do work of its own.
type Gate interface {
	Recipe
	IsGate()
}

// Recipes makes an empty recipe of each name.
type Recipes map[string]func() Recipe

// Steps is what a recipe can do. Each step has a name of letters, digits and '-'
// that is its own within the task.
//
// After Ctrl-C or a kill, the recipe runs again from its start, and each Job and
// Check that had ended returns what it did then. So a recipe must choose its steps
// from their results alone. Once a task has failed or been edited, its steps are
// forgotten; a recipe that lands only in its last job therefore lands nothing twice.
//
// An error means that the run is stopping, and the task has no outcome yet.
type Steps interface {
	// Job runs a job, here or on the fleet. It fills in the ids, and the task's title,
	// folder and variables. The patches of earlier tasks go before job.BasePatches.
	// The result's PatchArtifact is a file on this host that lasts as long as the
	// run directory, so later steps can name it in BasePatches or Patch.
	Job(ctx context.Context, name string, job proto.Job) (*proto.Result, error)
	// Check runs a command in the sandbox, on the task's base plus patches. A check
	// that cannot start is a failed run whose output says why.
	Check(ctx context.Context, name string, check proto.Check, patches ...string) (proto.CheckRun, error)
	// Host runs a command as a Local task would. It is never replayed.
	Host(ctx context.Context, name string, check proto.Check) (proto.CheckRun, error)
	// Facts returns the Facts of another task's recorded outcome, or nil.
	Facts(taskID string) map[string]string
	// Dir is the folder on this host that the task works in.
	Dir() string
}

// Outcome is how a task ended. Spend, commits and warnings are gathered from its steps.
type Outcome struct {
	Passed  bool
	Blocked bool   // it could not be tried
	Why     string // one sentence, unless it passed
	Output  string // the output that shows why

	// ModelJudged lists the verdicts that rest on a model's word.
	ModelJudged []string
	// Criteria has the verdict on each entry of a checklist.
	Criteria []Criterion
	// Answer is what a task that only looks has found. The tasks after it are told.
	Answer string
	// Facts are kept with the evidence, for people and for later tasks.
	Facts map[string]string
	// Notes are said in the summary.
	Notes []string
}

// Criterion is the verdict on one entry of a checklist.
type Criterion struct {
	ID      string `json:"id"`
	Text    string `json:"text"`
	Passed  bool   `json:"passed"`
	RestsOn Ground `json:"rests_on"`
	// Evidence is the command, or the model's reason.
	Evidence string `json:"evidence,omitempty"`
}

// Ground is what a verdict rests on.
type Ground string

// The grounds.
const (
	OnCommand Ground = "command"
	OnModel   Ground = "model"
	OnPerson  Ground = "person" // a box that someone ticked
)
