// Package plan owns the task graph that every plan format is read into, and its
// validation. It reads no plan and runs nothing. Below it, orchestrate reads and
// writes YAML, markdown reads the other formats, planfile picks the reader,
// execute schedules, review grades and view draws. draft, tasklist and replan have
// a model write plans.
package plan

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// MaxBytes is the largest plan file, as UTF-8.
const MaxBytes = 8 << 20

// Format is the syntax that a plan was written in.
type Format string

// The formats.
const (
	Orchestrate  Format = "orchestrate"
	Phases       Format = "phases"
	TasksMD      Format = "tasks-md"
	TDDAB        Format = "tddab"
	Kiro         Format = "kiro"
	SpecKit      Format = "spec-kit"
	OpenSpec     Format = "openspec"
	TaskHeadings Format = "task-headings"
)

// Runner says what carries a task out.
type Runner string

// The runners. Local and Skill tasks run unsandboxed, in the plan's own process.
const (
	CodeRunner Runner = "code-runner" // a job
	Local      Runner = "local"       // a command, then the definition of done
	Scillm     Runner = "scillm"      // one model round
	Skill      Runner = "skill"       // the configured skill command, then the definition of done
)

// OnHost reports whether the runner's commands run outside the sandbox.
func (r Runner) OnHost() bool { return r == Local || r == Skill }

// Plan is a graph of tasks, and how to schedule it.
type Plan struct {
	Path   string   // absolute
	Files  []string // the other files that it was read from, absolute; hidden from jobs, like Path
	Format Format
	// DerivedFrom names the plans that a follow-up was made from. They hold its blind
	// tests too, so loading it adds them to Files.
	DerivedFrom []string

	Title, Goal string
	Preamble    Preamble
	Root        string            // the folder that tasks work in, if the plan names one
	Env         map[string]string // for every task; values may hold ${VAR:-default}

	// Gate, if set, must pass on all that the plan has made before its goal is achieved.
	Gate *proto.Check

	MaxConcurrency int  // 0 means 3
	WaveBarrier    bool // a wave starts once the earlier ones have ended
	StopOnFailure  bool // after a failure, only Always tasks start

	Blockers []Blocker // those that the file leaves open
	Waivers  []Waiver
	Lanes    []Lane
	Tasks    []*Task // in the file's order

	// Notes are said in the summary and by a dry run.
	Notes []string
	// Findings are the reader's. [Validate] adds those of the graph and the contracts.
	Findings []Finding
	// Rules, if set, makes the checks that only the plan's format has. [Validate] calls
	// it, since the tasks may have been amended after they were read.
	Rules func(*Plan) []Finding
	// LeftOut lists the boxes that are neither a task nor a part of one.
	LeftOut []Box
	// Mark ticks or unticks the boxes of a task that has any, in the file as it is
	// now. It fails, and writes nothing, if the file no longer has that very task.
	// Calls do not overlap.
	Mark func(t *Task, done bool) error
}

// Box is a checkbox that belongs to no task.
type Box struct {
	Line int    `json:"line"`
	ID   string `json:"id,omitempty"`
	Text string `json:"text"`
	Done bool   `json:"done"`
	Why  string `json:"why"` // why it is not a task
}

// BarsGoal reports whether the box stands for work that a run would never do.
func (b Box) BarsGoal() bool { return b.ID != "" && !b.Done }

// Preamble is what a YAML plan says about itself. A run only hands it on to a follow-up plan.
type Preamble struct {
	Metadata                    map[string]json.RawMessage
	CapabilityOverlap, Blockers json.RawMessage
	// Defaults are only ever written. A reader gives them to the tasks.
	Defaults *Defaults
	Line     int // of the metadata
}

// GovernanceKey is the key of the metadata that says what a plan's model knew.
const GovernanceKey = "governance"

// Defaults are the fields that every job of a plan has.
type Defaults struct {
	RegressionCheck string `json:"regression_check"`
}

// Waiver is a person's reason why one of a review's checks need not hold.
type Waiver struct {
	Task   string `json:"task,omitempty"` // empty for a finding about the whole plan
	Check  string `json:"check"`
	Reason string `json:"reason"`
	Line   int    `json:"-"`
}

