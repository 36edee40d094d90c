package fleet

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go/jetstream"
)

// stream returns a handle on s, and refuses a stream of another format.
func (c *Client) stream(ctx context.Context, s *stream) (jetstream.Stream, error) {
	if handle, ok := c.handles.Load(s.Name); ok {
		return handle.(jetstream.Stream), nil
	}
	handle, err := c.describe(ctx, s)
	if err == nil {
		c.handles.Store(s.Name, handle)
	}
	return handle, err
}

// describe returns a handle of the caller's own, whose info is fresh. A shared
// handle must not be asked for its info, which it caches without a lock.
func (c *Client) describe(ctx context.Context, s *stream) (jetstream.Stream, error) {
	handle, err := c.js.Stream(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	found := handle.CachedInfo().Config.Metadata[formatKey]
	if found != s.Metadata[formatKey] {
		return nil, permanent(fmt.Errorf("the stream %s has format %q, and this code-runner reads %d: use the version that made it, or another fleet.subject_prefix", s.Name, found, format))
	}
	return handle, nil
}

// last returns the newest message on subject as the stream's leader has it, or nil.
func (c *Client) last(ctx context.Context, s *stream, subject string) (*jetstream.RawStreamMsg, error) {
	handle, err := c.stream(ctx, s)
	if err != nil {
		return orAbsent(nil, err)
	}
	return orAbsent(handle.GetLastMsgForSubject(ctx, subject))
}

// next returns the first message on subject at or after seq, or nil. Reading
// this way needs no consumer, and so works on a work queue and with few permissions.
func (c *Client) next(ctx context.Context, s *stream, subject string, seq uint64) (*jetstream.RawStreamMsg, error) {
	handle, err := c.stream(ctx, s)
	if err != nil {
		return orAbsent(nil, err)
	}
	return orAbsent(handle.GetMsg(ctx, max(seq, 1), jetstream.WithGetMsgSubject(subject)))
}

// tryLast is last, for as long as [Client.try] waits.
func (c *Client) tryLast(ctx context.Context, s *stream, subject string) (msg *jetstream.RawStreamMsg, err error) {
	err = c.try(ctx, func(ctx context.Context) (err error) {
		msg, err = c.last(ctx, s, subject)
		return err
	})
	return msg, err
}

// tryNext is [Client.next], retried for a while.
func (c *Client) tryNext(ctx context.Context, s *stream, subject string, seq uint64) (msg *jetstream.RawStreamMsg, err error) {
	err = c.try(ctx, func(ctx context.Context) (err error) {
		msg, err = c.next(ctx, s, subject, seq)
		return err
	})
	return msg, err
}

// since is the span from a sequence on, with no end.
func since(seq uint64) span { return span{seq, math.MaxUint64} }

// each visits the messages on subject within a span, and returns the sequence to go on from.
func (c *Client) each(ctx context.Context, s *stream, subject string, within span, visit func(*jetstream.RawStreamMsg)) (uint64, error) {
	seq := within.first
	for seq <= within.last {
		msg, err := c.tryNext(ctx, s, subject, seq)
		if msg == nil || msg.Sequence > within.last {
			return seq, err
		}
		visit(msg)
		seq = msg.Sequence + 1
	}
	return seq, nil
}

func orAbsent(msg *jetstream.RawStreamMsg, err error) (*jetstream.RawStreamMsg, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	return msg, err
}

// errMoved means that a compare-and-swap lost to another write.
var errMoved = errors.New("the record changed")

// swap writes data on subject if its newest message is still revision (0 for none).
func (c *Client) swap(ctx context.Context, subject string, revision uint64, data []byte) (uint64, error) {
	ack, err := c.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(revision))
	if hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return 0, errMoved
	}
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// store returns the request that publishes data and waits for it to be stored.
func (c *Client) store(subject string, data []byte) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := c.js.Publish(ctx, subject, data)
		return err
	}
}

// infoOf describes a stream as it is now. One that is not there is empty.
func (c *Client) infoOf(ctx context.Context, s *stream) (jetstream.StreamInfo, error) {
	return c.infoWithSubjects(ctx, s, "")
}

// subjectsOf returns a stream's state, with a count for each subject that matches filter.
func (c *Client) subjectsOf(ctx context.Context, s *stream, filter string) (jetstream.StreamState, error) {
	info, err := c.infoWithSubjects(ctx, s, filter)
	return info.State, err
}

func (c *Client) infoWithSubjects(ctx context.Context, s *stream, filter string) (found jetstream.StreamInfo, err error) {
	err = c.try(ctx, func(ctx context.Context) error {
		handle, err := c.describe(ctx, s)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		info := handle.CachedInfo()
		if filter != "" && info.State.Msgs > 0 {
			info, err = handle.Info(ctx, jetstream.WithSubjectFilter(filter))
			if err != nil {
				return err
			}
		}
		found = *info
		return nil
	})
	return found, err
}
