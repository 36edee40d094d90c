package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// DefaultQueue is the queue of workers and jobs that name none.
const DefaultQueue = "default"

// idHeader names a job that has no usable job_id of its own, so that its
// submitter can wait for it even when it does not parse.
const idHeader = "Code-Runner-Job"

var token = lazyregexp.New(`^[A-Za-z0-9_-]{1,128}$`)

// checkToken keeps dots, spaces and wildcards out of a subject.
func checkToken(what, text string) error {
	if !token.MatchString(text) {
		return fmt.Errorf("%q is not a %s: use 1 to 128 letters, digits, - and _", text, what)
	}
	return nil
}

// CheckQueue says why a text cannot name a queue.
func CheckQueue(name string) error { return checkToken("queue name", name) }

// Submit stores job in a queue, and returns its job_id or the one given to it.
// A malformed job is submitted too: its result says what is wrong. A job that
// uses a field that older workers pass over gets the schema_version that they refuse.
func (c *Client) Submit(ctx context.Context, queue string, job []byte) (jobID string, err error) {
	jobID = cmp.Or(jobfile.Read(job).Job.JobID, jobfile.NewID())
	if err := c.SubmitAs(ctx, queue, jobID, job); err != nil {
		return "", err
	}
	return jobID, nil
}

// SubmitAs is Submit with the id for a job that has no job_id of its own.
func (c *Client) SubmitAs(ctx context.Context, queue, jobID string, job []byte) error {
	queue = cmp.Or(queue, DefaultQueue)
	if err := CheckQueue(queue); err != nil {
		return err
	}
	job, err := jobfile.Versioned(job)
	if err != nil {
		return fmt.Errorf("give the job its schema_version: %w", err)
	}
	if err := c.setUp(ctx, false, c.streams.tasks, c.streams.results, c.streams.events, c.streams.cancels); err != nil {
		return err
	}
	msg := &nats.Msg{Subject: c.subjects.Tasks(queue), Data: job, Header: nats.Header{}}
	msg.Header.Set(idHeader, jobID)
	msg.Header.Set(jetstream.MsgIDHeader, rand.Text()) // the same for each retry below
	err = c.try(ctx, func(ctx context.Context) error {
		_, err := c.js.PublishMsg(ctx, msg)
		switch {
		case errors.Is(err, nats.ErrMaxPayload):
			return permanent(fmt.Errorf("it has %d bytes, and the server takes %d: shorten it, or raise the server's max_payload", len(job), c.nc.MaxPayload()))
		case hasCode(err, codeStoreFailed):
			return permanent(fmt.Errorf("the queue is full (%w): let workers catch up, or raise fleet.max_bytes.tasks", err))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("submit the job: %w", err)
	}
	return nil
}
