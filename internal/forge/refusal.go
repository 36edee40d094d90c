package forge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	tryLater   = "try again later"
	checkEntry = "check the forge's kind and url in the config"
)

// refusal is an answer other than success. It is the Err of the problem that words it.
type refusal struct {
	status int
	words  string
	wait   time.Duration // how long a rate limit lasts
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", r.status, r.words), ": ")
}

// statusOf returns the HTTP status behind an error, or 0.
func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// refused classes an answer by its remedy.
func (f *Forge) refused(request *http.Request, response *http.Response, body []byte) error {
	r := &refusal{status: response.StatusCode, words: text.FitLine(f.Redact(wordsOf(body)), 300)}
	wait, limited := rateLimit(response, r.words)
	r.wait = wait
	switch {
	case limited && wait > 0:
		return problem.New(Unavailable, "try again in "+wait.Round(time.Second).String(), "the token has reached a rate limit of %s (%w)", f.URL(), r)
	case limited, r.status >= 500, r.status == http.StatusRequestTimeout:
		return problem.New(Unavailable, tryLater, "%s is not working now (%w)", f.URL(), r)
	case r.status == http.StatusUnauthorized:
		return problem.New(Unusable, "put a valid token in "+f.tokenEnv, "%s does not accept the token in %s (%w)", f.URL(), f.tokenEnv, r)
	case r.status == http.StatusForbidden:
		return problem.New(Unusable, "give the token, and its account, the right to read issues and to write to the repository and its pull requests",
			"%s does not let the token in %s do that (%w)", f.URL(), f.tokenEnv, r)
	case r.status/100 == 3:
		r.words = ""
		return problem.New(Unusable, "write the forge's present url in the config, and the repository's present URL in the job or its origin",
			"%s redirects to an address that the token is not sent to (%w)", f.URL(), r)
	}
	return problem.New(Unusable, checkEntry, "%s refused %s %s (%w)", f.URL(), request.Method, request.URL.EscapedPath(), r)
}

// rateLimit reports whether an answer is a rate limit, which on GitHub may be a 403,
// and how long the server asks us to wait.
func rateLimit(response *http.Response, words string) (wait time.Duration, limited bool) {
	header := response.Header
	after := header.Get("Retry-After")
	spent := header.Get("X-RateLimit-Remaining") == "0"
	named := strings.Contains(strings.ToLower(words), "rate limit")
	limited = response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusForbidden && (after != "" || spent || named)
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, limited
	}
	if date, err := http.ParseTime(after); err == nil {
		return time.Until(date), limited
	}
	if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && spent {
		return time.Until(time.Unix(reset, 0)), limited
	}
	if response.StatusCode == http.StatusForbidden && named { // GitHub asks for a minute where it names no time
		return time.Minute, true
	}
	return 0, limited
}

// wordsOf returns what an error's body says. A message may be a text, a list or a map.
func wordsOf(body []byte) string {
	var said struct {
		Message     any    `json:"message"`
		Error       string `json:"error"`
		Description string `json:"error_description"`
		Errors      []any  `json:"errors"`
	}
	_ = json.Unmarshal(body, &said) // a proxy's page has nothing worth showing
	words := cmp.Or(said.Description, said.Error)
	if said.Message != nil {
		words = fmt.Sprint(said.Message)
	}
	for _, detail := range said.Errors {
		if fields, ok := detail.(map[string]any); ok && fields["message"] != nil {
			detail = fields["message"]
		}
		words += fmt.Sprintf("; %v", detail)
	}
	return words
}
