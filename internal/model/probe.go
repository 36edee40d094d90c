package model

import (
	"context"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
)

// unlistedStatuses are the answers of a server that does not list its models.
var unlistedStatuses = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}

// Probe checks a backend without spending a token: that any outside program
// exists, that the key is set, and that the server answers a request for its
// models without refusing the key. The error names the fix, but not the backend.
func Probe(ctx context.Context, backend config.Backend) error {
	if backend.API == config.APICommand {
		agent, err := backend.Agent.Resolve()
		if err != nil {
			return err
		}
		if _, err := exec.LookPath(agent.Program); err != nil {
			return Unusable("", "the program "+agent.Program+" was not found", "install it, or give its path in agent.program")
		}
		backend.API = agent.Speaks
	}
	c, err := New("", backend)
	if err != nil {
		return err
	}
	failure := c.listModels(ctx)
	if failure == nil {
		return nil
	}
	failure.problem.Cause = c.secrets.clean(failure.problem.Cause)
	return failure
}

func (c *Client) listModels(ctx context.Context) *Error {
	address := *c.url
	address.Path = strings.TrimSuffix(address.Path, c.path) + "/models"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return transportError(err)
	}
	request.Header = c.header.Clone()
	response, err := httpClient.Do(request)
	if err != nil {
		return transportError(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status is enough to go on
	failure := responseError(response, text)
	if slices.Contains(unlistedStatuses, response.StatusCode) && failure.kind != badKey {
		return nil
	}
	return failure
}
