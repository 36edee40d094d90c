package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/proto"
)

// Wait returns a job's result, for as long as that takes. First it passes the
// job's events, from its first one, to events if that is not nil.
func (c *Client) Wait(ctx context.Context, jobID string, events func(proto.Event)) (*proto.Result, error) {
	if err := checkToken("job id", jobID); err != nil {
		return nil, err
	}
	subjects := []string{c.subjects.Results(jobID)}
	if events != nil {
		subjects = append(subjects, c.subjects.Events(jobID))
	}
	watch, err := c.watch(2*time.Second, subjects...)
	if err != nil {
		return nil, err
	}
	defer watch.stop()
	// A draining worker takes its embedded server down just after the last
	// result, perhaps before we have read it back. This copy covers that.
	live, err := c.nc.SubscribeSync(c.subjects.Results(jobID))
	if err != nil {
		return nil, fmt.Errorf("wait for %s: %w", jobID, err)
	}
	defer live.Unsubscribe() //nolint:errcheck // fails only on a closed connection

	seq := uint64(1)
	for {
		var result *proto.Result
		if c.nc.IsConnected() {
			result, err = c.Result(ctx, jobID)
			if err == nil && events != nil {
				seq, err = c.readEvents(ctx, jobID, seq, events)
			}
		}
		pending, _, _ := live.Pending()
		if result == nil && pending > 0 && !c.nc.IsConnected() {
			if msg, err := live.NextMsg(c.timeout); err == nil {
				return decodeResult(msg.Data)
			}
		}
		switch {
		case result != nil:
			return result, nil
		case isPermanent(err):
			return nil, err
		case c.nc.IsClosed():
			return nil, fmt.Errorf("wait for %s: %w", jobID, nats.ErrConnectionClosed)
		}
		if err := watch.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// Result returns a job's published result, or nil if it has none yet.
func (c *Client) Result(ctx context.Context, jobID string) (result *proto.Result, err error) {
	if err := checkToken("job id", jobID); err != nil {
		return nil, err
	}
	err = c.try(ctx, func(ctx context.Context) error {
		msg, err := c.last(ctx, c.streams.results, c.subjects.Results(jobID))
		if msg != nil {
			result, err = decodeResult(msg.Data)
		}
		return err
	})
	return result, err
}

func decodeResult(data []byte) (*proto.Result, error) {
	var result proto.Result
	if err := json.Unmarshal(data, &result); err != nil {
		return nil, permanent(fmt.Errorf("the message on the job's result subject is not a result (%w): let only workers publish there", err))
	}
	if result.SchemaVersion > proto.SchemaVersion {
		return nil, fmt.Errorf("read the result: %w", otherFormat(result.SchemaVersion, proto.SchemaVersion))
	}
	return &result, nil
}
