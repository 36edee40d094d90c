package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/service"
)

// checkNATS finds nothing on a host that has never used NATS.
func checkNATS(ctx context.Context, cfg *config.Config, url string) []Finding {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	jobs, err := service.Connect(ctx, cfg, url, nil)
	switch {
	case errors.Is(err, service.ErrNoServer) && service.HasEmbedded(cfg):
		return []Finding{warning("NATS", &problem.Problem{Cause: "the embedded server is not running; `run` does not need it", Fix: "start `code-runner worker`"})}
	case errors.Is(err, service.ErrNoServer):
		return nil
	case err != nil:
		return []Finding{failed("NATS", &problem.Problem{Cause: err.Error()})}
	}
	defer jobs.Close()
	version, err := jobs.Probe(ctx)
	if err != nil {
		return []Finding{failed("NATS", &problem.Problem{Cause: err.Error(), Fix: "start the server with JetStream on (-js), and give this account some of it"})}
	}
	return []Finding{healthy("NATS", fmt.Sprintf("%s, version %s, with JetStream", jobs.URL(), version))}
}
