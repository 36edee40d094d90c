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
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

const reachPatience = 10 * time.Second

// unmetPrecondition says which of the task's preconditions fails first, and why.
// They are checked on this host, on the task's base.
func (a *attempt) unmetPrecondition(ctx context.Context) string {
	for i, c := range a.task.Preconditions {
		if err := a.meet(ctx, i, c); err != nil {
			return git.Redact(fmt.Sprintf("the precondition %s %s failed: %v", c.Type, c.Target, err))
		}
	}
	return ""
}

func (a *attempt) meet(ctx context.Context, index int, c plan.Precondition) error {
	env := variables(a.plan, a.task)
	switch c.Type {
	case plan.EnvVarSet:
		value, declared := env[c.Target]
		if value == "" && (declared || os.Getenv(c.Target) == "") {
			return errors.New("it is unset or empty")
		}
	case plan.ServiceReachable:
		return reach(ctx, expand(c.Target, env))
	case plan.PathExists:
		place, err := a.workspace(ctx)
		if err != nil {
			return err
		}
		if _, err := os.Stat(absolute(place.dir, place.relocate(expand(c.Target, env)))); err != nil {
			return errors.Unwrap(err)
		}
	default:
		check := proto.Check{Command: c.Target, TestResults: proto.TestResultsOff}
		if v := a.judgeOnHost(ctx, fmt.Sprintf("precondition-%d", index+1), check); !v.Passed {
			return errors.New(strings.TrimSuffix(v.Why+": "+strings.TrimSpace(v.Excerpt(200)), ": "))
		}
	}
	return nil
}

// reach wants a connection for a tcp:// address, and a 2xx answer for any other.
func reach(ctx context.Context, address string) error {
	ctx, stop := context.WithTimeout(ctx, reachPatience)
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
	if failed, ok := errors.AsType[*url.Error](err); ok { // which would quote the expanded URL
		return fmt.Errorf("%w; for a service that does not speak HTTP, write tcp://", failed.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}
