package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

const (
	defaultIdleTimeout = 5 * time.Minute
	maxErrorBytes      = 64 << 10
)

// Redirects are not followed, since they could carry the key to another host.
var httpClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Client reaches one backend's model. It makes one request at a time.
type Client struct {
	// OnRetry, if set, hears of each failure that is about to be retried.
	OnRetry func(err error, wait time.Duration)

	name    string
	backend config.Backend
	format  format
	path    string // of the endpoint, below base_url
	url     *url.URL
	header  http.Header
	secrets secrets
	reached bool // the server has answered at least once
	hurry   bool // tests set this, so that retries do not wait
}

// New returns a client for the backend called name, with its key from the
// environment. It makes no request. The error is an *Error.
func New(name string, backend config.Backend) (*Client, error) {
	c := &Client{name: name, backend: backend}
	address, err := url.Parse(backend.BaseURL)
	if err != nil || address.Host == "" {
		return nil, &Error{backend: name, problem: problem.Problem{Cause: "base_url is not a URL", Fix: "correct it in the config"}}
	}
	switch backend.API {
	case config.APIOpenAIChat:
		// Several compatible servers refuse fields that they do not know.
		c.format, c.path = chat{cacheKey: address.Hostname() == "api.openai.com"}, "/chat/completions"
	case config.APIOpenAIResponses:
		c.format, c.path = responses{}, "/responses"
	case config.APIAnthropic:
		c.format, c.path = anthropic{}, "/messages"
	default:
		return nil, &Error{backend: name, problem: problem.Problem{Cause: fmt.Sprintf("api %q is not a wire format", backend.API)}}
	}
	base := strings.TrimSuffix(strings.TrimRight(address.Path, "/"), c.path)
	if backend.API == config.APIAnthropic && !strings.HasSuffix(base, "/v1") {
		base += "/v1"
	}
	address.Path = base + c.path
	address.RawPath = ""
	c.url = address
	c.header, c.secrets, err = credentials(backend, address)
	if err != nil {
		return nil, &Error{backend: name, problem: problem.Problem{Cause: err.Error(), Fix: "set it where the worker runs"}}
	}
	return c, nil
}

// request is what an exchange sends, on each of its tries.
type request struct {
	body object

	// The rest are for a gateway, and may be nil.
	header http.Header // these replace the backend's own of the same names
	query  url.Values  // added to that of base_url
	// relay gets the body of a 200 response as it comes, and must not block. Once it has
	// had a byte, a failure is not tried again.
	relay io.Writer
	// once leaves all retrying to the caller.
	once bool
}

// exchanged is the outcome of a request and its retries.
type exchanged struct {
	reply Reply       // with the usage of the last try
	items []any       // the provider's own items that stand for the reply in history
	raw   []byte      // the response's body
	spent proto.Usage // on all tries
}

// encode completes a request's body with the configured model and parameters.
func (c *Client) encode(body object) ([]byte, error) {
	body["model"] = c.backend.Model
	maps.Copy(body, c.backend.Params)
	if body["stream"] != true {
		delete(body, "stream_options")
	}
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	return json.Marshal(body)
}

var errIdle = errors.New("idle")

// send makes one request. Its error is ctx's cause or an *Error.
func (c *Client) send(ctx context.Context, r request, body []byte) (exchanged, error) {
	idleTimeout := cmp.Or(c.backend.IdleTimeout, defaultIdleTimeout)
	watched, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	idle := time.AfterFunc(idleTimeout, func() { stop(errIdle) })
	defer idle.Stop()

	var raw bytes.Buffer
	decoder := c.format.decoder()
	var copies io.Writer = &raw
	if r.relay != nil {
		copies = io.MultiWriter(&raw, r.relay)
	}
	err := c.post(watched, r, body, copies, func(data []byte) error {
		progress, err := decoder.event(data)
		if progress {
			idle.Reset(idleTimeout)
		}
		return err
	})
	result := decoder.result()
	got := exchanged{reply: result.reply, items: result.items, raw: raw.Bytes()}
	got.reply.Usage = c.usage(result, len(body))
	c.secrets.removeFromReply(&got.reply)

	var failure *Error
	switch {
	case errors.As(err, &failure):
	case result.complete:
		return got, nil
	case ctx.Err() != nil:
		return got, context.Cause(ctx)
	case watched.Err() != nil:
		failure = &Error{kind: temporary, problem: problem.Problem{Cause: fmt.Sprintf("no output for %s", idleTimeout), Fix: "raise idle_timeout if the model is that slow"}}
	case err != nil:
		failure = transportError(err)
	default:
		failure = &Error{kind: temporary, problem: problem.Problem{Cause: "the reply ended before its closing event", Fix: "check that api is the format that the server speaks"}}
	}
	failure.backend = c.name
	failure.problem.Cause = c.secrets.clean(failure.problem.Cause)
	return got, failure
}

// post sends body, copies the response to raw, and hands each of its events to take.
func (c *Client) post(ctx context.Context, r request, body []byte, raw io.Writer, take func([]byte) error) error {
	address := *c.url
	if len(r.query) > 0 {
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+r.query.Encode(), "&")
	}
	posted, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	posted.Header = c.header.Clone()
	maps.Copy(posted.Header, r.header)
	response, err := httpClient.Do(posted)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	c.reached = true
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status is enough to go on
		return responseError(response, text)
	}
	return readEvents(io.TeeReader(response.Body, raw), take)
}
