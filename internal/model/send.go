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
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coderunner/code-runner/internal/problem"
)

const (
	defaultIdleTimeout = 5 * time.Minute
	maxErrorBytes      = 64 << 10
)

// Redirects are not followed, since they could carry the key to another host.
var httpClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

var errIdle = errors.New("idle")

// attempt is one request on its way, and as much of its reply as has come.
type attempt struct {
	decoder decoder
	raw     bytes.Buffer

	delivered atomic.Bool // the whole request has gone out
	accepted  bool        // the server has answered with status 200

	idle        *time.Timer
	idleTimeout time.Duration
	heard       time.Time     // the last progress
	silence     time.Duration // for which the model worked while its server only pinged
}

// take is for each event of the reply. A nil one is a comment.
func (a *attempt) take(data []byte) (err error) {
	progress := false
	if data != nil {
		progress, err = a.decoder.event(data)
	}
	if !progress && !a.decoder.working() {
		return err
	}
	if !progress {
		a.silence += time.Since(a.heard)
	}
	a.heard = time.Now()
	a.idle.Reset(a.idleTimeout)
	return err
}

// send makes one request. Its error is ctx's cause or an *Error.
func (c *Client) send(ctx context.Context, r request, body []byte) (exchanged, error) {
	watched, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a := &attempt{decoder: c.format.decoder(), idleTimeout: cmp.Or(c.backend.IdleTimeout, defaultIdleTimeout), heard: time.Now()}
	a.idle = time.AfterFunc(a.idleTimeout, func() { stop(errIdle) })
	defer a.idle.Stop()

	err := c.post(watched, r, body, a)
	abandoned := watched.Err() != nil
	result := a.decoder.result()
	failure, reported := errors.AsType[*Error](err)
	switch {
	case reported:
		result.otherBytes += failure.said.output
	case result.complete:
		failure = result.conclude(outputCapOf(body))
	case abandoned:
		failure = &Error{kind: temporary, problem: problem.Problem{Cause: fmt.Sprintf("no output for %s", a.idleTimeout), Fix: "raise idle_timeout if the model is that slow"}}
	case err != nil:
		failure = transportError(err)
	default:
		failure = &Error{kind: temporary, problem: problem.Problem{Cause: "the reply ended before its closing event", Fix: "check that api is the format that the server speaks"}}
	}

	got := exchanged{reply: result.reply, items: result.items, raw: a.raw.Bytes(), read: result.reply.Usage.InputTokens}
	if a.billable(result, failure, abandoned) {
		got.reply.Usage = c.usage(result, len(body), a.silence)
	}
	c.secrets.removeFromReply(&got.reply)
	got.reply.Refusal = c.secrets.clean(got.reply.Refusal)
	switch {
	case failure == nil:
		return got, nil
	case ctx.Err() != nil && !reported && !result.complete:
		return got, context.Cause(ctx)
	}
	failure.backend = c.name
	failure.problem.Cause = c.secrets.clean(failure.problem.Cause)
	return got, failure
}

// billable reports whether the model may have worked on the request, whatever came back.
func (a *attempt) billable(result decoded, failure *Error, abandoned bool) bool {
	switch {
	case result.complete, result.outputBytes() > 0, result.reply.Usage.InputTokens > 0, a.silence > 0, failure.kind == slip:
		return true
	case a.accepted:
		return failure.kind == temporary // any other kind is a refusal to start
	}
	return abandoned && a.delivered.Load() && failure.response == nil
}

// outputCapOf returns the output cap in a request's body, or 0.
func outputCapOf(body []byte) int64 {
	var caps struct {
		Chat      int64 `json:"max_completion_tokens"`
		Responses int64 `json:"max_output_tokens"`
		Others    int64 `json:"max_tokens"`
	}
	_ = json.Unmarshal(body, &caps) // a cap that is no number is none
	return cmp.Or(caps.Chat, caps.Responses, caps.Others)
}

// post sends body, and gives the response to the attempt.
func (c *Client) post(ctx context.Context, r request, body []byte, a *attempt) error {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { a.delivered.Store(info.Err == nil) },
	})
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
	a.accepted = true
	var copies io.Writer = &a.raw
	if r.relay != nil {
		copies = io.MultiWriter(&a.raw, r.relay)
	}
	return readEvents(io.TeeReader(response.Body, copies), a.take)
}
