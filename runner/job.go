package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/landing"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// errAnotherGo sends a job back to its rounds.
var errAnotherGo = errors.New("the change needs more work")

// execute is a job's whole story. It returns nil if the job passes.
func (j *job) execute(ctx context.Context) error {
	if err := j.admit(ctx); err != nil {
		return err
	}
	for {
		// A redelivered job that may have landed goes straight to its branch.
		if j.entry.Candidate == "" {
			if err := j.prepare(ctx); err != nil {
				return err
			}
			if err := j.solve(ctx); err != nil {
				return err
			}
		}
		if err := j.deliver(ctx); !errors.Is(err, errAnotherGo) {
			return err
		}
	}
}

// run executes, settles whatever that left on the branch, and reports.
func (j *job) run(ctx context.Context) (*proto.Result, error) {
	err := errWorkerLost
	if !j.request.Abandon {
		err = j.attempt(ctx, j.execute)
	}
	if errors.Is(err, journal.ErrOwnershipLost) { // the new owner settles
		j.abandonTurn(ctx)
		return nil, err
	}
	failedAt := j.stage
	switch settling := j.settle(ctx); {
	case isRevertError(settling):
		err, failedAt = settling, proto.StageRevert
	case settling != nil:
		return nil, settling
	case j.kept:
		err = nil
	case errors.Is(err, ErrShutdown):
		if j.entry.Candidate == "" && j.result.Usage.Calls > 0 {
			_ = j.save(ctx, j.entry) // only so that the next delivery counts what this one spent
		}
		return nil, err
	case errors.Is(err, errJournal):
		return nil, err
	case j.entry.Verdict == journal.Failed: // final, whatever else went wrong
		err = j.blindFailure()
	}
	j.enter(failedAt)
	j.conclude(err)
	j.finish()
	j.publish()
	return j.result, nil
}

// attempt runs a part of the job against its clock. If the context has ended,
// its cause is the error, whatever the part made of that.
func (j *job) attempt(ctx context.Context, part func(context.Context) error) (err error) {
	ctx, stop := j.clock.start(ctx, j.spec.TimeoutSeconds)
	defer stop()
	defer func() {
		if bug := recover(); bug != nil {
			j.log.Error("panic", "value", bug, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", bug)
		}
	}()
	err = part(ctx)
	// A refusal may only be a git command that was cut short.
	if f, decided := errors.AsType[*failure](err); err != nil && ctx.Err() != nil && (!decided || f.status == proto.StatusPreflightFail) {
		return &interruption{cause: context.Cause(ctx)}
	}
	return err
}

// job is one delivery of a job. Its steps run one after another, and fill in its
// fields from top to bottom.
type job struct {
	*Runner
	request   Request
	log       hclog.Logger
	checkOnly bool
	cleanups  []func()
	progress

	// The contract.
	file          *jobfile.File
	spec          *proto.Job
	report        *preflight.Report
	dod           *dod.Check
	allow, hidden *allowlist.List
	basePatches   [][]byte
	readyPatch    []byte
	dirtyPaths    []string

	// The worktree.
	source   *worktree.Source
	origin   string // the source's commit that the task rests on
	base     string // origin plus the base patches
	task     *worktree.Task
	baseline *dod.Verdict // nil until measured on base
	redAt    *dod.Verdict // the last baseline measured, perhaps on an earlier base

	// The change.
	agent      *agent.Agent
	roundsLeft int
	changes    []git.Change // from base
	redo       *redo        // why a change that was green must be worked on again

	// The landing.
	journal journal.Journal
	entry   journal.Entry
	turn    *landing.Turn
	settled bool  // the candidate's fate is final
	kept    bool  // and it stays
	stuck   error // or it stays because it cannot be reverted
}

func (r *Runner) newJob(req Request) *job {
	file := jobfile.Read(req.Job)
	spec := &file.Job
	if spec.JobID = cmp.Or(spec.JobID, req.JobID); spec.JobID == "" {
		spec.JobID = jobfile.NewID()
	}
	j := &job{Runner: r, request: req, log: r.log.With("job", spec.JobID), file: file, spec: spec, journal: req.Journal, roundsLeft: spec.MaxRounds}
	j.result = j.newResult()
	j.enter(proto.StagePreflight)
	j.resume(req.Resume)
	return j
}

// close frees what the job holds on this host, and leaves the source as it is.
func (j *job) close() {
	j.dropTurn()
	if j.task != nil {
		j.task.Close()
	}
	for _, cleanup := range slices.Backward(j.cleanups) {
		cleanup()
	}
	j.artifacts.close()
}
