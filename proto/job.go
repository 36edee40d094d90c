package proto

import "encoding/json"

// Job is one code task and the contract that its change must meet. A zero value
// means "absent" and takes the default. Paths are relative to Cwd.
type Job struct {
	TaskID        string `json:"task_id" jsonschema:"The planner's name for the task."`
	JobID         string `json:"job_id,omitempty" jsonschema:"Unique for one submission. Generated when absent."`
	Title         string `json:"title,omitempty" jsonschema:"Defaults to the first line of the prompt."`
	CommitMessage string `json:"commit_message,omitempty" jsonschema:"Defaults to the title."`
	Prompt        string `json:"prompt" jsonschema:"What the model is asked to do."`
	Role          Role   `json:"model_role,omitempty" jsonschema:"What the model is to make: a change, tests, blind tests, a review or a plan."`

	Cwd          string   `json:"cwd,omitempty" jsonschema:"A checkout on the worker's host, or a folder inside one."`
	Repo         string   `json:"repo,omitempty" jsonschema:"A git URL or the path of a bare repository, in place of cwd."`
	Branch       string   `json:"branch,omitempty" jsonschema:"The branch to start from. Defaults to the source's HEAD."`
	TargetBranch string   `json:"target_branch,omitempty" jsonschema:"The branch to land on, made from branch if absent."`
	BasePatches  []string `json:"base_patches,omitempty" jsonschema:"Patches applied before the task starts: each a file's path or the patch text."`
	Patch        string   `json:"patch,omitempty" jsonschema:"A ready-made change, as a path or patch text, that is tried before any model is called."`
	NewTests     string   `json:"new_tests,omitempty" jsonschema:"Tests that come with the change, as a path or patch text. They are applied before the baseline, and the model cannot write their files."`

	Allowlist   []string  `json:"allowlist" jsonschema:"What may be written: files, folders, doublestar globs and ! exclusions."`
	NeverWrite  []string  `json:"never_write,omitempty" jsonschema:"Globs, from the repository's root, that may not be written whatever the allowlist says."`
	Edits       Edits     `json:"edits,omitempty" jsonschema:"Whether the job must, may or must not change a file."`
	ReadContext []Excerpt `json:"read_context,omitempty" jsonschema:"Files shown to the model."`
	Hidden      []string  `json:"hidden,omitempty" jsonschema:"Globs of tracked files that only blind tests can see."`
	MayBeAbsent []string  `json:"may_be_absent,omitempty" jsonschema:"Those of the hidden globs that need match no committed file, such as the job's own."`

	DefinitionOfDone  *Check           `json:"definition_of_done" jsonschema:"The check that the change must turn green."`
	Baseline          Baseline         `json:"baseline,omitempty" jsonschema:"Whether the definition of done must fail before the change."`
	RegressionCheck   *RegressionCheck `json:"regression_check,omitempty" jsonschema:"A check, usually the whole suite, that the change must not make worse. false turns the repository's off."`
	BlindTests        []BlindTest      `json:"blind_tests,omitempty" jsonschema:"Checks that the model never sees."`
	BlindGate         BlindGate        `json:"blind_gate,omitempty" jsonschema:"Whether blind tests run before or after the branch moves."`
	BlindAttempts     int              `json:"blind_attempts,omitempty" jsonschema:"Tries at the blind tests, 1 to 3."`
	AllowNoBlindTests bool             `json:"allow_no_blind_tests,omitempty" jsonschema:"Lets a job land with no blind test."`
	Strength          bool             `json:"strength,omitempty" jsonschema:"After a pass, undo each hunk in turn, and report those whose removal turns no check red."`
	NotProved         bool             `json:"not_proved,omitempty" jsonschema:"No check shows that the task is done, only that nothing broke. The result says so."`

	ApplyToSource     bool  `json:"apply_to_source,omitempty" jsonschema:"Land a commit. Otherwise the product is a patch."`
	CommitOnSuccess   *bool `json:"commit_on_success,omitempty" jsonschema:"Must not be false with apply_to_source."`
	RollbackOnFailure *bool `json:"rollback_on_failure,omitempty" jsonschema:"Must not be false with apply_to_source."`

	PullRequest *PullRequestOptions `json:"pull_request,omitempty" jsonschema:"Land on target_branch once the blind tests pass, and open or update a pull request against branch."`

	Setup   string            `json:"setup,omitempty" jsonschema:"A command run before the baseline, and again on each changed tree. An empty one turns the repository's off."`
	Format  string            `json:"format,omitempty" jsonschema:"A command run before each verdict. What it does to the changed files is kept. An empty one turns the repository's off."`
	Network Network           `json:"network,omitempty" jsonschema:"Which commands may use the network."`
	Env     map[string]string `json:"env,omitempty" jsonschema:"Variables for the job's commands."`

	Backend         string   `json:"backend,omitempty" jsonschema:"A configured backend's name or alias."`
	EscalationChain []string `json:"escalation_chain,omitempty" jsonschema:"Backends to move up to when the same failure repeats."`
	MaxRounds       int      `json:"max_rounds,omitempty" jsonschema:"Rounds of edits for each attempt. Defaults to 5."`
	TimeoutSeconds  int      `json:"timeout_seconds,omitempty" jsonschema:"For the whole job. Defaults to 1800."`
	MaxTokens       int64    `json:"max_tokens,omitempty" jsonschema:"Token budget for the whole job."`
	MaxCostUSD      float64  `json:"max_cost_usd,omitempty" jsonschema:"Cost budget for the whole job."`

	Drafting  *Drafting  `json:"drafting,omitempty" jsonschema:"What earlier jobs spent and noticed while they wrote this one."`
	PlanRules *PlanRules `json:"plan_rules,omitempty" jsonschema:"What the proposal of a job of the plan role must meet."`
	Retry     *Retry     `json:"retry_from,omitempty" jsonschema:"The earlier job whose change this one goes on from."`

	OutputDir string          `json:"output_dir,omitempty" jsonschema:"Where artifacts go. Must lie outside the source."`
	Metadata  json.RawMessage `json:"metadata,omitempty" jsonschema:"Any object. It is returned in the result."`
}

