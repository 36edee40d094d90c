package execute

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

const reachTimeout = 10 * time.Second

// checkPreconditions says which of the task's preconditions fails first, and why.
// They are checked on this host, on the task's base.
func (h *host) checkPreconditions(ctx context.Context) error {
	for i, c := range h.task.Preconditions {
		if err := h.checkPrecondition(ctx, fmt.Sprintf("precondition-%d", i+1), c); err != nil {
			return errors.New(git.Redact(fmt.Sprintf("the precondition %s %s failed: %v", c.Type, c.Target, err)))
		}
	}
	return nil
}

func (h *host) checkPrecondition(ctx context.Context, name string, c plan.Precondition) error {
	switch c.Type {
	case plan.EnvVarSet:
		value, declared := h.variables[c.Target]
		if value == "" && (declared || os.Getenv(c.Target) == "") {
			return errors.New("it is unset or empty")
		}
	case plan.ServiceReachable:
		return reach(ctx, expand(c.Target, h.variables))
	case plan.PathExists:
		w, err := h.workspace(ctx)
		if err != nil {
			return err
		}
		if _, err := os.Stat(hostpath.From(w.dir, w.relocate(expand(c.Target, h.variables)))); err != nil {
			return errors.Unwrap(err)
		}
	default:
		verdict := h.judge(ctx, name, proto.Check{Command: c.Target, TestResults: proto.TestResultsOff})
		if !verdict.Passed {
			return errors.New(strings.TrimSuffix(verdict.Why+": "+strings.TrimSpace(verdict.Excerpt(200)), ": "))
		}
	}
	return nil
}

// reach wants a connection for a tcp:// address, and a 2xx answer for any other.
func reach(ctx context.Context, address string) error {
	ctx, stop := context.WithTimeout(ctx, reachTimeout)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.New("it is not a URL")
	}
	if request.URL.Scheme == "tcp" {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", request.URL.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok { // its own text quotes the URL, which may hold a secret
		return fmt.Errorf("%w; for a service that does not speak HTTP, write tcp://", failed.Err)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}
