// Package contract turns a job, as it was written, into what the rest of the
// program works from. It is the one place that resolves a job's paths, and that
// holds them to the host's policy.
package contract

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Contract is a job resolved against its source and this host. Nothing changes it
// once it is made.
type Contract struct {
	Job      proto.Job // with its paths relative to its folder, the repository's defaults and the host's blind_gate
	Location Location  // as a process in any other folder could open it
	Source   mirror.Source
	Start    Start

	DoD           *dod.Check
	Regression    *dod.Check // nil if the job has none
	Allow, Hidden *allowlist.List
	Protected     *allowlist.List // what the repository lets no job write
	NeverWrite    *allowlist.List // what the job itself rules out
	Carry         *allowlist.List // the ignored files of a checkout that commands may read
	BasePatches   [][]byte
	NewTests      []byte   // a patch; nil if the job has none
	Patch         []byte   // the job's ready-made change, if it has one
	Earlier       [][]byte // the forms of the change that a retry goes on from
	Private       []string // host paths that no command may see

	// AssumesCI means that the job has CI=true only because its baseline hung without.
	AssumesCI bool
}

// WithCI returns a contract like c whose commands all have CI=true.
func (c *Contract) WithCI() *Contract {
	other := *c
	other.AssumesCI = true
	other.Job.Env = map[string]string{"CI": "true"}
	maps.Copy(other.Job.Env, c.Job.Env)
	return &other
}

// Start is where in its source a job begins, and where it will land.
type Start struct {
	Commit string
	Branch string // empty for a detached HEAD

	Target        string // empty unless the job lands
	TargetExisted bool   // if not, the landing makes it

	// Fork is set if Commit is the tip of a pull request's branch. It is where that left Branch.
	Fork string

	// PullRequest is the URL of the open pull request that the job would add to, if there is one.
	PullRequest string
}

// Input is what is known of a job once its source is open.
type Input struct {
	Job      *proto.Job // Resolve makes its paths relative, and gives it the repository's defaults
	Location Location
	Source   mirror.Source
	Root     string // where commands see the repository
	Start    Start

	Repository *repofile.File // the settings at the start commit

	Files     []string // the job or plan files that the job came from
	Artifacts string   // the folder of its artifacts, if it has one
}

// Resolve makes a job's contract, and adds what is wrong with it to report. If
// there is anything, the contract is fit only for finding more.
func (h Host) Resolve(in Input, report *preflight.Report) *Contract {
	folder := filepath.Join(in.Root, in.Source.Dir)
	Relative(in.Job, folder, cmp.Or(in.Location.Cwd, folder))
	c := &Contract{Location: in.Location, Source: in.Source, Start: in.Start}
	if in.Location.Repo != "" && in.Source.Common != "" {
		c.Location.Repo = in.Source.Name
	}
	for _, file := range in.Files {
		file = hostpath.Real(file)
		c.Private = append(c.Private, file)
		if in.Source.Root != "" && hostpath.Within(file, in.Source.Root) && !hostpath.Within(file, in.Source.Common) {
			name, _ := filepath.Rel(folder, file) // both are absolute
			hideOwnFile(in.Job, name)
		}
	}
	if in.Artifacts != "" {
		c.Private = append(c.Private, in.Artifacts)
	}
	c.Allow, c.Hidden = report.Lists(in.Source.Dir)
	c.Protected, c.Carry = in.Repository.Protected, in.Repository.Carry
	c.NeverWrite = report.NeverWrite()
	report.Adopt(in.Repository, in.Source.Dir)

	c.Job = *in.Job
	if c.addsToEarlierCommit() {
		c.Job.CommitMessage = text.Subject(c.Job.Retry.Feedback)
	}
	// A test that no person has read may be wrong, and so must never cause a revert.
	unconfirmed := slices.ContainsFunc(c.Job.BlindTests, func(test proto.BlindTest) bool { return test.Origin == proto.OriginModel })
	if unconfirmed || h.Config.Git.BlindGate == string(proto.BeforeApply) {
		c.Job.BlindGate = proto.BeforeApply
	}
	if c.Job.DefinitionOfDone != nil {
		c.DoD, _ = dod.New(*c.Job.DefinitionOfDone) // the report has any fault
	}
	if check := c.Job.RegressionCheck; check != nil && !check.Off {
		c.Regression, _ = dod.New(check.Check)
	}
	h.readPatches(c, report)
	if c.Job.NewTests != "" {
		c.NewTests = recounted(c.NewTests)
	}
	c.refuseFaultyPatches(report)
	h.CheckTarget(in.Start.Target, report)
	return c
}

// addsToEarlierCommit reports whether the job's commit holds only the answer to some feedback.
func (c *Contract) addsToEarlierCommit() bool {
	retry := c.Job.Retry
	if retry == nil || retry.Feedback == "" {
		return false
	}
	if c.Job.PullRequest != nil {
		return c.Start.Fork != ""
	}
	return retry.Commit != ""
}

// TestsFirst reports whether the job's commit reaches its branch only once it has
// passed every check.
func (c *Contract) TestsFirst() bool {
	return c.Job.BlindGate == proto.BeforeApply || len(c.Job.BlindTests) == 0
}

// ChangeGoesOnline reports whether a tree with the job's change may have the network
// before it lands, if only for setup.
func (c *Contract) ChangeGoesOnline() bool {
	return c.Job.Network == proto.NetworkDependencies || c.Job.Network == proto.NetworkAll
}

// hideOwnFile hides a file that the job was read from. One that is not committed is
// hidden too, since it may be by the time that the job, or a retry of it, starts.
func hideOwnFile(job *proto.Job, name string) {
	pattern := allowlist.Literal(name)
	job.Hidden = append(job.Hidden, pattern)
	job.MayBeAbsent = append(job.MayBeAbsent, pattern)
}
