package proto

// Role says what a job's model is to make. Each request to it names the role in the
// header X-Code-Runner-Role.
type Role string

// The roles. The default is RoleChange. RoleReview works as RoleChange does.
const (
	RoleChange     Role = "change"
	RoleTests      Role = "tests"
	RoleBlindTests Role = "blind_tests"
	RoleReview     Role = "review"
	RolePlan       Role = "plan"
)

// WritesTests reports whether a job of this role writes checks for another job, and has none of its own.
func (r Role) WritesTests() bool { return r == RoleTests || r == RoleBlindTests }

// Drafts reports whether a job of this role prepares other jobs. It then has no check of its own, and lands nothing.
func (r Role) Drafts() bool { return r.WritesTests() || r == RolePlan }

// Proposal is the contract that a job of [RoleTests] has written for a change, and seen to be red.
type Proposal struct {
	Command   string   `json:"command" jsonschema:"Runs the tests in the job's patch."`
	Allowlist []string `json:"allowlist" jsonschema:"What a fix may need to write."`
}

// Drafting is what a job takes over from the jobs that wrote it.
type Drafting struct {
	Usage    Usage    `json:"usage,omitzero" jsonschema:"It counts against the job's budget, and is part of the result's usage."`
	Warnings []string `json:"warnings,omitempty" jsonschema:"They join the result's warnings."`
}

// Retry makes a job go on from the change of an earlier one.
type Retry struct {
	Of       string   `json:"of" jsonschema:"The earlier job's id."`
	Fixed    []string `json:"fixed_tests,omitempty" jsonschema:"The tests that the earlier job turned green, if no pull request names them yet."`
	Feedback string   `json:"feedback,omitempty" jsonschema:"What the model is to do better. With none, the change is first tried as it is."`
	Passed   bool     `json:"passed,omitempty" jsonschema:"The earlier job passed, so feedback that changes nothing is a failure."`
	Commit   string   `json:"commit,omitempty" jsonschema:"The commit as which the change has landed, if it has."`
	Patches  []string `json:"patches,omitempty" jsonschema:"Forms of the change, each a path or patch text. The first that applies is taken. If none does, the job starts from its branch as it is."`
}
