// Package proof judges the tests that a model has written for a task, and the command that
// it proposes for them. It runs them on the base, and takes the model's word for nothing.
package proof

import (
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// Proposal is what a model hands in with its tests.
type Proposal struct {
	Command   string   `json:"command"`
	Allowlist []string `json:"allowlist,omitempty"` // of the tests role
	Hint      string   `json:"hint,omitempty"`      // of the blind_tests role
}

// Finding is the word on one proposal. Of blind tests, all of it but Warnings is secret.
type Finding struct {
	// Why is empty if the proposal is accepted, and else tells the model what is wrong.
	Why string
	// BadFiles means that the fault lies in the files, so that they are not worth keeping.
	BadFiles bool
	// Run is the command's verdict, if it has run.
	Run dod.Verdict

	// These come with an acceptance.
	Proposal Proposal // without what may not be passed on
	Warnings []string
}

// Accepted reports whether the tests may judge a change.
func (f Finding) Accepted() bool { return f.Why == "" }

func refusal(format string, args ...any) Finding { return Finding{Why: fmt.Sprintf(format, args...)} }

func badFiles(format string, args ...any) Finding {
	return Finding{Why: fmt.Sprintf(format, args...), BadFiles: true}
}

func (f Finding) shownBy(run dod.Verdict) Finding {
	f.Run = run
	return f
}

// Judge judges the proposals of one job, whose role writes tests.
type Judge struct {
	Contract *contract.Contract
	Verifier *verify.Verifier
	Objects  *git.Objects
	// Suite is what the regression check said of the base, if the role is tests and the job has one.
	Suite dod.Tests
	// Services are those of the host that commands can reach.
	Services []string
}

// Judge makes the checks that cost nothing first, and then runs the tests.
func (j Judge) Judge(ctx context.Context, tests change.Change, p Proposal) (Finding, error) {
	files, err := j.read(tests)
	if err != nil {
		return Finding{}, err
	}
	if found := files.judge(); !found.Accepted() {
		return found, nil
	}
	check, found := j.readCommand(p.Command)
	if !found.Accepted() {
		return found, nil
	}
	if j.Contract.Job.Role == proto.RoleBlindTests {
		p.Allowlist = nil
		p.Hint = discreet(p.Hint, files.added(), j.Contract.Job.Prompt)
		found, err = j.proveBlind(ctx, tests, files, check)
		found.Proposal = p
		return found, err
	}

	allowed := j.readAllowlist(tests.Tree(), p.Allowlist)
	if !allowed.Accepted() {
		return allowed, nil
	}
	found, err = j.proveRed(ctx, tests, files, check)
	if rewritten := j.amongFixable(found.Run.Rewritten, allowed.Proposal.Allowlist); found.Accepted() && len(rewritten) > 0 {
		return refusal("The command itself changes %s, so its failure says nothing of that code. Have it only run the tests", some(rewritten)), err
	}
	found.Proposal = Proposal{Command: p.Command, Allowlist: allowed.Proposal.Allowlist}
	found.Warnings = slices.Concat(found.Warnings, allowed.Warnings, sideSteps(p.Command))
	return found, err
}
