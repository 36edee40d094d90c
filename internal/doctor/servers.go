package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/model"
)

// patience is how long a program or a server has to answer.
const patience = 15 * time.Second

func checkDefaultBackend(cfg *config.Config) []Finding {
	switch _, _, err := cfg.Backend(""); {
	case errors.Is(err, config.ErrNoBackend):
		return []Finding{{"backend", Warning, "none is configured", "pass --model PROVIDER/NAME, or add one under backends in the config"}}
	case err != nil:
		return []Finding{{"backend", Warning, err.Error(), ""}}
	}
	return nil
}

func checkBackend(ctx context.Context, name string, backend config.Backend) Finding {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	name = "backend " + name
	if err := model.Probe(ctx, backend); err != nil {
		return Finding{name, Failed, err.Error(), ""}
	}
	detail := fmt.Sprintf("the server for %s answers", backend.Model)
	if backend.APIKeyEnv != "" {
		detail += ", and " + backend.APIKeyEnv + " is set"
	}
	return Finding{name, OK, detail, ""}
}

// checkNATS finds nothing on a host that has never used NATS.
func checkNATS(ctx context.Context, cfg *config.Config, url string) []Finding {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client, err := fleet.Connect(ctx, cfg, url, nil)
	_, noToken := os.Stat(filepath.Join(cfg.StateDir, "nats.token"))
	switch {
	case errors.Is(err, fleet.ErrNoServer) && noToken == nil:
		return []Finding{{"NATS", Warning, "the embedded server is not running; `run` does not need it", "start `code-runner worker`"}}
	case errors.Is(err, fleet.ErrNoServer):
		return nil
	case err != nil:
		return []Finding{{"NATS", Failed, err.Error(), ""}}
	}
	defer client.Close()
	version, err := client.Probe(ctx)
	if err != nil {
		return []Finding{{"NATS", Failed, err.Error(), "start the server with JetStream on (-js), and give this account some of it"}}
	}
	return []Finding{{"NATS", OK, fmt.Sprintf("%s, version %s, with JetStream", client.URL(), version), ""}}
}
