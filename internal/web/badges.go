package web

import (
	"cmp"
	"fmt"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// This file words a job, wherever it is shown.

func badgeOf(job *service.JobStatus) badge {
	switch {
	case job.State == service.StateRunning:
		return badge{"busy", "Running"}
	case job.State == service.StateQueued:
		return badge{"idle", "Queued"}
	case job.State == service.StateStopped:
		return badge{"warn", "Stopped"}
	case job.Status == proto.StatusPass && job.Role.Drafts():
		return badge{"idle", "Drafted"}
	case job.Status == proto.StatusPass && job.Result.NotProved:
		return badge{"warn", "Not proved"}
	case job.Status == proto.StatusPass && job.Result.PullRequest != nil:
		return badge{"good", "Pull request"}
	case hasLanded(job):
		return badge{"good", "Landed"}
	case job.Status == proto.StatusPass:
		return badge{"good", "Passed"}
	case job.Status == proto.StatusCancelled:
		return badge{"idle", "Cancelled"}
	case job.Status == proto.StatusPreflightFail:
		return badge{"bad", "Refused"}
	case job.Status == proto.StatusError:
		return badge{"bad", "Error"}
	case job.Result.SourceRollbackApplied:
		return badge{"bad", "Reverted"}
	}
	return badge{"bad", "Failed"}
}

// titleOf is never empty, though a job that could not be read has no title and no task.
func titleOf(job *service.JobStatus) string {
	return cmp.Or(fit(200, job.Title), fit(200, job.TaskID), job.JobID)
}

// doing is a running job's last event, or "".
func doing(job *service.JobStatus) string {
	switch e := job.LastEvent; {
	case e == nil:
		return ""
	case e.Round > 0:
		return fmt.Sprintf("Round %d: %s", e.Round, fit(200, e.Message))
	default:
		return fit(200, e.Message)
	}
}

// spentBy is what a job has cost, so far if it is running.
func spentBy(job *service.JobStatus) proto.Usage {
	if job.State != service.StateEnded && job.LastEvent != nil {
		return job.LastEvent.Usage
	}
	return job.Usage
}

// Badge, Title and Spent are for the templates.

func (r row) Badge() badge       { return badgeOf(r.Job) }
func (r row) Title() string      { return titleOf(r.Job) }
func (r row) Spent() proto.Usage { return spentBy(r.Job) }
