package model

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// Client reaches one backend's model. It makes one request at a time.
type Client struct {
	// OnRetry, if set, hears of each failure that is about to be retried.
	OnRetry func(err error, wait time.Duration)
	// OnChange, if set, hears why a request is about to be made again in another way.
	OnChange func(reason string)
	// MayRepeat, if set, is asked before a request is made again for a reply on which
	// that much has been spent in vain. Its error ends the call.
	MayRepeat func(spent proto.Usage) error

	name    string
	backend config.Backend
	format  format
	path    string // of the endpoint, below base_url
	url     *url.URL
	header  http.Header
	secrets secrets
	learnt  lessons
	reached bool // the server has answered at least once
	hurry   bool // tests set this, so that retries do not wait
}

// New returns a client for the backend called name, with its key from the
// environment. It makes no request. The error is an *Error.
func New(name string, backend config.Backend) (*Client, error) {
	c := &Client{name: name, backend: backend, learnt: lessons{refused: map[string]bool{}}}
	address, err := url.Parse(backend.BaseURL)
	if err != nil || address.Host == "" {
		return nil, &Error{backend: name, problem: problem.Problem{Cause: "base_url is not a URL", Fix: "correct it in the config"}}
	}
	switch backend.API {
	case config.APIOpenAIChat:
		c.path = "/chat/completions"
		c.format = chat{
			cacheKey:     slices.Contains(providers().CacheKeyHosts, address.Hostname()),
			cacheMarkers: providers().CacheMarkerModels.in(backend.Model),
		}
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

// RoleHeader names, on each request, what the model is being asked for. It is for proxies and scripts.
const RoleHeader = "X-Code-Runner-Role"

// SetRole sets the [RoleHeader] of the client's requests.
func (c *Client) SetRole(role proto.Role) { c.header.Set(RoleHeader, string(role)) }

// request is what an exchange sends, on each of its tries.
type request struct {
	body  object
	spent proto.Usage // on earlier requests for the same reply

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
	reply    Reply       // with the usage of the last try
	items    []any       // the provider's own items that stand for the reply in history
	raw      []byte      // the response's body
	read     int64       // the server's own count of the input, or 0
	reasoned bool        // the reply came with reasoning
	spent    proto.Usage // on all tries, and before them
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
