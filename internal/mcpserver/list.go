package mcpserver

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const (
	mostListed = 30
	titleBytes = 80
	// ownLookups is how many of the client's latest jobs are looked up if others have pushed them off the service's list.
	ownLookups = 100
)

type listOutput struct {
	Jobs    []listedJob `json:"jobs"`
	LeftOut int         `json:"left_out,omitempty"`
}

type listedJob struct {
	JobID  string       `json:"job_id"`
	TaskID string       `json:"task_id"`
	Title  string       `json:"title"`
	State  string       `json:"state" jsonschema:"queued, running, ended or stopped."`
	Stage  proto.Stage  `json:"stage,omitempty"`
	Status proto.Status `json:"status,omitempty"`
	Reason proto.Reason `json:"reason,omitempty"`

	CancelRequested bool `json:"cancel_requested,omitempty"`
}

func (s *server) list(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, listOutput, error) {
	status, err := s.jobs.List(ctx)
	if err != nil {
		return nil, listOutput{}, err
	}
	jobs := slices.DeleteFunc(status.Jobs, func(job service.JobStatus) bool { return !s.maySee(ctx, &job) })
	for _, jobID := range s.submitted.last(ownLookups) {
		if slices.ContainsFunc(jobs, func(job service.JobStatus) bool { return job.JobID == jobID }) {
			continue
		}
		if job := s.known(ctx, jobID); job != nil {
			jobs = append(jobs, *job)
		}
	}
	slices.SortStableFunc(jobs, unfinishedThenNewest)

	out := listOutput{Jobs: []listedJob{}, LeftOut: max(0, len(jobs)-mostListed)}
	for _, job := range jobs[:len(jobs)-out.LeftOut] {
		out.Jobs = append(out.Jobs, listed(job))
	}
	return nil, out, nil
}

func unfinishedThenNewest(a, b service.JobStatus) int {
	aEnded, bEnded := a.State == service.StateEnded, b.State == service.StateEnded
	switch {
	case aEnded == bEnded:
		return b.Began().Compare(a.Began())
	case aEnded:
		return 1
	}
	return -1
}

func listed(job service.JobStatus) listedJob {
	row := listedJob{JobID: job.JobID, TaskID: job.TaskID, Title: text.FitLine(job.Title, titleBytes), State: job.State, Status: job.Status, Reason: job.Reason}
	row.CancelRequested = job.IsCancelling
	if job.State == service.StateRunning && job.LastEvent != nil {
		row.Stage = job.LastEvent.Stage
	}
	return row
}
