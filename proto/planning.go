package proto

// PlanRules are what a job of [RolePlan] holds its model's proposal to, besides its form.
type PlanRules struct {
	MustRead   bool     `json:"must_read,omitempty" jsonschema:"A task may name an existing file only if the model has read it."`
	KnownTasks []string `json:"known_tasks,omitempty" jsonschema:"The ids of tasks that exist already, and that a proposed one may depend on."`
}

// PlanProposal is what the model of a [RolePlan] job last handed in. Nothing in it has been run.
type PlanProposal struct {
	Tasks     []ProposedTask `json:"tasks"`
	Questions []string       `json:"questions,omitempty" jsonschema:"What only a person can decide."`
	Type      PlanType       `json:"plan_type,omitempty"`
	Device    string         `json:"device,omitempty" jsonschema:"What a user interface is for, such as desktop."`

	Head   string     `json:"head,omitempty" jsonschema:"The commit that the model saw."`
	Read   []ReadFile `json:"read,omitempty" jsonschema:"The files that the model was shown or opened, in whole or in part."`
	Faults []string   `json:"faults,omitempty" jsonschema:"Why the proposal was refused, if it was."`
}

// ProposedTask is one piece of work in a [PlanProposal]. Paths are relative to the job's cwd.
type ProposedTask struct {
	ID           string   `json:"id"`
	Title        string   `json:"title"`
	Kind         TaskKind `json:"kind,omitempty"`
	Prompt       string   `json:"prompt,omitempty"`
	Files        []string `json:"files,omitempty" jsonschema:"What the task may write."`
	Check        string   `json:"check,omitempty" jsonschema:"A command that passes once the task is done."`
	Command      string   `json:"command,omitempty" jsonschema:"A command that is the whole task."`
	Skill        string   `json:"skill,omitempty"`
	DependsOn    []string `json:"depends_on,omitempty"`
	Requirements []string `json:"requirements,omitempty"`
}

// ReadFile is a file as a model saw it.
type ReadFile struct {
	Path string `json:"path"`
	Blob string `json:"blob" jsonschema:"Its git object."`
}

// PlanType says whether a plan makes a user interface.
type PlanType string

// The types of plan.
const (
	PlanCode   PlanType = "code"
	PlanDesign PlanType = "design"
	PlanHybrid PlanType = "hybrid"
)

// TaskKind marks a proposed task that is not new behaviour.
type TaskKind string

// The kinds of task.
const (
	KindRefactor     TaskKind = "refactor"     // it keeps the behaviour, so no test can fail first
	KindApproval     TaskKind = "approval"     // a person looks at what the tasks before it made
	KindReproduction TaskKind = "reproduction" // its check fails for as long as a bug is there
)
