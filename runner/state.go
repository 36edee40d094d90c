package runner

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/proto"
)

// trimInterval spaces out the measuring of the state directory, which reads
// every file's size.
const trimInterval = 5 * time.Minute

func (r *Runner) resultsDir(jobID string) string { return filepath.Join(r.host.Results, jobID) }
func (r *Runner) journalDir() string             { return filepath.Join(r.state, "journal") }

// Finished returns the result of a job that ended in this state directory,
// unless it has been trimmed since.
func (r *Runner) Finished(jobID string) (*proto.Result, bool) {
	if !filepath.IsLocal(jobID) {
		return nil, false
	}
	entries, _ := os.ReadDir(r.resultsDir(jobID))
	for _, entry := range entries {
		if artifact.Named(entry.Name()) == artifact.Result {
			var result proto.Result
			data, err := os.ReadFile(filepath.Join(r.resultsDir(jobID), entry.Name()))
			if err == nil {
				err = json.Unmarshal(data, &result)
			}
			return &result, err == nil
		}
	}
	return nil, false
}

// Trim holds the state directory to the config's disk caps, by evicting what was
// used longest ago. It does nothing if that was done in the last few minutes.
func (r *Runner) Trim(ctx context.Context) error {
	marker := filepath.Join(r.state, "trimmed")
	if info, err := os.Stat(marker); err == nil && time.Since(info.ModTime()).Abs() < trimInterval {
		return nil
	}
	if err := statedir.WriteFile(marker, nil); err != nil {
		return err
	}
	r.store.Sweep()
	caps := r.host.Config.Disk
	return errors.Join(r.store.Trim(ctx, int64(caps.Mirrors), int64(caps.Worktrees)), statedir.Trim(ctx, r.oldResults(), int64(caps.Artifacts)))
}

// oldResults lists the jobs' folders. One can go once its job has ended and its
// artifacts have had time to be read, or once it has lain untouched for a week.
func (r *Runner) oldResults() []statedir.Evictable {
	var items []statedir.Evictable
	entries, _ := os.ReadDir(r.resultsDir(""))
	for _, entry := range entries {
		dir := r.resultsDir(entry.Name())
		items = append(items, statedir.Evictable{Path: dir, Measure: dir, Evict: func() (bool, error) {
			grace := 7 * 24 * time.Hour
			if _, ended := r.Finished(entry.Name()); ended {
				grace = trimInterval
			}
			if info, err := os.Stat(dir); err != nil || time.Since(info.ModTime()) < grace {
				return false, nil
			}
			return true, os.RemoveAll(dir)
		}})
	}
	return items
}
