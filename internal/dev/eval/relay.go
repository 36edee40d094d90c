package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
)

// patience turns off the agents' own time limits, which differ, so that only the meter's holds.
const patience = 24 * time.Hour

// relay is the model for one attempt: a loopback port in front of a gateway. So every
// agent gets the same params and limits, and has its tokens counted by the same code.
type relay struct {
	url     string
	meter   *meter
	gateway *model.Gateway
	server  *http.Server
	// atLimit is the base URL of the server that answers the calls past a limit. Without one they are refused.
	atLimit string
}

func startRelay(ctx context.Context, backend config.Backend, limits limits, transcript, atLimit string) (*relay, error) {
	backend.IdleTimeout = cmp.Or(backend.IdleTimeout, patience)
	client, err := model.New(backend.Model, backend)
	if err != nil {
		return nil, err
	}
	calls, err := os.Create(transcript)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, calls.Close())
	}
	ctx, abandon := context.WithCancel(ctx)
	r := &relay{meter: &meter{limits: limits, transcript: calls, abandon: abandon}, atLimit: atLimit}
	r.gateway = client.Gateway(ctx, r.meter)
	r.url = r.gateway.BaseURL(listener.Addr().(*net.TCPAddr).Port)
	r.server = &http.Server{ReadHeaderTimeout: time.Minute, Handler: r}
	go func() { _ = r.server.Serve(listener) }() // it ends with close
	return r, nil
}

// ServeHTTP passes on only whole replies, so that no agent acts on one that the time limit broke off.
func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the agent is gone
	}
	r.meter.hear(body)
	toGateway := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return r.gateway.Dial(ctx)
	}}
	got, err := send(toGateway, "http://gateway", request, body)
	succeeded := err == nil && got.status == http.StatusOK
	if !succeeded && r.meter.turnedAway() {
		got, err = r.pastLimit(request, body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", got.contentType)
	w.WriteHeader(got.status)
	_, _ = w.Write(got.body) // the agent may be gone
}

func (r *relay) pastLimit(request *http.Request, body []byte) (answer, error) {
	if r.atLimit == "" {
		refusal := `{"error": {"type": "invalid_request_error", "message": "` + errLimit.Error() + `"}}`
		return answer{status: http.StatusBadRequest, contentType: "application/json", body: []byte(refusal)}, nil
	}
	return send(&http.Transport{DisableKeepAlives: true}, r.atLimit, request, body)
}

// answer is a whole HTTP response.
type answer struct {
	status      int
	contentType string
	body        []byte
}

// send repeats an agent's request at another server.
func send(transport *http.Transport, server string, original *http.Request, body []byte) (answer, error) {
	request, err := http.NewRequestWithContext(original.Context(), original.Method, server+original.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header = original.Header.Clone()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	return answer{status: response.StatusCode, contentType: response.Header.Get("Content-Type"), body: data}, err
}

// close stops the relay. The error is the transcript's.
func (r *relay) close() (spending, error) {
	_ = r.server.Close()
	_ = r.gateway.Close() // the meter has heard of any failure
	return r.meter.close()
}
