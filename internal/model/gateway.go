package model

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxRequestBytes = 32 << 20
	// maxFailedCalls in a row end a program's use of the server. It leaves room for
	// a program that learns what the server takes from a few refusals.
	maxFailedCalls = 8
)

// ErrBrokenOff marks the failure of a reply that had begun, and that the worker
// therefore left to the program to try again.
var ErrBrokenOff = errors.New("the program did not ask again")

// Meter oversees the calls that go through a Gateway, one at a time.
type Meter interface {
	// Admit may refuse a call whose input has about that many tokens.
	Admit(tokens int64) error
	// Record hears how an admitted call went. Usage is valid even with an error.
	Record(reply Reply, err error)
	// Dropped hears what the server was not sent of a call, by names that the program chose.
	Dropped(names []string)
}

// Gateway lets an untrusted program use a client's model, and nothing else of
// its server or key. It opens no port: connections come from Dial.
//
// It takes only the format's one endpoint, sets the model, and passes on only the
// fields that it knows and no tool that the provider would run. It reads each reply to
// its end whether or not the program does, so that hanging up early cannot dodge the meter.
type Gateway struct {
	client   *Client
	meter    Meter
	prefix   string // unguessable, for when the program's port is the host's
	server   *http.Server
	incoming *pipeListener
	stop     context.CancelFunc

	mu      sync.Mutex // held for the whole of a call
	refusal error
	failed  int  // calls in a row
	outage  bool // the last call failed in a way that may pass
}

// Gateway starts one, which has the use of c until it is closed.
func (c *Client) Gateway(ctx context.Context, meter Meter) *Gateway {
	g := &Gateway{client: c, meter: meter, prefix: "/" + rand.Text() + "/v1",
		incoming: &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}}
	ctx, g.stop = context.WithCancel(ctx)
	g.server = &http.Server{ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.serve(ctx, w, r) })}
	go func() { _ = g.server.Serve(g.incoming) }() // it ends with Close
	return g
}

// BaseURL is the base URL for a program whose connections to that loopback port lead to Dial.
func (g *Gateway) BaseURL(port int) string {
	return fmt.Sprintf("http://127.0.0.1:%d%s", port, g.prefix)
}

// Dial connects to the gateway.
func (g *Gateway) Dial(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case g.incoming.conns <- far:
		return near, nil
	case <-g.incoming.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Close stops the gateway, after which the Meter hears nothing more. It returns
// why the last call failed, if it did: an error of Admit's, or one that wraps an *Error.
// A call that is under way is abandoned, and recorded with what it has used.
func (g *Gateway) Close() error {
	g.stop()
	_ = g.server.Close() // closing pipes cannot fail
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.refusal
}

func (g *Gateway) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	// Anthropic's clients add /v1 to a base URL themselves.
	if r.Method != http.MethodPost || r.URL.Path != g.prefix+g.client.path && r.URL.Path != g.prefix+"/v1"+g.client.path {
		refuse(w, http.StatusNotFound, fmt.Errorf("only POST %s is served here", g.client.path))
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	reply := newRelay(g.client.secrets)
	passed := make(chan bool, 1)
	go func() { passed <- passOn(w, reply) }()
	err := g.forward(ctx, r, reply)
	reply.end(err)
	begun := <-passed
	switch {
	case err == nil || reply.reported:
	case begun:
		panic(http.ErrAbortHandler) // net/http's way to break a response off, so that it cannot pass for whole
	default:
		g.passError(w, err)
	}
}

// forward makes a program's call, and writes the server's reply to reply.
func (g *Gateway) forward(ctx context.Context, r *http.Request, reply io.Writer) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	fields, size, err := readRequest(r.Body)
	if err != nil {
		return err
	}
	droppedFields, err := confine(g.client.backend.API, fields)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return net.ErrClosed
	}
	if g.failed >= maxFailedCalls {
		return fmt.Errorf("%d calls in a row have failed, so no more are made: %s", g.failed, g.refusal.Error())
	}
	g.refusal = g.meter.Admit(estimateTokens(size))
	if g.refusal != nil {
		return g.refusal
	}
	header, query, droppedBetas := g.passedHeaders(r)
	g.meter.Dropped(append(droppedFields, droppedBetas...))

	// Once the worker's retries have failed it is the program that retries, and the two must not multiply.
	got, err := g.exchange(ctx, request{body: fields, header: header, query: query, relay: reply, once: g.outage})
	got.reply.Usage = got.spent
	got.reply.Window = filledWindow(got.read, size)
	g.meter.Record(got.reply, err)
	if ctx.Err() == nil {
		g.remember(err, len(got.raw) > 0)
	}
	return err
}

// exchange makes a request without the optional fields that the server turns out to refuse.
func (g *Gateway) exchange(ctx context.Context, r request) (exchanged, error) {
	for {
		maps.DeleteFunc(r.body, func(field string, _ any) bool { return !g.client.sends(field) })
		got, err := g.client.exchange(ctx, r)
		field := g.client.refusedField(err)
		if r.body[field] == nil || len(got.raw) > 0 {
			return got, err
		}
		g.client.learnt.refused[field] = true
		g.meter.Dropped([]string{field})
		r.spent = got.spent
	}
}

// remember keeps the outcome of a call, whose reply may have begun.
func (g *Gateway) remember(err error, begun bool) {
	failure, fromServer := errors.AsType[*Error](err)
	g.outage = fromServer && failure.Temporary()
	g.refusal = err
	if err == nil {
		g.failed = 0
		return
	}
	g.failed++
	if g.outage && begun && g.failed == 1 {
		g.refusal = fmt.Errorf("%w (%w)", err, ErrBrokenOff)
	}
}

func readRequest(body io.Reader) (fields object, size int, err error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, 0, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil || fields == nil {
		return nil, 0, errors.New("the request is not a JSON object")
	}
	return fields, len(data), nil
}
