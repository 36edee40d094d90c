package embedded_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
)

const tasksFolder = "nats/jetstream/$G/streams/CODERUNNER_TASKS"

// serverWithAJob makes the test parallel.
func serverWithAJob(t *testing.T) (*embedded.Server, *fleet.Client, *config.Config) {
	t.Parallel()
	cfg := config.Default()
	cfg.StateDir = t.TempDir()
	server := Must(embedded.Start(cfg.StateDir, "127.0.0.1:0", nil))
	t.Cleanup(server.Close)
	client := Must(fleet.Connect(t.Context(), cfg, "", nil))
	t.Cleanup(client.Close)
	Must(client.Submit(t.Context(), "", []byte("{}")))
	return server, client, cfg
}

// wipe deletes a folder under a running server. It first moves it aside, since the server
// makes its files again, and could do so in a folder that is only half removed.
func wipe(t *testing.T, folder string) {
	t.Helper()
	aside := filepath.Join(t.TempDir(), "aside")
	Check(t, os.Rename(folder, aside))
	Check(t, os.RemoveAll(aside))
}

func TestADeletedStoreIsMadeAgain(t *testing.T) {
	for name, deleted := range map[string]string{"the state directory": "", "the store": "nats", "one stream": tasksFolder} {
		t.Run(name, func(t *testing.T) {
			server, client, cfg := serverWithAJob(t)
			wipe(t, filepath.Join(cfg.StateDir, deleted))
			Eventually(t, "the lost job to be forgotten", func() bool {
				status, err := client.Status(t.Context())
				return err == nil && len(status.Queues) == 0
			})
			newcomer := Must(fleet.Connect(t.Context(), cfg, "", nil)) // by the address and token on disk
			defer newcomer.Close()
			id := Must(newcomer.Submit(t.Context(), "", []byte("{}")))
			_, err := embedded.Start(cfg.StateDir, "127.0.0.1:0", nil)
			WantError(t, err, "another worker")

			server.Close()
			restarted := Must(embedded.Start(cfg.StateDir, strings.TrimPrefix(server.URL(), "nats://"), nil))
			defer restarted.Close()
			Must(client.Job(t.Context(), id))
		})
	}
}

func TestAServerWhoseFolderAnotherHasTakenFails(t *testing.T) {
	server, _, cfg := serverWithAJob(t)
	elsewhere := t.TempDir()
	other := Must(embedded.Start(elsewhere, "127.0.0.1:0", nil))
	defer other.Close()
	for _, name := range []string{fleet.AddressFile, "nats.lock"} {
		Check(t, os.Link(filepath.Join(elsewhere, name), filepath.Join(cfg.StateDir, "new")))
		Check(t, os.Rename(filepath.Join(cfg.StateDir, "new"), filepath.Join(cfg.StateDir, name)))
	}
	WantError(t, Receive(t, "the server to give up", server.Failed()), "another worker serves NATS")
	server.Close()
	if address := Must(fleet.ReadSecret(filepath.Join(cfg.StateDir, fleet.AddressFile))); address != other.URL() {
		t.Errorf("the address on disk is %q, want the other server's", address)
	}
}

func TestAReopenedStoreServesEachRequestOnce(t *testing.T) {
	server, client, cfg := serverWithAJob(t)
	nc := Must(nats.Connect(server.URL(), nats.Token(Must(fleet.ReadSecret(filepath.Join(cfg.StateDir, fleet.TokenFile)))), nats.NoReconnect()))
	defer nc.Close()
	wipe(t, filepath.Join(cfg.StateDir, "nats"))
	Eventually(t, "the lost job to be forgotten", func() bool {
		status, err := client.Status(t.Context())
		return err == nil && len(status.Queues) == 0
	})

	// Only the first answer reaches a client, but the server tells of each request that it serves.
	served := Must(nc.SubscribeSync("$JS.EVENT.ADVISORY.API"))
	Must(nc.Request("$JS.API.STREAM.CREATE.X", []byte(`{"name": "X"}`), Longest))
	isServedWithin := func(limit time.Duration) bool {
		for {
			told, err := served.NextMsg(limit)
			if err != nil || bytes.Contains(told.Data, []byte("STREAM.CREATE.X")) { // it may still be telling of earlier requests
				return err == nil
			}
		}
	}
	if first, second := isServedWithin(Longest), isServedWithin(200*time.Millisecond); !first || second {
		t.Errorf("served: %v; served again: %v", first, second)
	}
}

func TestAFullStoreWorksAgainOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	if !testenv.InOwnMounts(t) {
		return
	}
	disk, cfg, ctx := testenv.NewDisk(t, "size=8m"), config.Default(), t.Context()
	cfg.StateDir = disk.Dir
	server := Must(embedded.Start(cfg.StateDir, "127.0.0.1:0", nil))
	defer server.Close()
	client := Must(fleet.Connect(ctx, cfg, "", nil))
	defer client.Close()
	before := Must(client.Submit(ctx, "", []byte("{}")))
	waited := make(chan error, 1)
	go func() {
		_, err := client.Wait(ctx, before, nil)
		waited <- err
	}()

	disk.Fill(0)
	large := []byte(`{"prompt": "` + strings.Repeat("x", 64<<10) + `"}`)
	brief, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := client.Submit(brief, "", large); err == nil {
		t.Fatal("a full disk took a job")
	}
	disk.Free()
	var after string
	Eventually(t, "a job to be taken", func() bool {
		after, _ = client.Submit(ctx, "", large)
		return after != ""
	})
	Must(client.Job(ctx, before))
	Must(client.Job(ctx, after))
	if len(waited) > 0 {
		t.Errorf("a wait for a job ended with %v", <-waited)
	}
}
