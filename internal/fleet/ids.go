package fleet

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// CheckJobID says why a text cannot be a job's id.
func CheckJobID(jobID string) error { return checkToken("job id", jobID) }

// IsDenied reports whether an error is the server's refusal of a permission.
func IsDenied(err error) bool { return errors.Is(err, nats.ErrPermissionViolation) }

// Knows returns nil if the fleet has a job, [ErrUnknownJob] if it has not, and any other
// error if it cannot tell. Only a job that has not started needs more than a planner may read.
func (c *Client) Knows(ctx context.Context, jobID string) error {
	var found *jetstream.RawStreamMsg
	err := c.try(ctx, func(ctx context.Context) (err error) {
		found, err = c.last(ctx, c.streams.events, c.subjects.Events(jobID))
		if found == nil && err == nil {
			found, err = c.last(ctx, c.streams.results, c.subjects.Results(jobID))
		}
		return err
	})
	if found != nil || err != nil {
		return err
	}
	_, err = c.findJob(ctx, jobID)
	return err
}

// JobIDs lists the jobs that this user can see, in no order and some of them twice.
func (c *Client) JobIDs(ctx context.Context) []string {
	ids := c.lastTokens(ctx, c.streams.results, c.subjects.Results("*"))
	ids = append(ids, c.lastTokens(ctx, c.streams.events, c.subjects.Events("*"))...)
	if c.denial.Load() != nil { // each request that is denied costs a timeout
		return ids
	}
	_, _ = c.each(ctx, c.streams.tasks, c.subjects.Tasks("*"), 1, func(msg *jetstream.RawStreamMsg) {
		ids = append(ids, c.newTicket(msg).JobID)
	})
	return ids
}

// lastTokens returns what the * at the end of filter stands for in each of a stream's subjects.
func (c *Client) lastTokens(ctx context.Context, s *stream, filter string) []string {
	state, _ := c.subjectsOf(ctx, s, filter)
	var tokens []string
	for subject := range state.Subjects {
		tokens = append(tokens, strings.TrimPrefix(subject, strings.TrimSuffix(filter, "*")))
	}
	return tokens
}
