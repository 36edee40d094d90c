package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
)

// Client is a connection to a fleet's NATS server. It is safe for concurrent use.
type Client struct {
	subjects proto.Subjects
	streams  streams
	nc       *nats.Conn
	js       jetstream.JetStream
	log      hclog.Logger
	url      string
	embedded bool
	domain   string // empty for the JetStream of the server itself
	ackWait  time.Duration
	timeout  time.Duration         // of one request
	handles  sync.Map              // a stream's name to its jetstream.Stream
	denial   atomic.Pointer[error] // the server's latest refusal of a permission
	served   atomic.Bool           // JetStream has answered a request

	kept    sync.Map // a *stream that this client has set up, to its *jetstream.StreamInfo as last seen
	stuck   sync.Map // holds the error of each request that has been failing for longer than timeout
	repairs repairs
}

// Connect logs in to url, else to the config's server, else to the one embedded
// in cfg.StateDir. The first connection must succeed; a later loss is retried for ever.
// log may be nil.
func Connect(ctx context.Context, cfg *config.Config, url string, log hclog.Logger) (*Client, error) {
	embedded := url == "" && cfg.Fleet.NATS.URL == ""
	server, err := locate(cfg, url)
	if err != nil {
		return nil, err
	}
	options, err := login(server)
	if err != nil {
		return nil, err
	}
	c := &Client{
		subjects: proto.Subjects(cfg.Fleet.SubjectPrefix),
		streams:  newStreams(cfg.Fleet),
		log:      cmp.Or(log, hclog.NewNullLogger()).Named("fleet"),
		ackWait:  cfg.Fleet.AckWait,
		url:      withoutLogins(server.URL),
		embedded: embedded,
		domain:   server.Domain,
		timeout:  min(max(cfg.Fleet.AckWait/3, time.Second), 5*time.Second),
	}
	c.nc, err = nats.Connect(server.URL, append(options, c.options(ctx)...)...)
	if embedded && errors.Is(err, nats.ErrNoServers) { // the address of a worker that was killed
		return nil, noServer(cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w: %s", c.url, err, connectFix(err))
	}
	version := c.nc.ConnectedServerVersion()
	if tooOld(version) {
		c.Close()
		return nil, fmt.Errorf("the NATS server at %s is version %s, which can lose streams: use 2.10.23 or newer", c.url, version)
	}
	c.js, err = c.openJetStream()
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return c, nil
}

func (c *Client) openJetStream() (jetstream.JetStream, error) {
	if c.domain == "" {
		return jetstream.New(c.nc)
	}
	return jetstream.NewWithDomain(c.nc, c.domain)
}

// noJetStream adds the fix to an error that says that no JetStream listens.
func (c *Client) noJetStream(err error) error {
	if c.embedded {
		return fmt.Errorf("%w: the worker has closed its server's store, as on a full disk, and its log says why", err)
	}
	if c.domain != "" {
		return fmt.Errorf("%w in the domain %q: check that fleet.nats.domain is the hub's jetstream.domain, and that the leaf node is connected to the hub", err, c.domain)
	}
	return fmt.Errorf("%w: start nats-server with -js, and enable JetStream for this account; for a leaf node, set fleet.nats.domain to its hub's", err)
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
	text := err.Error()
	switch {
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
func (c *Client) Close() {
	c.nc.Close()
	c.repairs.wait()
}

// URL names the server, without any login.
func (c *Client) URL() string { return c.url }

// IsEmbedded reports whether the server was found in the state directory, since none was named.
func (c *Client) IsEmbedded() bool { return c.embedded }

// IsConnected is false while the server is out of reach.
func (c *Client) IsConnected() bool { return c.nc.IsConnected() }

// Probe returns the server's version, or why its JetStream cannot be used.
func (c *Client) Probe(ctx context.Context) (version string, err error) {
	err = c.try(ctx, func(ctx context.Context) error {
		_, err := c.js.AccountInfo(ctx)
		return err
	})
	return c.nc.ConnectedServerVersion(), err
}
