package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/line"
)

// mostLineBytes caps the stream of lines. What it drops there only makes a job wait for the head.
const mostLineBytes = 16 << 20

// lines keeps each branch's line as the one message on its subject.
type lines struct {
	client *Client
	leases lease.Leases
}

// Lines returns the fleet's lines, for one worker.
func (c *Client) Lines(lifetime context.Context) line.Store {
	return lines{client: c, leases: c.Leases(lifetime)}
}

func (c *Client) lineSubject(key string) string      { return c.state("line", "record."+key) }
func (c *Client) parcelSubject(commit string) string { return c.state("line", "parcel."+commit) }

// lineNews is told of each write once it is stored, so that one read is enough to see it. No stream keeps it.
func (c *Client) lineNews(key string) string { return c.state("line-news", key) }

func (l lines) Read(ctx context.Context, key string) (line.Record, uint64, error) {
	msg, err := l.client.tryLast(ctx, l.client.streams.lines, l.client.lineSubject(key))
	if msg == nil {
		return line.Record{}, 0, err
	}
	var record line.Record
	if err := decode(msg.Data, &record); err != nil {
		return line.Record{}, 0, fmt.Errorf("read the line %s: %w", msg.Subject, err)
	}
	return record, msg.Sequence, nil
}

func (l lines) Swap(ctx context.Context, key string, revision uint64, record line.Record) error {
	data, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("encode the line: %w", err)
	}
	err = l.client.try(ctx, func(ctx context.Context) error {
		_, err := l.client.swap(ctx, l.client.lineSubject(key), revision, data)
		if errors.Is(err, errMoved) {
			return permanent(line.ErrChanged)
		}
		return err
	})
	if err == nil {
		_ = l.client.nc.Publish(l.client.lineNews(key), nil) // those who miss it look again in a second
	}
	return err
}

func (l lines) Watch(key string) (func(context.Context) error, func(), error) {
	news := make(chan struct{}, 1)
	sub, err := l.client.nc.Subscribe(l.client.lineNews(key), func(*nats.Msg) {
		select {
		case news <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, nil, fmt.Errorf("watch the line: %w", err)
	}
	wait := func(ctx context.Context) error {
		select {
		case <-news:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}
	return wait, func() { _ = sub.Unsubscribe() }, nil
}

// entrySeparator joins a line's key and an entry's id into the key of a lease.
const entrySeparator = "-"

func (l lines) Hold(ctx context.Context, key, entryID string) (func(), error) {
	_, release, err := l.leases.Acquire(ctx, key+entrySeparator+entryID)
	return release, err
}

func (l lines) IsHeld(ctx context.Context, key, entryID string) (bool, error) {
	theirs := heldLease{client: l.client, subject: l.client.state("lease", key+entrySeparator+entryID)}
	var holder string
	err := l.client.try(ctx, func(ctx context.Context) (err error) {
		holder, err = theirs.read(ctx)
		return err
	})
	return holder != "", err
}

func (l lines) PutParcel(ctx context.Context, commit string, parcel []byte) error {
	if most := min(l.client.nc.MaxPayload(), 1<<20) / 2; int64(len(parcel)) > most {
		return fmt.Errorf("commit %.12s takes %d bytes, and a line carries %d at most", commit, len(parcel), most)
	}
	return l.client.try(ctx, l.client.store(l.client.parcelSubject(commit), parcel))
}

func (l lines) GetParcel(ctx context.Context, commit string) ([]byte, error) {
	msg, err := l.client.tryLast(ctx, l.client.streams.lines, l.client.parcelSubject(commit))
	if err != nil {
		return nil, err
	}
	if msg == nil {
		return nil, fmt.Errorf("the line no longer has commit %.12s", commit)
	}
	return msg.Data, nil
}
