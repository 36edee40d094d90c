package embedded_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
)

func TestQueuedJobsOutliveDamagedMetadata(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"empty":  func([]byte) []byte { return nil },
		"cut":    func(data []byte) []byte { return data[:min(3, len(data))] },
		"zeroed": func(data []byte) []byte { return make([]byte, len(data)) },
	}
	kinds := map[string][]string{
		"consumer state":    {"obs/default/o.dat"},
		"consumer settings": {"obs/default/meta.*"},
		"stream settings":   {"meta.*"},
		"all":               {"obs/default/*", "meta.*", "msgs/index.db"},
	}
	for kind, patterns := range kinds {
		for how, damage := range damages {
			t.Run(kind+" "+how, func(t *testing.T) {
				server, client, cfg := serverWithAJob(t)
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				defer cancel()
				Check(t, client.SetUpQueues(ctx, fleet.DefaultQueue))
				Must(client.Queue(fleet.DefaultQueue).Next(ctx)).Acknowledge(ctx)
				queued := Must(client.Submit(ctx, "", []byte("{}")))
				client.Close()
				server.Close()
				folder := filepath.Join(cfg.StateDir, tasksFolder)
				for _, pattern := range patterns {
					files := Must(filepath.Glob(filepath.Join(folder, pattern)))
					if len(files) == 0 {
						t.Fatalf("the store has no %s", pattern)
					}
					for _, file := range files {
						Check(t, os.WriteFile(file, damage(Must(os.ReadFile(file))), 0o600))
					}
				}

				server = Must(embedded.Start(cfg.StateDir, "127.0.0.1:0", nil))
				defer server.Close()
				client = Must(fleet.Connect(ctx, cfg, "", nil))
				defer client.Close()
				Check(t, client.SetUpQueues(ctx, fleet.DefaultQueue))
				if msg := Must(client.Queue(fleet.DefaultQueue).Next(ctx)); msg == nil || msg.Ticket.JobID != queued {
					t.Errorf("got %+v, want the job %s", msg, queued)
				}
				for _, file := range []string{"meta.inf", "obs/default/meta.inf"} {
					if data := Must(os.ReadFile(filepath.Join(folder, file))); !json.Valid(data) {
						t.Errorf("%s is still damaged: %q", file, data)
					}
				}
			})
		}
	}
}

func TestAStreamThatCannotBeOpenedIsNamed(t *testing.T) {
	server, _, cfg := serverWithAJob(t)
	server.Close()
	folder := filepath.Join(cfg.StateDir, tasksFolder)
	Check(t, os.RemoveAll(filepath.Join(folder, "msgs")))
	Check(t, os.WriteFile(filepath.Join(folder, "msgs"), nil, 0o600))
	_, err := embedded.Start(cfg.StateDir, "127.0.0.1:0", nil)
	WantError(t, err, folder)
}
