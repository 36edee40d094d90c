package model

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/problem"
)

// ErrOverflow matches an *Error that says the conversation no longer fits the
// model's window. Sending it again cannot help.
var ErrOverflow = errors.New("the conversation does not fit the model's context window")

// Error is a backend's failure to give a reply. Its text holds no key.
type Error struct {
	backend    string
	problem    problem.Problem
	kind       kind
	retryAfter time.Duration
	// response is set if the server answered with a status other than 200.
	response *errorResponse
}

// errorResponse is a server's own answer, for a gateway to pass on. It may hold a key.
type errorResponse struct {
	status int
	header http.Header
	body   []byte
}

type kind int

const (
	permanent kind = iota
	temporary
	overflow
)

func (e *Error) Error() string {
	if e.backend == "" {
		return e.problem.Error()
	}
	return fmt.Sprintf("backend %q: %v", e.backend, &e.problem)
}

// Temporary reports whether the same request may succeed later.
func (e *Error) Temporary() bool { return e.kind == temporary }

// Is makes errors.Is(err, ErrOverflow) work.
func (e *Error) Is(target error) bool { return target == ErrOverflow && e.kind == overflow }

const fixKey = "check the key in the variable that api_key_env names"

// Servers agree on neither status nor code for these, so the text decides.
var (
	overflowText = regexp.MustCompile(`(?i)context_length_exceeded|exceed_context_size|ContextWindowExceeded|` +
		`context_window_exceeded|maximum (context|prompt|input) length|(prompt|input) is too long|request_too_large|` +
		`exceeds? (the )?(available |model's |maximum )*context (window|size|length|limit)|` +
		`longer than the (model's |max(imum)? )+(context|input|model) length|` +
		`input token count.{0,20} exceeds the maximum|input tokens exceed the configured limit|` +
		`request too large for .{1,200} tokens per min`) // a 429 that no wait cures
	quotaText = regexp.MustCompile(`(?i)insufficient_quota|billing_error|billing_hard_limit|credit balance is too low|budget_exceeded`)
	keyText   = regexp.MustCompile(`(?i)authentication_?error|invalid_api_key|permission_error`)
	faultText = regexp.MustCompile(`(?i)invalid_request_error|invalid_prompt|not_found_error`)
)

// responseError describes a response whose status is not 200.
func responseError(response *http.Response, body []byte) *Error {
	e := serverError(response.StatusCode, body)
	e.response = &errorResponse{status: response.StatusCode, header: response.Header, body: body}
	switch response.Header.Get("X-Should-Retry") {
	case "true":
		if e.kind == permanent && e.problem.Fix == "" {
			e.kind = temporary
		}
	case "false":
		if e.kind == temporary {
			e.kind = permanent
		}
	}
	e.retryAfter = retryAfter(response.Header)
	if e.retryAfter > time.Minute {
		e.problem.Fix = cmp.Or(e.problem.Fix, "the server asks for a wait of "+e.retryAfter.Round(time.Second).String())
	}
	return e
}

// serverError classifies what a server said. status is 0 for an error inside a stream.
func serverError(status int, body []byte) *Error {
	message, code := errorFields(body)
	e := &Error{problem: problem.Problem{Cause: "the server reported: " + message}}
	if status != 0 {
		e.problem.Cause = strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", status, message), ": ")
	} else if code >= 400 && code < 600 {
		status = code
	}
	switch {
	case overflowText.Match(body) || status == http.StatusRequestEntityTooLarge:
		e.kind = overflow
		e.problem.Fix = "shorten the task, or use a model with a larger context window"
	case quotaText.Match(body) || status == http.StatusPaymentRequired:
		e.problem.Fix = "add credit or quota to the account"
	case keyText.Match(body) || status == http.StatusUnauthorized || status == http.StatusForbidden:
		e.problem.Fix = fixKey
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		e.problem.Fix = "check base_url, api and model"
	case status >= 300 && status < 400:
		e.problem.Fix = "redirects are not followed, so set base_url to the final address"
	case strings.Contains(message, "not support tools"):
		e.problem.Fix = "set edit_format: text"
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests,
		status >= 500, status == 0 && !faultText.Match(body):
		e.kind = temporary
	}
	return e
}

// errorFields finds the message and any numeric code, however they are nested.
func errorFields(body []byte) (message string, code int) {
	var fields struct{ Error, Message, Detail, Code json.RawMessage }
	if json.Unmarshal(body, &fields) != nil {
		return argumentText(body), 0
	}
	if present(fields.Error) && !present(fields.Message) {
		return errorFields(fields.Error)
	}
	code, _ = strconv.Atoi(argumentText(fields.Code)) // 0 for a code that is a word
	return cmp.Or(argumentText(fields.Message), argumentText(fields.Detail), string(body)), code
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

func transportError(err error) *Error {
	var located *url.Error
	if errors.As(err, &located) {
		err = located.Err // the URL may hold a key
	}
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) || errors.Is(err, http.ErrSchemeMismatch) {
		return &Error{problem: problem.Problem{Cause: err.Error(), Fix: "check base_url, and name a private authority in SSL_CERT_FILE"}}
	}
	return &Error{kind: temporary, problem: problem.Problem{Cause: err.Error(), Fix: "check that the server at base_url is up"}}
}

// malformed is for an event that is not the format's JSON, as when a stream is cut mid-line.
func malformed(err error) *Error {
	return &Error{kind: temporary, problem: problem.Problem{Cause: "the reply is malformed: " + err.Error(), Fix: "check that api is the format that the server speaks"}}
}

// Unusable returns the permanent failure of a backend that cannot be used as it is configured.
func Unusable(backend, message, fix string) error {
	return &Error{backend: backend, problem: problem.Problem{Cause: message, Fix: fix}}
}
