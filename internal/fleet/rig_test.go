package fleet

import (
	"context"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	_ = flag.Set("test.parallel", "8") // these tests mostly wait; the command line still wins
	goleak.VerifyTestMain(m)
}

// longest bounds every wait. It is never part of what a test asserts.
const longest = 2 * time.Minute

type object = map[string]any

// rig is a real server, repository and sandbox, with a scripted model.
type rig struct {
	*Client
	t     *testing.T
	cfg   *config.Config
	url   string // with any login
	repo  *testenv.Repo
	model *scripted.Server
}

func newRig(t *testing.T, change ...func(*config.Config)) *rig {
	r := rigWithoutServer(t, change...)
	server, err := Embed(r.cfg.StateDir, "127.0.0.1:0", nil)
	check(t, err)
	t.Cleanup(server.Close)
	r.url = "nats://" + must(readSecret(filepath.Join(r.cfg.StateDir, TokenFile))) + "@" + server.URL()[len("nats://"):]
	r.Client = r.connect(r.cfg, "")
	return r
}

func rigWithoutServer(t *testing.T, change ...func(*config.Config)) *rig {
	t.Parallel()
	r := &rig{t: t, cfg: config.Default(), model: must(scripted.Start())}
	t.Cleanup(r.model.Close)
	r.repo = testenv.NewRepo(t, map[string]string{"README": "start\n"})
	r.cfg.StateDir, r.cfg.Repos, r.cfg.DefaultBackend = stateDir(t), []string{r.repo.Dir}, "main"
	r.cfg.Backends = map[string]config.Backend{"main": {API: "openai-chat", BaseURL: r.model.URL(), Model: "scripted"}}
	if runtime.GOOS != "linux" {
		r.cfg.Sandbox.Mode = config.ModeNone
	}
	for _, f := range change {
		f(r.cfg)
	}
	return r
}

func ackWait(d time.Duration) func(*config.Config) {
	return func(cfg *config.Config) { cfg.Fleet.AckWait = d }
}

func stateDir(t *testing.T) string {
	dir := t.TempDir()
	t.Cleanup(func() { check(t, sandbox.RemoveAll(dir)) })
	return dir
}

func (r *rig) connect(cfg *config.Config, url string) *Client {
	r.t.Helper()
	client, err := Connect(r.t.Context(), cfg, url, nil)
	check(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

// worker runs one until the test ends, with a connection and a state directory of its own.
func (r *rig) worker(slots int, queues ...string) *Worker {
	r.t.Helper()
	cfg := *r.cfg
	cfg.StateDir = stateDir(r.t)
	w, err := NewWorker(r.connect(&cfg, r.url), WorkerOptions{Config: &cfg, Slots: slots, Queues: queues})
	check(r.t, err)
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.Run(r.t.Context()); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(running.Wait)
	eventually(r.t, "the worker to start", func() bool { return w.ready.Load() || r.t.Failed() })
	return w
}

// job is a patch-only job that writes the file id. A nil field is left out.
func (r *rig) job(id string, fields object) []byte {
	job := object{
		"job_id": id, "task_id": "task", "prompt": "Write <" + id + ">", "cwd": r.repo.Dir,
		"allowlist": []string{id}, "definition_of_done": object{"command": "test -s " + id}, "max_rounds": 1,
	}
	maps.Copy(job, fields)
	maps.DeleteFunc(job, func(_ string, value any) bool { return value == nil })
	return must(json.Marshal(job))
}

func (r *rig) script(id string, before func(context.Context)) *scripted.Script {
	return r.model.Script("<"+id+">", scripted.Round{Calls: []scripted.Call{scripted.Write(id, "text\n")}, Before: before})
}

func (r *rig) submit(queue string, job []byte) string {
	r.t.Helper()
	id, err := r.Submit(r.t.Context(), queue, job)
	check(r.t, err)
	return id
}

func (r *rig) expect(id string, status proto.Status) *proto.Result {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), longest)
	defer cancel()
	result, err := r.Wait(ctx, id, nil)
	check(r.t, err)
	if result.Status != status {
		r.t.Fatalf("job %s ended as %s %s (%s), want %s", id, result.Status, result.Reason, result.Error, status)
	}
	return result
}

func (r *rig) queued() int { return int(must(r.subjectsOf(r.t.Context(), r.tasks, "")).Msgs) }

// published returns what the results stream holds on subject.
func (r *rig) published(subject string) (all []string) {
	must(r.each(r.t.Context(), r.results, subject, 1, func(msg *jetstream.RawStreamMsg) { all = append(all, string(msg.Data)) }))
	return all
}

// gate holds the model's requests until it is opened.
type gate struct{ reached, open chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 100), make(chan struct{})} }

func (g gate) wait(ctx context.Context) {
	g.reached <- struct{}{}
	select {
	case <-g.open:
	case <-ctx.Done():
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(longest); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", longest, what)
		}
	}
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(longest):
		t.Fatalf("waited %s for %s", longest, what)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
