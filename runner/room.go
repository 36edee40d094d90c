package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// ErrCannotWrite is wrapped by the error with which a worker's Runner hands a job back
// because the state directory is full, over quota, out of inodes, read-only or gone.
// Any other Runner ends such a job with the status error, unless a commit is unsettled.
var ErrCannotWrite = diskspace.ErrCannotWrite

// headroom is what a host needs to take on a job. A small disk needs a quarter of its size.
var headroom = diskspace.Amount{Bytes: 128 << 20, Files: 2000}

// CheckRoom returns nil if this host has room for a job, and else an error that wraps
// [ErrCannotWrite] and says why not. It makes a deleted state directory again. If room is
// short, it first evicts the pooled checkouts and build caches that no job is using.
func (r *Runner) CheckRoom() error {
	if _, err := statedir.Open(r.state); err != nil {
		return fmt.Errorf("%w to %s: %w", ErrCannotWrite, r.state, err)
	}
	for _, folder := range diskspace.Volumes(r.writtenFolders()...) {
		if err := r.checkFolder(context.Background(), folder); err != nil {
			return withWayToRoom(err)
		}
	}
	return nil
}

// withWayToRoom adds the fix to an error of a disk.
func withWayToRoom(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, diskspace.ErrGone):
		return fmt.Errorf("%w; run the job again, and let nothing clear the state directory while jobs run", err)
	}
	return fmt.Errorf("%w; make room there, or choose another state directory with --state-dir", err)
}

// lackOfRoom returns why this host could not write, if that may be why a job has stopped
// short. Whatever a step made of a full disk, it is no verdict on the job.
func (e *execution) lackOfRoom(h history, err error) error {
	switch {
	case e.source != nil && e.source.Gone() != nil:
		return withWayToRoom(e.source.Gone())
	case errors.Is(err, errMirrorMended):
		return err
	case errors.Is(err, ErrCannotWrite):
		return withWayToRoom(err)
	}
	complaint := ""
	switch {
	case slices.Contains([]problem.Code{mirror.Full, mirror.Declined}, problem.CodeOf(err)): // it speaks of the source's disk
	case err != nil:
		complaint = err.Error()
	case h.refused():
		complaint = fmt.Sprint(h.failure.Errors)
	}
	return withWayToRoom(e.disk.Err(complaint))
}

// checkedReasons are the failures that rest on commands' verdicts alone. Each command has
// a watch of its own, so they hold whatever became of the disk before or after. Rounds that
// ran out are not among them, since a full disk can refuse the model's edits.
var checkedReasons = []proto.Reason{proto.ReasonDoDAlreadyPasses, proto.ReasonDoDTooWeak, proto.ReasonBlindTestsFailed, proto.ReasonFlakyCheck}

// failedSoundly reports whether the job's checks have ended it, so that to run it afresh
// would give it a try that it has not earned. err is what its steps returned.
func (h history) failedSoundly(err error) bool {
	switch {
	case h.failure == nil || !slices.Contains(checkedReasons, h.failure.Reason):
		return false
	case err == nil:
		return true
	case h.contract == nil: // the failure is the journal's, and the next delivery finds it there
		return false
	}
	// A second look at failed blind tests cannot clear them, so it may be cut short.
	return h.failure.Reason == proto.ReasonBlindTestsFailed && h.attempt+1 >= h.contract.Job.BlindAttempts
}

// withoutRoom is the ending of a job that its host's disk has stopped.
func withoutRoom(stage proto.Stage, lack error) ending {
	c := correction.New(stage, proto.ReasonSandboxUnavailable, text.Sentence(lack.Error()))
	c.Retryable = true
	return failed(c)
}

// mayHandBack reports whether another host could take a job that this one has no room for.
func (e *execution) mayHandBack() bool { return e.runner.worker && !e.request.LastTry }

// turnAway ends a job that has no room even for its journal.
func (r *Runner) turnAway(req Request, spec proto.Job, lack error) (*proto.Result, error) {
	e := r.newExecution(req, spec)
	defer e.close()
	if e.mayHandBack() || slices.Contains(journal.Jobs(r.journalDir()), spec.JobID) { // which may hold an unsettled commit
		return nil, lack
	}
	return e.finish(history{}, withoutRoom(proto.StagePreflight, lack), patch{}), nil
}