// Blocker is a question that keeps a plan from running until it has an answer.
type Blocker struct {
	ID, Text string // the ids are q1, q2 and so on
	Line     int
	Answer   string
}

// Lane is a queue whose tasks run one at a time.
type Lane struct{ ID, Label string }

// Task is one node of the graph.
type Task struct {
	ID, Title string // the id must be a valid task_id
	Line      int
	Runner    Runner
	Lane      string // "" is in no lane
	DependsOn []string

	Optional bool // its outcome does not count
	Done     bool // the file says that it has passed, so it is skipped
	HasBox   bool // [Plan.Mark] can tick it, and a person can untick it
	// Once marks a check that is meant to stop holding, such as that a new test is
	// red. No later change makes it run again.
	Once bool
	// Always marks a clean-up. Once any task in DependsOn has started, it runs even
	// after a failure or Ctrl-C. A failure before it still blocks what follows it.
	Always bool
	// KeepRunning lets what the task's host commands start live until the run ends.
	// A resumed run repeats the task for the sake of descendants that have yet to pass.
	KeepRunning bool

	Preconditions []Precondition
	Command       string   // of a Local task
	Skill         string   // of a Skill task
	SkillArgs     []string // its skill_command, if any, and then its arguments
	Review        bool     // a Scillm task that edits nothing

	// Origin is set if a model wrote the task. What it would run on the host then waits for a person.
	Origin proto.Origin
	// AskApproval makes the task wait for a person, once those before it have passed.
	AskApproval bool
	// WriteTests has models write the tests that the task lacks, just before it runs.
	WriteTests bool
	// Skills are the names of those whose instructions its models are given.
	Skills []string
	// SkillUse and Requirements are for people and for a review. A run does not read them.
	SkillUse     SkillUse
	Requirements []string

	// Advice is told to the model that makes the change, and to none that judges it.
	Advice string
	// Parts are jobs that run first. The task's own job starts from their change, and judges it.
	Parts []proto.ProposedTask

	// Job is the task's contract. Its ids, title and folder are filled in when it
	// runs. A task on the host uses only DefinitionOfDone, Env, Cwd and TimeoutSeconds.
	Job proto.Job
	// Recipe, if set, runs in place of the runner, which then only labels the task.
	Recipe Recipe
	// Source is the text whose editing makes a passed task run again. If it is
	// empty, the fields above serve.
	Source string

	// Only a task that came from YAML has these.
	JobFile               *jobfile.File // Job as read, with its lines
	DependsLine, LaneLine int
}

// Repeats reports whether t is a gate or a command, which runs again after any task that it follows has.
func (t *Task) Repeats() bool {
	_, isGate := t.Recipe.(Gate)
	return !t.Once && (isGate || t.Runner.OnHost() || t.Review || t.Job.Edits == proto.EditsNone)
}

// CallsNoModel reports whether t is only commands on the host.
func (t *Task) CallsNoModel() bool { return t.Runner == Local && t.Recipe == nil }

// Precondition is checked just before its task starts.
type Precondition struct {
	Type   string // a key of PreconditionKeys
	Target string // the path, URL, variable or command
}

// The types of precondition.
const (
	PathExists       = "path_exists"
	ServiceReachable = "service_reachable"
	EnvVarSet        = "env_var_set"
	CommandSucceeds  = "command_succeeds"
)

// PreconditionKeys names, for each type, the key that holds its target in YAML.
var PreconditionKeys = map[string]string{PathExists: "path", ServiceReachable: "url", EnvVarSet: "var", CommandSucceeds: "command"}

// MoveTo keeps a relative repo_root naming the same folder from a new file.
func (p *Plan) MoveTo(path string) {
	if p.Root == "" || strings.ContainsAny(p.Root[:1], "/~$") {
		return
	}
	if root, err := filepath.Rel(hostpath.Real(filepath.Dir(path)), filepath.Join(filepath.Dir(p.Path), p.Root)); err == nil {
		p.Root = root
	}
}

// Folder is where the plan's file is.
func (p *Plan) Folder() string { return filepath.Dir(p.Path) }

// AllFiles lists Path and Files.
func (p *Plan) AllFiles() []string { return append([]string{p.Path}, p.Files...) }

// Concurrency is how many tasks may run at once.
func (p *Plan) Concurrency() int { return cmp.Or(p.MaxConcurrency, 3) }
