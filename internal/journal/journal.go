// Package journal owns a job's durable record: what another process needs to
// finish the job if this one dies. A fleet keeps it in NATS, and a lone run in a file.
package journal

import (
	"context"
	"errors"

	"github.com/coderunner/code-runner/proto"
)

// What a Journal reports, as errors or as a context's cause.
var (
	ErrOwnershipLost = errors.New("the job has passed to another worker")
	ErrCancelled     = errors.New("the job was cancelled")
)

// Version is the format of a stored Entry.
const Version = 1

// Journal is one job's durable record.
type Journal interface {
	// Save replaces the entry. It returns ErrOwnershipLost if another delivery
	// has claimed the job or the job has ended, and ErrCancelled if e.Verdict is
	// Passed and a cancel is on record; then it saves nothing. So this write
	// decides cancel against pass.
	Save(ctx context.Context, e Entry) error
}

// Noter is a Journal that may be out of reach for a long time.
type Noter interface {
	// Note is Save for an entry that differs from the last only in what was spent. It
	// does not wait out an outage, but writes the entry once that is over.
	Note(ctx context.Context, e Entry) error
}

// Entry is what another process needs to finish a job. It is saved before each
// push, and holds nothing of the blind tests but their names.
type Entry struct {
	Version   int     `json:"version"`
	Candidate string  `json:"candidate,omitempty"` // a commit that may be on the branch
	Verdict   Verdict `json:"verdict,omitempty"`   // of its blind tests
	Tested    string  `json:"tested,omitempty"`    // the commit that they ran on; if empty, the candidate
	Landed    bool    `json:"landed,omitempty"`    // the candidate has been seen on the branch
	Attempt   int     `json:"attempt"`             // blind attempts that have failed before

	// Hinted holds the index of each blind test that failed in one of those attempts.
	Hinted []int `json:"hinted,omitempty"`

	// Flaky names the blind tests that have shown a check to give both verdicts. The
	// verdict is then Failed, and no blind attempt follows.
	Flaky []string `json:"flaky,omitempty"`

	Cwd       string `json:"cwd,omitempty"`
	Repo      string `json:"repo,omitempty"`
	Branch    string `json:"branch,omitempty"`
	OutputDir string `json:"output_dir,omitempty"`

	// BranchExisted means that the job found its branch there, and so must never create it.
	BranchExisted bool `json:"branch_existed,omitempty"`

	// AssumesCI means that the job's commands have CI=true, because its baseline hung without.
	AssumesCI bool `json:"assumes_ci,omitempty"`

	// PullRequest is set once a commit for one has passed, and Verdict is then Passed. Candidate
	// stays empty, so that a release that knows no pull requests cannot pass the job without one.
	PullRequest *PullRequest `json:"pull_request,omitempty"`

	Result *proto.Result `json:"result,omitempty"` // so far, with the spend
}

// PullRequest is all that is needed to open or update a pull request without the job's text.
type PullRequest struct {
	Repo   string `json:"repo,omitempty"` // the job's URL as it was written, without credentials
	Head   string `json:"head"`
	Base   string `json:"base"`
	Commit string `json:"commit"`           // it has passed every check
	Adds   bool   `json:"adds,omitempty"`   // the job made that commit, and did not find it on Head
	Pushed bool   `json:"pushed,omitempty"` // it has been seen on Head

	Title  string `json:"title"`
	Draft  bool   `json:"draft,omitempty"`
	Task   string `json:"task"`   // the description's section on the task
	Report string `json:"report"` // and that on this job
	Status string `json:"status"` // the words of the commit's status
}

// Verdict is what the blind tests said of a candidate. It is empty until they have.
type Verdict string

// The verdicts. Once Failed is recorded, the commit is never kept.
const (
	Passed Verdict = "passed"
	Failed Verdict = "failed"
)

// Phase is how far a job has come, and so what is left for whoever takes it over.
//
//	Solving ──► Testing ──► Keeping
//	   ▲           │
//	   │           ▼
//	   └────── Reverting
//
// A job whose blind tests run before it lands goes straight from Solving to Keeping,
// and one for a pull request from Solving to Proposing.
type Phase string

// The phases. In all but Solving, only the branch can tell whether the candidate is on it.
const (
	Solving   Phase = "solving"   // nothing of the job's stands on the branch
	Testing   Phase = "testing"   // the candidate awaits its blind tests
	Keeping   Phase = "keeping"   // it has passed them
	Reverting Phase = "reverting" // it has failed them
	Proposing Phase = "proposing" // a commit has passed them, and is to be pushed for a pull request
)

// Phase derives the entry's phase.
func (e Entry) Phase() Phase {
	switch {
	case e.PullRequest != nil:
		return Proposing
	case e.Candidate == "":
		return Solving
	case e.Verdict == Passed:
		return Keeping
	case e.Verdict == Failed:
		return Reverting
	}
	return Testing
}
