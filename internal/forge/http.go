package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/retry"
)

const maxAnswerBytes = 32 << 20

// timing says how long a forge is waited for.
type timing struct {
	answer    time.Duration // for one request
	pause     time.Duration // the first one between tries
	rateLimit time.Duration // the longest wait for a limit to lift
}

var usualTiming = timing{answer: 30 * time.Second, pause: 300 * time.Millisecond, rateLimit: 90 * time.Second}

// client follows a redirect only as the same request to the same server, since the token goes along.
var client = &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 5 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}}

// retrying repeats try for as long as the forge's failure may pass.
func (f *Forge) retrying(ctx context.Context, try func() error) error {
	policy := retry.Policy{First: f.timing.pause, Longest: 16 * f.timing.pause, Tries: 4, Jitter: 0.2}
	policy.Pause = func(err error, planned time.Duration) time.Duration {
		refused, ok := errors.AsType[*refusal](err)
		switch {
		case !ok:
			return planned
		case refused.wait > f.timing.rateLimit:
			return retry.Stop
		}
		return max(refused.wait, planned)
	}
	return policy.Do(ctx, func() error {
		err := try()
		if problem.CodeOf(err) == Unavailable {
			return err
		}
		return retry.Final(err)
	})
}

// call makes a request that can safely be repeated.
func (f *Forge) call(ctx context.Context, method, path string, body, answer any) error {
	return f.retrying(ctx, func() error {
		_, err := f.send(ctx, method, path, body, answer)
		return err
	})
}

// send makes one request. Both body and answer may be nil.
func (f *Forge) send(ctx context.Context, method, path string, body, answer any) (http.Header, error) {
	limited, cancel := context.WithTimeout(ctx, f.timing.answer)
	defer cancel()
	request, err := f.request(limited, method, path, body)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, f.unreachable(ctx, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, f.unreachable(ctx, err)
	}
	if response.StatusCode/100 != 2 {
		return nil, f.refused(request, response, data)
	}
	if answer != nil && json.Unmarshal(data, answer) != nil {
		return nil, problem.New(Unusable, checkEntry, "%s answered %s with something other than its API's JSON", f.URL(), request.URL.Path)
	}
	return response.Header, nil
}

func (f *Forge) request(ctx context.Context, method, path string, body any) (*http.Request, error) {
	fix := fmt.Sprintf("set %s to a token for %s, in the environment of the process that runs the job", f.tokenEnv, f.URL())
	if f.token == "" {
		return nil, problem.New(Unusable, fix, "there is no token, as %s is empty or not set", f.tokenEnv)
	}
	if strings.ContainsFunc(f.token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return nil, problem.New(Unusable, fix, "%s holds a space, a line break or another character that no token has", f.tokenEnv)
	}
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // it holds only text and booleans
	}
	request, err := http.NewRequestWithContext(ctx, method, f.api+path, bytes.NewReader(data))
	if err != nil {
		return nil, problem.New(Unusable, checkEntry, "no request can be made to %s: %w", f.URL(), err)
	}
	request.Header.Set("User-Agent", "code-runner")
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	f.dialect.authorize(request.Header, f.token)
	return request, nil
}

func (f *Forge) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return problem.New(Unavailable, tryLater, "%s did not answer within %s", f.URL(), f.timing.answer)
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return problem.New(Unavailable, "check that it is running and that this host can reach it", "cannot reach %s (%s)", f.URL(), f.Redact(err.Error()))
}

var nextLink = lazyregexp.New(`<([^>]*)>[^,<]*\brel="?next\b`)

// nextQuery returns the query of the next page, or "" if there is none. The rest of the
// link is not used: it may name another host, as it does behind many a proxy.
func nextQuery(header http.Header) string {
	link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
	if link == nil {
		return ""
	}
	_, query, _ := strings.Cut(link[1], "?")
	return query
}
