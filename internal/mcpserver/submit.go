package mcpserver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/service"
)

type submitOutput struct {
	JobID   string `json:"job_id"`
	Warning string `json:"warning,omitempty"`
}

func (s *server) submit(ctx context.Context, _ *mcp.CallToolRequest, in submitInput) (*mcp.CallToolResult, submitOutput, error) {
	job := service.Job{Text: []byte(in.Job), Queue: s.Queue}
	ownID := jobfile.Read(job.Text).Job.JobID
	earlier := s.known(ctx, ownID)
	switch {
	case earlier != nil && s.maySee(ctx, earlier):
		return nil, submitOutput{JobID: ownID, Warning: "A job has this job_id already, so nothing was started. To run it anew, leave job_id out."}, nil
	case earlier != nil:
		return nil, submitOutput{}, fmt.Errorf("the job_id %s is taken by a job that is not this server's: leave job_id out, or choose another", ownID)
	}
	if s.Fleet != nil {
		var err error
		job, err = service.Untrusted(job, s.Folder)
		if err != nil {
			return nil, submitOutput{}, err
		}
	}
	jobID, err := s.jobs.Submit(ctx, job)
	if err != nil {
		return nil, submitOutput{}, err
	}
	s.submitted.add(jobID)
	return nil, submitOutput{JobID: jobID, Warning: s.unserved(ctx)}, nil
}

// known returns the job that has an id, if there is one. A fleet's login may not be
// allowed to look, but then its workers still run no id twice.
func (s *server) known(ctx context.Context, jobID string) *service.JobStatus {
	if jobID == "" {
		return nil
	}
	job, err := s.jobs.Get(ctx, jobID)
	if err != nil {
		return nil
	}
	return job
}

// unserved says so if no worker will take the jobs.
func (s *server) unserved(ctx context.Context) string {
	if s.Fleet == nil {
		return ""
	}
	queue := cmp.Or(s.Queue, service.DefaultQueue)
	served, err := s.Fleet.Serves(ctx, queue)
	if served || err != nil {
		return ""
	}
	return fmt.Sprintf("No worker serves the queue %s yet. The job waits until a person starts `code-runner worker --queue %[1]s`.", queue)
}
