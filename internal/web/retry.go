package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/statedir"
)

func (s *Server) retry(w http.ResponseWriter, r *http.Request) error {
	feedback, err := readText(w, r)
	if err != nil {
		return err
	}
	side, job, err := s.findJob(r)
	if err != nil {
		return err
	}
	jobID, err := s.retryOnce(r.Context(), side, job, feedback, r.PostForm["allow"])
	if err != nil {
		return &refusal{Status: http.StatusConflict, Title: "No retry was started", Cause: err}
	}
	http.Redirect(w, r, "/jobs/"+jobID, http.StatusSeeOther)
	return nil
}

// retries remembers of those that began here what no job's record tells.
type retries struct {
	starting sync.Mutex
	started  map[string]string // the job of each request; starting guards it
	warnings sync.Map          // a job's id → its []string
}

func (r *retries) warningsOf(jobID string) []string {
	stored, _ := r.warnings.Load(jobID)
	warnings, _ := stored.([]string)
	return warnings
}

// retryOnce starts a retry, unless the very same one has yet to end, as when it was sent from two tabs.
func (s *Server) retryOnce(ctx context.Context, side service.Service, job *service.JobStatus, feedback string, allow []string) (jobID string, err error) {
	s.retries.starting.Lock()
	defer s.retries.starting.Unlock()
	key := statedir.Key(append([]string{job.JobID, feedback}, allow...)...)
	if earlier := s.retries.started[key]; earlier != "" {
		status, err := side.Get(ctx, earlier)
		if err == nil && !status.IsCancelling && (status.State == service.StateQueued || status.State == service.StateRunning) {
			return earlier, nil
		}
	}
	jobID, err = s.startRetry(ctx, side, job, feedback, allow)
	s.retries.started[key] = jobID
	return jobID, err
}

// startRetry queues the new job where the earlier one was, or runs it in this process if that ran here.
func (s *Server) startRetry(ctx context.Context, side service.Service, job *service.JobStatus, feedback string, allow []string) (jobID string, err error) {
	_, runsHere := side.(*service.Local)
	switch {
	case job.ByWorker:
		return "", fmt.Errorf("a worker ran this job, and no fleet that has it is within reach: start its worker, or run it here with `%s`", s.options.Commands.JobCommand("retry", job.JobID, "…"))
	case runsHere && len(s.options.Config.Backends) == 0:
		return "", errors.New("the retry would run in `code-runner ui`, which has no model: start that with --model, a provider's key or a backend in the config")
	}
	var options request.Options
	for _, path := range allow {
		if !slices.Contains(deniedPaths(job), path) {
			return "", fmt.Errorf("%q is not one of the paths that the job was denied: allow it with `code-runner retry --allow`", path)
		}
		options.Allow = append(options.Allow, allowlist.Literal(path))
	}
	retried, err := request.Retry(ctx, side, request.Earlier{JobID: job.JobID}, feedback, "", options)
	if err != nil {
		return "", err
	}
	jobID, err = side.Submit(ctx, service.Job{Text: retried.Text, Queue: job.Queue})
	s.retries.warnings.Store(jobID, retried.Warnings)
	return jobID, err
}

func deniedPaths(job *service.JobStatus) []string {
	if job.Result == nil || job.Result.CourseCorrection == nil {
		return nil
	}
	return job.Result.CourseCorrection.Evidence.DeniedPaths
}
