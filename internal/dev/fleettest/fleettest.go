// Package fleettest is what the tests of the fleet, its worker and its embedded server share.
package fleettest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

// Main is a package's TestMain.
func Main(m *testing.M) {
	testenv.IgnoreGitConfig()
	_ = flag.Set("test.parallel", "8") // these tests mostly wait; the command line still wins
	goleak.VerifyTestMain(m)
}

// Longest bounds every wait. It is never part of what a test asserts.
const Longest = 2 * time.Minute

// Object is a JSON object.
type Object = map[string]any

// Rig is a real server, repository and sandbox, with a scripted model.
type Rig struct {
	T      *testing.T
	Client *fleet.Client
	Config *config.Config
	URL    string // with any login
	Repo   *testenv.Repo
	Model  *scripted.Server

	js jetstream.JetStream
}

// NewRig makes the test parallel, and connects to an embedded server.
func NewRig(t *testing.T, change ...func(*config.Config)) *Rig {
	t.Parallel()
	return SerialRig(t, change...)
}

// SerialRig is NewRig for a test that is parallel already, or must not be.
func SerialRig(t *testing.T, change ...func(*config.Config)) *Rig {
	r := bareRig(t, change...)
	server, err := embedded.Start(r.Config.StateDir, "127.0.0.1:0", nil)
	Check(t, err)
	t.Cleanup(server.Close)
	r.URL = "nats://" + Must(fleet.ReadSecret(filepath.Join(r.Config.StateDir, fleet.TokenFile))) + "@" + server.URL()[len("nats://"):]
	r.Client = r.Connect(r.Config, "")
	return r
}

// RigWithoutServer is NewRig without the server and the client.
func RigWithoutServer(t *testing.T, change ...func(*config.Config)) *Rig {
	t.Parallel()
	return bareRig(t, change...)
}

func bareRig(t *testing.T, change ...func(*config.Config)) *Rig {
	r := &Rig{T: t, Config: config.Default(), Model: Must(scripted.Start())}
	t.Cleanup(r.Model.Close)
	r.Repo = testenv.NewRepo(t, map[string]string{"README": "start\n"})
	r.Config.StateDir = StateDir(t)
	r.Config.Repos = []string{r.Repo.Dir}
	r.Config.DefaultBackend = "main"
	r.Config.Backends = map[string]config.Backend{"main": {API: "openai-chat", BaseURL: r.Model.URL(), Model: "scripted"}}
	if runtime.GOOS != "linux" {
		r.Config.Sandbox.Mode = config.ModeNone
	}
	for _, f := range change {
		f(r.Config)
	}
	return r
}

// AckWait changes a rig's config.
func AckWait(d time.Duration) func(*config.Config) {
	return func(cfg *config.Config) { cfg.Fleet.AckWait = d }
}

// StateDir returns a folder that is removed even if a sandbox has used it.
func StateDir(t *testing.T) string {
	dir := t.TempDir()
	t.Cleanup(func() { Check(t, sandbox.RemoveAll(dir)) })
	return dir
}

// Connect returns another client, which lasts as long as the test.
func (r *Rig) Connect(cfg *config.Config, url string) *fleet.Client {
	r.T.Helper()
	client, err := fleet.Connect(r.T.Context(), cfg, url, nil)
	Check(r.T, err)
	r.T.Cleanup(client.Close)
	return client
}

// JobText is a patch-only job that writes the file id. A nil field is left out.
func (r *Rig) JobText(id string, fields Object) []byte {
	job := Object{
		"job_id": id, "task_id": "task", "prompt": "Write <" + id + ">", "cwd": r.Repo.Dir,
		"allowlist": []string{id}, "definition_of_done": Object{"command": "test -s " + id}, "max_rounds": 1,
	}
	maps.Copy(job, fields)
	maps.DeleteFunc(job, func(_ string, value any) bool { return value == nil })
	return Must(json.Marshal(job))
}

// Script makes the model do the job id, once before has returned.
func (r *Rig) Script(id string, before func(context.Context)) *scripted.Script {
	return r.Model.Script("<"+id+">", scripted.Round{Calls: []scripted.Call{scripted.Write(id, "text\n")}, Before: before})
}

// Enqueue submits a job and returns its id.
func (r *Rig) Enqueue(queue string, job []byte) string {
	r.T.Helper()
	id, err := r.Client.Submit(r.T.Context(), queue, job)
	Check(r.T, err)
	return id
}

// Expect waits for a job's result, which must have this status.
func (r *Rig) Expect(id string, status proto.Status) *proto.Result {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), Longest)
	defer cancel()
	result, err := r.Client.Wait(ctx, id, nil)
	Check(r.T, err)
	if result.Status != status {
		r.T.Fatalf("job %s ended as %s %s (%s), want %s", id, result.Status, result.Reason, result.Error, status)
	}
	return result
}

// Queued counts the messages in all queues.
func (r *Rig) Queued() int {
	return int(Must(r.JetStream().Stream(r.T.Context(), "CODERUNNER_TASKS")).CachedInfo().State.Msgs)
}

// Published returns what the streams hold on subject.
func (r *Rig) Published(subject string) (all []string) {
	ctx, js := r.T.Context(), r.JetStream()
	stream := Must(js.Stream(ctx, Must(js.StreamNameBySubject(ctx, subject))))
	seq := uint64(1)
	for {
		msg, err := stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return all
		}
		Check(r.T, err)
		all = append(all, string(msg.Data))
		seq = msg.Sequence + 1
	}
}

// JetStream is the server as a client in any language sees it, logged in as a worker.
func (r *Rig) JetStream() jetstream.JetStream {
	if r.js == nil {
		nc := Must(nats.Connect(r.URL, nats.CustomInboxPrefix(cmp.Or(r.Config.Fleet.NATS.InboxPrefix, "_INBOX"))))
		r.T.Cleanup(nc.Close)
		r.js = Must(jetstream.New(nc))
	}
	return r.js
}

// Gate holds the model's requests until Open is closed.
type Gate struct{ Reached, Open chan struct{} }

// NewGate returns a Gate that holds.
func NewGate() Gate { return Gate{make(chan struct{}, 100), make(chan struct{})} }

// Wait is for a round's Before. It sends on Reached.
func (g Gate) Wait(ctx context.Context) {
	g.Reached <- struct{}{}
	select {
	case <-g.Open:
	case <-ctx.Done():
	}
}

// Eventually polls until holds is true.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Longest); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", Longest, what)
		}
	}
}

// Receive waits for one value.
func Receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Longest):
		t.Fatalf("waited %s for %s", Longest, what)
	}
	return value
}

// Check stops the test at an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError checks that err has a text.
func WantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

// Must panics at an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TempFile returns the path of a file that holds text.
func TempFile(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(path, text, 0o600))
	return path
}

// OutsideServer starts a server from a config file, on loopback, and returns its host and port.
func OutsideServer(t *testing.T, conf string) string {
	t.Helper()
	return StartOutside(t, conf).Addr().String()
}

// StartOutside is OutsideServer for a test that needs the server itself.
func StartOutside(t *testing.T, conf string) *server.Server {
	t.Helper()
	options, err := server.ProcessConfigFile(conf)
	Check(t, err)
	options.Host, options.Port, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, t.TempDir(), true
	options.JetStreamMaxStore = 1 << 40
	s := Must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	Eventually(t, "the server", func() bool { return s.ReadyForConnections(time.Second) })
	return s
}

// WantIs checks that err is or wraps want.
func WantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}
