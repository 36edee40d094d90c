package runner

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/runlog"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/proto"
)

// trimInterval spaces out the measuring of the state directory, which reads
// every file's size.
const trimInterval = 5 * time.Minute

func (r *Runner) resultsDir(jobID string) string { return filepath.Join(r.host.Results, jobID) }
func (r *Runner) keptDir(jobID string) string    { return filepath.Join(r.state, "jobs", jobID) }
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

// logRun tells other processes that a job runs here, until stop is called. The request
// that it returns passes the job's events on to them, and the context ends if one of them cancels the job.
func (r *Runner) logRun(ctx context.Context, req Request, spec proto.Job) (_ context.Context, logged Request, stop func()) {
	dir := r.resultsDir(spec.JobID)
	start := runlog.Log{Header: runlog.Header{TaskID: spec.TaskID, Title: spec.Title, Role: spec.Role, Started: time.Now().UTC(), Fleet: r.worker}}
	start.Source = sourceNamed(spec)
	if req.Resume != nil {
		if earlier, err := runlog.Read(dir); err == nil {
			start = earlier
		}
	}
	log, err := runlog.Create(dir, start.Header, start.Events)
	if req.Resume == nil {
		forgetResult(dir)
	}
	if err != nil { // the job can do without
		r.log.Debug("other processes will not see this job run", "job", spec.JobID, "error", err)
		return ctx, req, func() {}
	}
	watch := req.Events
	req.Events = func(e proto.Event) {
		log.Add(e)
		if watch != nil {
			watch(e)
		}
	}
	ctx, stopWatching := background.Guard(ctx, log.AwaitCancel)
	return ctx, req, func() {
		stopWatching()
		log.Close()
	}
}

// sourceNamed is where a job says that it works, before anything has been looked at.
func sourceNamed(spec proto.Job) string {
	if spec.Repo != "" {
		return git.Redact(spec.Repo)
	}
	return hostpath.Real(hostpath.Expand(spec.Cwd))
}

// forgetResult removes what an earlier job of the same id left in its own folder, so
// that none of it is taken for the new job's.
func forgetResult(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if artifact.Named(entry.Name()) != (artifact.Artifact{}) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// keepCopies puts a job's patch and then its result in its own folder, since the next
// job of its task may write over its output_dir.
func (e *execution) keepCopies(r *proto.Result, own string) error {
	var patchErr error
	if r.PatchArtifact != "" {
		patchErr = e.artifacts.Copy(artifact.Patch, own)
	}
	return errors.Join(patchErr, e.artifacts.Copy(artifact.Result, own))
}

// Trim repacks the mirrors, and holds the state directory to the config's disk caps by
// evicting what was used longest ago. It does nothing if that was done in the last few minutes.
func (r *Runner) Trim(ctx context.Context) error {
	marker := filepath.Join(r.state, "trimmed")
	if info, err := os.Stat(marker); err == nil && time.Since(info.ModTime()).Abs() < trimInterval {
		return nil
	}
	if err := statedir.WriteFile(marker, nil); err != nil && !diskspace.Refused(err) { // a full disk needs trimming most
		return err
	}
	r.store.Sweep()
	caps := r.host.Config.Disk
	return errors.Join(r.store.Repack(ctx), r.store.Trim(ctx, int64(caps.Mirrors), int64(caps.Worktrees)), statedir.Trim(ctx, r.oldResults(), int64(caps.Artifacts)))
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
			return true, errors.Join(os.RemoveAll(r.keptDir(entry.Name())), os.RemoveAll(dir))
		}})
	}
	return items
}
