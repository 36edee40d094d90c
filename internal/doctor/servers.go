package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/service"
)

// answerTimeout is how long a program or a server has to answer.
const answerTimeout = 15 * time.Second

func checkDefaultBackend(cfg *config.Config) []Finding {
	_, _, err := cfg.Backend("")
	switch {
	case errors.Is(err, config.ErrNoBackend):
		return []Finding{warning("backend", &problem.Problem{Cause: "none is configured", Fix: "pass --model PROVIDER/NAME, or add one under backends in the config"})}
	case err != nil:
		return []Finding{warning("backend", &problem.Problem{Cause: err.Error()})}
	}
	return nil
}

func checkBackend(ctx context.Context, name string, backend config.Backend) Finding {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	name = "backend " + name
	if err := model.Probe(ctx, backend); err != nil {
		return failed(name, &problem.Problem{Cause: err.Error()})
	}
	detail := fmt.Sprintf("the server for %s answers", backend.Model)
	if backend.APIKeyEnv != "" {
		detail += ", and " + backend.APIKeyEnv + " is set"
	}
	return healthy(name, detail)
}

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
