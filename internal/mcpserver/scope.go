package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
)

// This file decides which jobs a client may know of.

// submitted holds the ids of the client's own jobs, oldest first.
type submitted struct {
	mu  sync.Mutex
	ids []string
}

func (s *submitted) add(jobID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids = append(s.ids, jobID)
}

func (s *submitted) has(jobID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.ids, jobID)
}

func (s *submitted) last(n int) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ids[max(0, len(s.ids)-n):])
}

// maySee reports whether a job is the client's own, or has ended in a repository that its
// jobs may work on. On a fleet the login's permissions decide, and have let it be read.
func (s *server) maySee(ctx context.Context, job *service.JobStatus) bool {
	if s.Fleet != nil || s.submitted.has(job.JobID) {
		return true
	}
	return job.State == service.StateEnded && s.Here.Covers(ctx, job.Source)
}

// admit returns an error unless the client may know of a job. It is the same
// for a job that is out of its sight as for one that does not exist.
func (s *server) admit(ctx context.Context, jobID string) error {
	if s.submitted.has(jobID) {
		return nil
	}
	job, err := s.jobs.Get(ctx, jobID)
	if err == nil && job.State == service.StateStopped && s.Recover != nil {
		s.Recover(ctx)
		job, err = s.jobs.Get(ctx, jobID)
	}
	if errors.Is(err, service.ErrUnknownJob) || err == nil && (job.JobID != jobID || !s.maySee(ctx, job)) {
		return fmt.Errorf("%w as %q: give the whole job_id that submit returned, or find it with list_jobs; "+
			"if an earlier server was killed while it had the job, submit it again without job_id", service.ErrUnknownJob, text.Clip(jobID, 200))
	}
	return err
}
