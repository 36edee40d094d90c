package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"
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

// send makes one request. Its error is ctx's cause or an *Error.
func (c *Client) send(ctx context.Context, r request, body []byte) (exchanged, error) {
	watched, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a := newAttempt(c.format.decoder(), cmp.Or(c.backend.IdleTimeout, defaultIdleTimeout), func() { stop(errIdle) })
	defer a.idle.Stop()
	a.outputCap = outputCapOf(body)

	err := c.post(watched, r, body, a)
	a.abandoned = watched.Err() != nil
	result, failure := a.finish(err)
	if failure != nil && failure.kind == slip && r.body["tools"] == nil && failure.status >= http.StatusInternalServerError {
		failure.kind = temporary // it was no tool call that the server could not parse
	}

	got := exchanged{reply: result.reply, items: result.items, raw: a.raw.Bytes(), read: result.reply.Usage.InputTokens, reasoned: result.otherBytes > 0}
	if a.billable(result, failure) {
		got.reply.Usage = c.usage(result, len(body), a.hiddenTokens())
	}
	c.secrets.removeFromReply(&got.reply)
	got.reply.Refusal = c.secrets.clean(got.reply.Refusal)
	switch {
	case failure == nil:
		return got, nil
	case ctx.Err() != nil && failure.Temporary():
		return got, context.Cause(ctx)
	}
	failure.backend = c.name
	failure.problem.Cause = c.secrets.clean(failure.problem.Cause)
	return got, failure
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
