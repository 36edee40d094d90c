package embedded_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
)

func TestMain(m *testing.M) { Main(m) }

func TestTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	cfg, ctx := config.Default(), t.Context()
	cfg.StateDir = t.TempDir()
	_, err := fleet.Connect(ctx, cfg, "", nil)
	WantIs(t, err, fleet.ErrNoServer)

	var log strings.Builder
	first := Must(embedded.Start(cfg.StateDir, "127.0.0.1:0", hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Trace})))
	defer first.Close()
	if mode := Must(os.Stat(filepath.Join(cfg.StateDir, fleet.TokenFile))).Mode(); mode != 0o600 {
		t.Errorf("the token's mode is %s", mode)
	}
	stranger := *cfg
	stranger.StateDir = t.TempDir()
	_, err = fleet.Connect(ctx, &stranger, first.URL(), nil)
	WantError(t, err, "Authorization")
	_, err = embedded.Start(cfg.StateDir, "127.0.0.1:0", nil)
	WantError(t, err, "--nats "+first.URL())
	_, err = embedded.Start(stranger.StateDir, strings.TrimPrefix(first.URL(), "nats://"), nil)
	WantError(t, err, "is in use")

	client := Must(fleet.Connect(ctx, cfg, first.URL(), nil))
	id := Must(client.Submit(ctx, "", []byte("{}")))
	client.Close()
	first.Close()
	if token := Must(fleet.ReadSecret(filepath.Join(cfg.StateDir, fleet.TokenFile))); strings.Contains(log.String(), "ready") || strings.Contains(log.String(), token) {
		t.Errorf("the log holds the token or the worker's word:\n%s", &log)
	}

	second := Must(embedded.Start(cfg.StateDir, "127.0.0.1:0", nil))
	defer second.Close()
	client = Must(fleet.Connect(ctx, cfg, "", nil))
	defer client.Close()
	if job := Must(client.Job(ctx, id)); job.State != fleet.StateQueued {
		t.Errorf("after a restart the job is %+v", job)
	}
}
