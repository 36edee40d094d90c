package chaos

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

// lab is one fleet: a remote, a scripted model, and a subject prefix of its own.
type lab struct {
	t       *testing.T
	nats    *cluster
	remote  *remote
	model   *scripted.Server
	witness *witness
	client  *fleet.Client
	js      jetstream.JetStream
	prefix  string
	configs map[string]string // the workers' config files, by the name that they commit under
	jobs    map[string]job    // those that were accepted, by id
}

type object = map[string]any

func newLab(t *testing.T, servers *cluster, settings object) *lab {
	model, err := scripted.Start()
	check(t, err)
	t.Cleanup(model.Close)
	l := &lab{
		t: t, nats: servers, remote: newRemote(t), model: model, jobs: map[string]job{},
		prefix: "LAB" + rand.Text()[:8], configs: map[string]string{},
	}
	l.witness = newWitness(t, l.remote)
	// So many attempts that a starved machine cannot turn a slow worker into worker_lost.
	fleetSettings := object{"subject_prefix": l.prefix, "replicas": len(servers.nodes), "ack_wait": "2s", "max_attempts": 10}
	maps.Copy(fleetSettings, settings)
	mode := config.ModeNamespaces
	if runtime.GOOS != "linux" {
		mode = config.ModeNone
	}
	for _, author := range []string{currentAuthor, releaseAuthor} {
		l.configs[author] = filepath.Join(t.TempDir(), "config.json")
		check(t, os.WriteFile(l.configs[author], l.encode(object{
			"repos": []string{l.remote.url}, "fleet": fleetSettings, "git": object{"author": author + " <fleet@example.com>"},
			"sandbox": object{"mode": mode, "services": []string{l.witness.address}}, "default_backend": "main",
			"backends": object{"main": object{"api": "openai-chat", "base_url": model.URL(), "model": "scripted"}},
		}), 0o600))
	}

	cfg, err := config.Load(l.configs[currentAuthor])
	check(t, err)
	cfg.StateDir = t.TempDir()
	l.client, err = fleet.Connect(t.Context(), cfg, servers.url(), nil)
	check(t, err)
	t.Cleanup(l.client.Close)
	nc, err := nats.Connect(servers.url(), nats.MaxReconnects(-1))
	check(t, err)
	t.Cleanup(nc.Close)
	l.js, err = jetstream.New(nc)
	check(t, err)
	return l
}

func (l *lab) encode(v any) []byte {
	data, err := json.Marshal(v)
	check(l.t, err)
	return data
}

// host returns a new state directory.
func (l *lab) host() string {
	dir, err := os.MkdirTemp("", "chaos-host-")
	check(l.t, err)
	l.t.Cleanup(func() {
		// A killed worker's git commands run to their end, and may still be writing.
		eventually(l.t, "a state directory to be removed", func() bool { return sandbox.RemoveAll(dir) == nil })
	})
	return dir
}

// launch starts a worker, and does not wait for it.
func (l *lab) launch(host, url string, slots int) *process {
	return l.launchAs(*binary, currentAuthor, host, url, slots)
}

func (l *lab) launchAs(program, author, host, url string, slots int) *process {
	return start(l.t, testenv.Env(l.t), program, "worker", "--config", l.configs[author], "--log-level", "debug",
		"--state-dir", host, "--nats", url, "--slots", fmt.Sprint(slots))
}

// worker starts a one-slot worker on a host of its own.
func (l *lab) worker() *process {
	l.t.Helper()
	return l.launch(l.host(), l.nats.url(), 1).says("ready")
}

func (l *lab) submit(j job) *scripted.Script {
	l.t.Helper()
	script := l.model.Script(j.marker(), j.round())
	data := l.encode(j.contract(l.remote.url, l.witness))
	// A submission that was not confirmed is repeated, as an orchestrator would.
	eventually(l.t, "a job to be accepted", func() bool {
		_, err := l.client.Submit(l.t.Context(), fleet.DefaultQueue, data)
		return err == nil
	})
	l.jobs[j.id] = j
	return script
}

func (l *lab) result(id string) *proto.Result {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), waitLimit)
	defer cancel()
	result, err := l.client.Wait(ctx, id, nil)
	check(l.t, err)
	return result
}

// unfinished counts the messages that are not yet acknowledged.
func (l *lab) unfinished() (count int, known bool) {
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Second)
	defer cancel()
	tasks, err := l.js.Stream(ctx, l.prefix+"_TASKS")
	if err != nil {
		return 0, false
	}
	return int(tasks.CachedInfo().State.Msgs), true
}

// drain waits for the queue to empty.
func (l *lab) drain() {
	l.t.Helper()
	eventually(l.t, "the queue to empty", func() bool {
		count, known := l.unfinished()
		return known && count == 0
	})
}

// audit waits for the queue to empty, and fails the test for each broken promise.
func (l *lab) audit() report {
	l.t.Helper()
	l.drain()
	seen := evidence{jobs: l.jobs, outcomes: l.outcomes(), history: l.remote.history(), pushed: l.remote.person.pushed, sightings: l.witness.sightings()}
	seen.leftInLine = l.leftInLine()
	found := audit(seen)
	shown := map[string]bool{}
	for _, b := range found.breaches {
		l.t.Error(b)
		if b.job != "" && !shown[b.job] {
			shown[b.job] = true
			l.logEvents(b.job)
		}
	}
	return found
}

func (l *lab) logEvents(id string) {
	var lines []string
	check(l.t, l.client.Events(l.t.Context(), id, func(e proto.Event) {
		lines = append(lines, fmt.Sprintf("%s %s: %s", e.Time.Format("15:04:05.000"), e.Stage, e.Message))
	}))
	l.t.Logf("events of %s:\n%s", id, strings.Join(lines, "\n"))
}

// outcomes returns every result in the stream, by job.
func (l *lab) outcomes() map[string][]string {
	byJob := map[string][]string{}
	subjects := proto.Subjects(l.prefix)
	var results jetstream.Stream
	var err error
	eventually(l.t, "the results stream", func() bool {
		results, err = l.js.Stream(l.t.Context(), l.prefix+"_RESULTS")
		return err == nil
	})
	for seq := uint64(1); ; {
		var msg *jetstream.RawStreamMsg
		eventually(l.t, "the next result", func() bool {
			msg, err = results.GetMsg(l.t.Context(), seq, jetstream.WithGetMsgSubject(subjects.Results("*")))
			return err == nil || errors.Is(err, jetstream.ErrMsgNotFound)
		})
		if err != nil {
			return byJob
		}
		id := msg.Subject[len(subjects.Results("")):]
		byJob[id] = append(byJob[id], string(msg.Data))
		seq = msg.Sequence + 1
	}
}

// expect fails the test unless a job ends for reason, where "" is a pass.
func (l *lab) expect(id string, reason proto.Reason) *proto.Result {
	l.t.Helper()
	r := l.result(id)
	if r.Reason != reason {
		l.t.Errorf("job %s ended as %s %s (%s), want reason %q", id, r.Status, r.Reason, r.Error, reason)
	}
	return r
}