// NoCommand is the Setup or Format that turns off the repository's default. In a job's
// text an empty string does that, but here that means "absent".
const NoCommand = " "

// Check is a shell command and what must hold once it has run.
type Check struct {
	Command        string      `json:"command" jsonschema:"Run under bash -c in cwd."`
	Assertion      []string    `json:"assertion,omitempty" jsonschema:"All must hold. Defaults to exit_code == 0."`
	TimeoutSeconds int         `json:"timeout_seconds,omitempty" jsonschema:"Defaults to 600."`
	JUnitXML       string      `json:"junit_xml,omitempty" jsonschema:"Path or glob of JUnit XML reports that the command writes."`
	TestResults    TestResults `json:"test_results,omitempty" jsonschema:"Whether a test runner's own results are part of the verdict."`
	Repeat         int         `json:"repeat,omitempty" jsonschema:"How often the command runs for one verdict. All runs must agree. Defaults to 1."`
	Origin         Origin      `json:"origin,omitempty" jsonschema:"model, if a model wrote the check and no person has confirmed it."`
}

// Origin says who wrote a check. It is empty for a person.
type Origin string

// OriginModel marks a check that a model wrote, and that no person has confirmed.
const OriginModel Origin = "model"

// RegressionCheck is a check that a change must not make worse.
type RegressionCheck struct {
	Check
	// Off turns off the repository's own regression check. In JSON the whole value is then false.
	Off bool `json:"-"`
}

// MarshalJSON implements [json.Marshaler].
func (r RegressionCheck) MarshalJSON() ([]byte, error) {
	if r.Off {
		return []byte("false"), nil
	}
	return json.Marshal(r.Check)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *RegressionCheck) UnmarshalJSON(data []byte) error {
	r.Off = string(data) == "false"
	if r.Off {
		return nil
	}
	return json.Unmarshal(data, &r.Check)
}

// BlindTest is a check that is never shown to the model.
type BlindTest struct {
	Check
	Name  string            `json:"name,omitempty" jsonschema:"Defaults to blind-1, blind-2, ..."`
	Files map[string]string `json:"files,omitempty" jsonschema:"Path to text, for files that exist only while this test runs."`
	Hint  string            `json:"hint,omitempty" jsonschema:"All that a retry is told when this test failed."`
}

// Excerpt is a file, or a range of its lines counted from 1.
type Excerpt struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line,omitempty"`
	EndLine   int    `json:"end_line,omitempty"`
}

// Baseline says what the definition of done may do before the change.
type Baseline string

// The baselines. The default is BaselineRed.
const (
	BaselineRed Baseline = "red"
	BaselineAny Baseline = "any"
)

// Edits says whether a job's product is a change, or may be the model's answer alone.
type Edits string

// The settings. The default is EditsRequired. With the others, the baseline
// defaults to BaselineAny. With EditsNone, the allowlist is ignored.
const (
	EditsRequired Edits = "required"
	EditsOptional Edits = "optional"
	EditsNone     Edits = "none"
)

// BlindGate says when the blind tests of a landing job run.
type BlindGate string

// The gates. The default is AfterApply.
const (
	AfterApply  BlindGate = "after_apply"
	BeforeApply BlindGate = "before_apply"
)

// Network says which of a job's commands may use the host's network.
type Network string

// The network settings. The default is NetworkNone. With NetworkSetup, setup has the
// network on the base alone. With NetworkDependencies, it has it on a changed tree too.
const (
	NetworkNone         Network = "none"
	NetworkSetup        Network = "setup"
	NetworkDependencies Network = "dependencies"
	NetworkAll          Network = "all"
)

// TestResults says whether a recognised test runner's results are judged too.
type TestResults string

// The settings. The default is TestResultsAuto.
const (
	TestResultsAuto TestResults = "auto"
	TestResultsOff  TestResults = "off"
)
