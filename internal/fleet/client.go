package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/config"
)

// Client is a connection to a fleet's NATS server. It is safe for concurrent use.
type Client struct {
	layout
	nc      *nats.Conn
	js      jetstream.JetStream
	log     hclog.Logger
	url     string
	timeout time.Duration // of one request
	handles sync.Map      // a stream's name to its jetstream.Stream
	denial  atomic.Pointer[error]
}

// Connect logs in to url, else to the config's server, else to the one embedded
// in cfg.StateDir. The first connection must succeed; a later loss is retried for ever.
func Connect(ctx context.Context, cfg *config.Config, url string, log hclog.Logger) (*Client, error) {
	embedded := url == "" && cfg.Fleet.NATS.URL == ""
	url, options, err := locate(cfg, url)
	if err != nil {
		return nil, err
	}
	c := &Client{
		layout:  newLayout(cfg.Fleet),
		log:     named(log, "fleet"),
		url:     withoutLogins(url),
		timeout: min(max(cfg.Fleet.AckWait/3, time.Second), 5*time.Second),
	}
	c.nc, err = nats.Connect(url, append(options, c.options(ctx)...)...)
	if embedded && errors.Is(err, nats.ErrNoServers) { // the address of a worker that was killed
		return nil, noServer(cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w: %s", c.url, err, connectFix(err))
	}
	if version := c.nc.ConnectedServerVersion(); tooOld(version) {
		c.Close()
		return nil, fmt.Errorf("the NATS server at %s is version %s, which can lose streams: use 2.10.23 or newer", c.url, version)
	}
	if c.js, err = jetstream.New(c.nc); err != nil {
		c.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return c, nil
}

func (c *Client) options(ctx context.Context) []nats.Option {
	dial := 5 * time.Second
	if deadline, ok := ctx.Deadline(); ok {
		dial = min(dial, max(time.Until(deadline), time.Millisecond))
	}
	return []nats.Option{
		nats.Name("code-runner"), nats.Timeout(dial), nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(250 * time.Millisecond),
		// A dead link must be noticed before the job's ack wait has passed.
		nats.PingInterval(c.timeout), nats.MaxPingsOutstanding(2),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { c.log.Warn("lost NATS; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(nc *nats.Conn) { c.log.Info("reconnected to NATS", "server", nc.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				c.denial.Store(&err)
			}
			c.log.Warn("NATS reported an error", "error", err)
		}),
	}
}

func connectFix(err error) string {
	switch text := err.Error(); {
	case strings.Contains(strings.ToLower(text), "authorization"):
		return "check the login under fleet.nats"
	case strings.Contains(text, "tls") || strings.Contains(text, "x509") || strings.Contains(text, "certificate"):
		return "check the files under fleet.nats.tls"
	}
	return "start the server or `code-runner worker`, or correct --nats"
}

func tooOld(version string) bool {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return false
	}
	return major*1e6+minor*1e3+patch < 2_010_023
}

// Close ends the connection.
func (c *Client) Close() { c.nc.Close() }

// URL names the server, without any login.
func (c *Client) URL() string { return c.url }

// Probe returns the server's version, or why its JetStream cannot be used.
func (c *Client) Probe(ctx context.Context) (version string, err error) {
	err = c.try(ctx, func(ctx context.Context) error {
		_, err := c.js.AccountInfo(ctx)
		return err
	})
	return c.nc.ConnectedServerVersion(), err
}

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
	if found := handle.CachedInfo().Config.Metadata[formatKey]; found != s.Metadata[formatKey] {
		return nil, permanent{fmt.Errorf("the stream %s has format %q, and this code-runner reads %d: use the version that made it, or another fleet.subject_prefix", s.Name, found, format)}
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

// each visits the messages on subject from seq on, and returns the sequence to go on from.
func (c *Client) each(ctx context.Context, s *stream, subject string, seq uint64, visit func(*jetstream.RawStreamMsg)) (uint64, error) {
	for {
		var msg *jetstream.RawStreamMsg
		err := c.try(ctx, func(ctx context.Context) (err error) {
			msg, err = c.next(ctx, s, subject, seq)
			return err
		})
		if msg == nil {
			return seq, err
		}
		visit(msg)
		seq = msg.Sequence + 1
	}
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
	if hasCode(err, server.JSStreamWrongLastSequenceErrF, server.JSStreamWrongLastSequenceConstantErr) {
		return 0, errMoved
	}
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}
