package fleet

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// SendEvent publishes an event without waiting, since progress must never hold up a job.
func (c *Client) SendEvent(jobID string, e proto.Event) {
	if data, err := encodeEvent(e); err == nil {
		_ = c.nc.Publish(c.subjects.Events(jobID), data)
	}
}

// StoreEvent is SendEvent, but it waits a moment for the event to be stored, and
// with it all that were sent before.
func (c *Client) StoreEvent(ctx context.Context, jobID string, e proto.Event) {
	if data, err := encodeEvent(e); err == nil {
		_ = c.once(ctx, c.store(c.subjects.Events(jobID), data))
	}
}

func encodeEvent(e proto.Event) ([]byte, error) {
	e.Message = text.Clip(e.Message, 4<<10)
	return json.Marshal(e)
}

// Events passes visit the events that a job has had so far.
func (c *Client) Events(ctx context.Context, jobID string, visit func(proto.Event)) error {
	if err := checkToken("job id", jobID); err != nil {
		return err
	}
	_, err := c.readEvents(ctx, jobID, 1, visit)
	return err
}

func (c *Client) readEvents(ctx context.Context, jobID string, seq uint64, visit func(proto.Event)) (uint64, error) {
	return c.each(ctx, c.streams.events, c.subjects.Events(jobID), since(seq), func(msg *jetstream.RawStreamMsg) {
		var event proto.Event
		if err := json.Unmarshal(msg.Data, &event); err == nil {
			visit(event)
		}
	})
}
