package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

// ErrHostUnfit is wrapped by the error with which a worker's Runner hands a job back
// because the job met an error, and the host then failed [Runner.CheckHost].
var ErrHostUnfit = errors.New("no job can finish on this host")

// selfTestTimeout is long enough that a host which is only busy passes.
const selfTestTimeout = 30 * time.Second

// jobFolders are those of the state directory in which every job writes.
func (r *Runner) jobFolders() []string {
	return []string{filepath.Join(r.state, "results"), filepath.Join(r.state, "sources"), filepath.Join(r.state, "tasks")}
}

// writtenFolders are the state directory and its jobFolders, each of which may be a volume of its own.
func (r *Runner) writtenFolders() []string { return append([]string{r.state}, r.jobFolders()...) }

// CheckHost tries what every job needs: the state directory's folders, git and the sandbox.
// Its error wraps [ErrHostUnfit], and gives the cause and the fix. It starts a few processes.
func (r *Runner) CheckHost(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, selfTestTimeout)
	defer cancel()
	if err := r.selfTest(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrHostUnfit, err)
	}
	return nil
}

func (r *Runner) selfTest(ctx context.Context) error {
	for _, folder := range r.jobFolders() {
		if err := r.checkFolder(ctx, folder); err != nil {
			return fmt.Errorf("%w; make %s a folder that this user can write, on a disk with room", err, folder)
		}
	}
	scratch, err := os.MkdirTemp(r.state, "probe-")
	if err != nil {
		return fmt.Errorf("%w; let this user write to %s, or choose another --state-dir", err, r.state)
	}
	defer func() { _ = sandbox.RemoveAll(scratch) }()
	if _, err := (git.Repo{Dir: scratch}).Run(ctx, "init", "--quiet", "--bare", "--template=", "trial.git"); err != nil {
		return fmt.Errorf("git does not work: %w; repair git or its config, so that `git init` works for this user with the worker's PATH", err)
	}
	if err := r.Probe(ctx); err != nil {
		return fmt.Errorf("%w; `code-runner doctor` says more", err)
	}
	return nil
}

// checkFolder makes a folder, and looks for room on its disk, which may be a volume of its own.
// If room is short, it first evicts the idle caches.
func (r *Runner) checkFolder(ctx context.Context, folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	_, size := diskspace.Measure(folder)
	need := diskspace.Amount{Bytes: min(headroom.Bytes, size.Bytes/4), Files: min(headroom.Files, size.Files/4)}
	err := diskspace.Check(folder, need)
	if err == nil || folder == r.host.Results { // which holds no cache
		return err
	}
	r.store.Sweep()
	if err := r.store.Trim(ctx, 0, 1); err != nil {
		r.log.Debug("could not evict the caches", "error", err)
	}
	return diskspace.Check(folder, need)
}

// disguises are the reasons, beside those of the status error, that a git which fails or hangs can give a job.
var disguises = []proto.Reason{proto.ReasonRepoUnusable, proto.ReasonRepoNotAllowed, proto.ReasonTimeout}

// hostFault returns what is wrong with this host, if that may be why a job has stopped short.
// Only a self-test that fails blames the host, so an error of the job's own still ends the job.
func (e *execution) hostFault(ctx context.Context, h history, err error) error {
	if lack := e.lackOfRoom(h, err); lack != nil || !e.runner.worker {
		return lack
	}
	end := e.decide(history{failure: h.failure}, err, e.progress.Stage())
	if end.status != proto.StatusError && !slices.Contains(disguises, end.reason) {
		return nil
	}
	return e.runner.CheckHost(context.WithoutCancel(ctx))
}
