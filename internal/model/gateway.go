package model

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const maxRequestBytes = 32 << 20

// Meter oversees the calls that go through a Gateway, one at a time.
type Meter interface {
	// Admit may refuse a call whose input has about that many tokens.
	Admit(tokens int64) error
	// Record hears how an admitted call went. Usage is valid even with an error.
	Record(reply Reply, err error)
}

// Gateway lets an untrusted program use a client's model, and nothing else of
// its server or key. It opens no port: connections come from Dial.
//
// It takes only the format's one endpoint, sets the model, and passes on none
// of the program's headers and no tool that the provider would run. It reads each
// reply to its end before handing it over, so that hanging up early cannot dodge the meter.
type Gateway struct {
	client   *Client
	meter    Meter
	prefix   string // unguessable, for when the program's port is the host's
	server   *http.Server
	incoming *pipeListener
	stop     context.CancelFunc

	mu      sync.Mutex // held for the whole of a call
	refusal error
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
// why the last call failed, if it did: an error of Admit's, or an *Error.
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
	reply, err := g.forward(ctx, http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		refuse(w, http.StatusBadRequest, err) // a status that programs do not retry
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if bytes.HasPrefix(bytes.TrimSpace(reply), []byte("{")) {
		w.Header().Set("Content-Type", "application/json")
	}
	_, _ = io.WriteString(w, g.client.secrets.remove(string(reply), shortestRealKey))
}

func (g *Gateway) forward(ctx context.Context, body io.Reader) ([]byte, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	var fields object
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil || fields == nil {
		return nil, errors.New("the request is not a JSON object")
	}
	if err := confine(fields); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	g.refusal = g.meter.Admit(estimateTokens(len(data)))
	if g.refusal != nil {
		return nil, g.refusal
	}
	if _, isChat := g.client.format.(chat); isChat {
		fields["stream_options"] = object{"include_usage": true}
	}
	got, err := g.client.exchange(ctx, request{body: fields})
	got.reply.Usage = got.spent
	g.meter.Record(got.reply, err)
	if ctx.Err() == nil {
		g.refusal = err
	}
	return got.raw, err
}

func refuse(w http.ResponseWriter, status int, err error) {
	problem := object{"type": "invalid_request_error", "message": err.Error()}
	if errors.Is(err, ErrOverflow) {
		problem["code"] = "context_length_exceeded"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"type": "error", "error": problem}) // the program may be gone
}

// pipeListener accepts connections made inside this process.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "gateway", Net: "pipe"} }
