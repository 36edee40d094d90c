package mcpserver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// reply is the answer of check, wait and cancel: a result, or else how far the work has come.
type reply struct {
	Done   bool    `json:"done"`
	Result *result `json:"result,omitempty"`

	JobID   string      `json:"job_id,omitempty"`
	State   string      `json:"state,omitempty"`
	Stage   proto.Stage `json:"stage,omitempty"`
	Round   int         `json:"round,omitempty"`
	Message string      `json:"message,omitempty"`
	Next    string      `json:"next,omitempty"`
	Warning string      `json:"warning,omitempty"`
}

// shortestWait gives a fleet the time to hand over a result that it has already.
const shortestWait = time.Second

func (l timeLimit) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if l.Seconds == nil {
		return context.WithCancel(ctx)
	}
	seconds := min(max(*l.Seconds, shortestWait.Seconds()), longestCall.Seconds())
	return context.WithTimeout(ctx, time.Duration(seconds*float64(time.Second)))
}

func (s *server) wait(ctx context.Context, call *mcp.CallToolRequest, in waitInput) (*mcp.CallToolResult, any, error) {
	if err := s.admit(ctx, in.JobID); err != nil {
		return nil, nil, err
	}
	ctx, cancel := in.bound(ctx)
	defer cancel()
	answer, err := s.follow(ctx, call, in.JobID)
	return nil, s.withNextStep(ctx, answer, "Call wait again."), err
}

// withNextStep says what to do about a job that has not ended, and whether it can end at all.
func (s *server) withNextStep(ctx context.Context, answer reply, next string) reply {
	const lookUp = 3 * time.Second // the call's own time is up
	if answer.Done {
		return answer
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookUp)
	defer cancel()
	answer.Next = next
	if answer.State == service.StateQueued {
		answer.Warning = s.unserved(ctx)
	}
	return answer
}

// cancelWait is how long cancel waits for the result. A fleet may have no worker to end the job.
const cancelWait = 10 * time.Second

func (s *server) cancel(ctx context.Context, call *mcp.CallToolRequest, in cancelInput) (*mcp.CallToolResult, any, error) {
	if err := s.admit(ctx, in.JobID); err != nil {
		return nil, nil, err
	}
	if _, err := s.jobs.Cancel(ctx, in.JobID); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cancelWait)
	defer cancel()
	answer, err := s.follow(ctx, call, in.JobID)
	return nil, s.withNextStep(ctx, answer, "The cancel is on record. Call wait for the result."), err
}

// follow waits for a job until ctx ends.
func (s *server) follow(ctx context.Context, call *mcp.CallToolRequest, jobID string) (reply, error) {
	if ended, _ := s.jobs.Result(ctx, jobID); ended != nil { // its events would be no progress
		return reply{Done: true, Result: shorten(ended)}, nil
	}
	p := &progress{call: call}
	r, err := s.jobs.Wait(ctx, jobID, func(e proto.Event) { p.note(ctx, e) })
	switch {
	case err == nil:
		return reply{Done: true, Result: shorten(r)}, nil
	case ctx.Err() == nil:
		return reply{}, fmt.Errorf("job %s has no result: %w", jobID, err)
	}
	answer := p.unfinished()
	answer.JobID = jobID
	return answer, nil
}

// progress follows one call's events, and passes them on if the client has asked for that.
type progress struct {
	call *mcp.CallToolRequest

	mu     sync.Mutex
	events int
	last   proto.Event
}

const messageBytes = 200

func (p *progress) note(ctx context.Context, e proto.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.events++
	p.last = e
	token := p.call.Params.GetProgressToken()
	if token == nil {
		return
	}
	_ = p.call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ // progress is not worth a call
		ProgressToken: token, Progress: float64(p.events), Message: text.FitLine(string(e.Stage)+": "+e.Message, messageBytes),
	})
}

func (p *progress) unfinished() reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.events == 0 {
		return reply{State: service.StateQueued}
	}
	return reply{State: service.StateRunning, Stage: p.last.Stage, Round: p.last.Round, Message: text.FitLine(p.last.Message, messageBytes)}
}
