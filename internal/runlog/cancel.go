package runlog

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/retry"
)

const (
	// cancelName is an empty file beside the log, by which another process cancels the job.
	cancelName = ".cancel"
	cancelPoll = 200 * time.Millisecond
)

var errCancelled = errors.New("cancelled by another process")

// Cancel asks the process that runs the job of a folder to cancel it.
func Cancel(dir string) error { return os.WriteFile(filepath.Join(dir, cancelName), nil, 0o600) }

// IsCancelled reports whether [Cancel] has been called for the latest run of a folder's job.
func IsCancelled(dir string) bool { return hostpath.Exists(dir, cancelName) }

// AwaitCancel returns an error once [Cancel] has been called for this run, and nil if ctx ends first.
func (w *Writer) AwaitCancel(ctx context.Context) error {
	for retry.Sleep(ctx, cancelPoll) == nil {
		if IsCancelled(w.dir) {
			return errCancelled
		}
	}
	return nil
}

// forgetCancel keeps a request that was meant for one run from cancelling the next of that id.
func forgetCancel(dir string) { _ = os.Remove(filepath.Join(dir, cancelName)) }
