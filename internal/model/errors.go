package model

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/problem"
)

// ErrOverflow matches an *Error that says the conversation no longer fits the
// model's window. Sending it again cannot help.
var ErrOverflow = errors.New("the conversation does not fit the model's context window")

// ErrSlip matches an *Error that says the server could not read the model's tool
// call. The same request would draw the same slip, so the model has to be told.
var ErrSlip = errors.New("the model's tool call is malformed")

// Error is a backend's failure to give a reply. Its text holds no key.
type Error struct {
	backend    string
	problem    problem.Problem
	kind       kind
	retryAfter time.Duration // by a header
	status     int           // of HTTP, or 0
	said       complaint     // it may hold a key
	// response is set if the server answered with a status other than 200.
	response *errorResponse
}

// errorResponse is a server's own answer, for a gateway to pass on. It may hold a key.
type errorResponse struct {
	status int
	header http.Header
	body   []byte
}

// kind classes a failure by its remedy. providers.yaml says how servers word each.
type kind string

const (
	permanent    kind = ""
	temporary    kind = "temporary"
	limited      kind = "limited" // temporary, but for longer
	overflow     kind = "overflow"
	slip         kind = "slip"
	invalid      kind = "invalid" // the server will not take the request as it is
	blocked      kind = "blocked"
	noQuota      kind = "no_quota"
	badKey       kind = "bad_key"
	noTools      kind = "no_tools"
	misaddressed kind = "misaddressed"
	redirected   kind = "redirected"
)

const fixKey = "check the key in the variable that api_key_env names"

var fixes = map[kind]string{
	overflow:     "shorten the task, or use a model with a larger context window",
	blocked:      "the provider's policy forbids this request, so reword the task or use another backend",
	noQuota:      "add credit or quota to the account",
	badKey:       fixKey,
	noTools:      "set edit_format: text",
	misaddressed: "check base_url, api and model",
	redirected:   "redirects are not followed, so set base_url to the final address",
}

func newError(k kind, cause string) *Error {
	return &Error{kind: k, problem: problem.Problem{Cause: cause, Fix: fixes[k]}}
}

func (e *Error) Error() string {
	if e.backend == "" {
		return e.problem.Error()
	}
	return fmt.Sprintf("backend %q: %v", e.backend, &e.problem)
}

// Cause returns what went wrong in an *Error, without the backend's name or the fix.
func Cause(err error) string {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.problem.Cause
	}
	return err.Error()
}

// Temporary reports whether the same request may succeed later.
func (e *Error) Temporary() bool { return e.kind == temporary || e.kind == limited }

// Is makes errors.Is work with ErrOverflow and ErrSlip.
func (e *Error) Is(target error) bool {
	return target == ErrOverflow && e.kind == overflow || target == ErrSlip && e.kind == slip
}

// responseError describes a response whose status is not 200.
func responseError(response *http.Response, body []byte) *Error {
	e := serverError(response.StatusCode, body)
	e.response = &errorResponse{status: response.StatusCode, header: response.Header, body: body}
	switch advice := response.Header.Get("X-Should-Retry"); {
	case advice == "true" && e.kind == invalid:
		e.kind = temporary
	case advice == "false" && e.Temporary():
		e.kind = permanent
	}
	e.retryAfter = retryAfter(response.Header)
	if e.retryAfter > time.Minute {
		e.problem.Fix = cmp.Or(e.problem.Fix, "the server asks for a wait of "+e.retryAfter.Round(time.Second).String())
	}
	return e
}

// serverError describes what a server said. status is 0 for an error inside a stream.
func serverError(status int, body []byte) *Error {
	said := readComplaint(body)
	cause := "the server reported: " + said.message
	if status != 0 {
		cause = strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", status, said.message), ": ")
	} else if said.status >= 400 && said.status < 600 {
		status = said.status
	}
	e := newError(classify(status, said.words), cause)
	e.status, e.said = status, said
	return e
}

func classify(status int, words string) kind {
	for _, rule := range providers().Errors {
		if rule.fits(status, words) {
			return rule.Kind
		}
	}
	if status >= 500 || slices.Contains([]int{0, http.StatusRequestTimeout, http.StatusConflict}, status) {
		return temporary
	}
	return invalid
}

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
	return &Error{kind: temporary, problem: problem.Problem{Cause: "the reply is malformed: " + err.Error(), Fix: fixFormat}}
}

// Unusable returns the permanent failure of a backend that cannot be used as it is configured.
func Unusable(backend, message, fix string) error {
	return &Error{backend: backend, problem: problem.Problem{Cause: message, Fix: fix}}
}
