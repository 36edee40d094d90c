package worker

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/proto"
)

const examples = "../../../docs/examples/"

// roleRig runs a worker on the documented server. Its own client is the orchestrator.
type roleRig struct {
	*Rig
	address string
	log     *refusals
}

func newRoleRig(t *testing.T) roleRig {
	r := roleRig{Rig: RigWithoutServer(t), log: &refusals{}}
	const passwords = "WORKER_PASSWORD: secret\nORCHESTRATOR_PASSWORD: secret\nPLANNER_PASSWORD: secret\n"
	r.address = OutsideServer(t, TempFile(t, append([]byte(passwords), Must(os.ReadFile(examples+"nats-server.conf"))...)))
	r.Client = r.as("orchestrator")
	r.URL = r.urlOf("worker")
	r.Config.Fleet.NATS.InboxPrefix = "_INBOX_worker"
	return r
}

func (r roleRig) urlOf(role string) string { return "nats://" + role + ":secret@" + r.address }

func (r roleRig) as(role string) *fleet.Client {
	cfg := *r.Config
	cfg.Fleet.NATS = config.NATS{InboxPrefix: "_INBOX_" + role}
	cfg.Fleet.AckWait = 6 * time.Second
	client := Must(fleet.Connect(r.T.Context(), &cfg, r.urlOf(role), r.log.logger(role)))
	r.T.Cleanup(client.Close)
	return client
}

// refusals collects the log lines in which the server refuses a permission.
type refusals struct {
	mu    sync.Mutex
	lines string
}

func (r *refusals) logger(role string) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: role, Output: r})
}

func (r *refusals) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if strings.Contains(string(line), "Permissions Violation") {
		r.lines += string(line)
	}
	return len(line), nil
}

func (r *refusals) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lines
}

func TestEachRoleCanDoItsWork(t *testing.T) {
	r, ctx := newRoleRig(t), t.Context()
	model, planner := NewGate(), r.as("planner")
	r.Script("a", model.Wait)
	r.Enqueue("", r.JobText("a", Object{"apply_to_source": true, "blind_tests": []string{"echo canary; test -d a"}}))
	w := startWorkerWith(r.Rig, Options{Slots: 1, Logger: r.log.logger("worker")})
	Receive(t, "the job", model.Reached)
	r.Enqueue("", r.JobText("b", nil))
	Check(t, r.Client.Cancel(ctx, "b"))
	r.Expect("b", proto.StatusCancelled)
	if status := Must(r.Client.Status(ctx)); len(status.Workers) != 1 || len(status.Jobs) != 2 {
		t.Errorf("the status is %+v", status)
	}
	close(model.Open)

	var seen strings.Builder
	result := Must(planner.Wait(ctx, "a", func(e proto.Event) { seen.WriteString(e.Message) }))
	for name := range result.Artifacts {
		if !artifact.Named(name).Secret {
			seen.Write(Must(planner.Artifact(ctx, result, name)))
		}
	}
	if text := seen.String(); result.Reason != proto.ReasonBlindTestsFailed || !strings.Contains(text, "+text") || strings.Contains(text, "canary") {
		t.Errorf("the planner saw %s and:\n%s", result.Reason, text)
	}
	if log := Must(r.Client.Artifact(ctx, result, "task.blind-1.log")); !strings.Contains(string(log), "canary") {
		t.Errorf("the orchestrator's copy of the blind log is %q", log)
	}
	Eventually(t, "the queue to empty", func() bool { return r.Queued() == 0 })
	Check(t, planner.NewFinder().Knows(ctx, "a"))
	for _, client := range []*fleet.Client{w.client, r.Client, planner} {
		Must(client.Probe(ctx))
	}
	if refused := r.log.String(); refused != "" {
		t.Errorf("a role was refused:\n%s", refused)
	}
	_, err := planner.Artifact(ctx, result, "task.blind-1.log")
	WantError(t, err, "Permissions Violation")
	Eventually(t, "that refusal to be logged", func() bool { return r.log.String() != "" })
	if ids := planner.NewFinder().JobIDs(ctx); !fleet.IsDenied(err) || !slices.Contains(ids, "a") {
		t.Errorf("after %v, the planner can list %q", err, ids)
	}
}

func TestEachRoleIsKeptToItsWork(t *testing.T) {
	r := newRoleRig(t)
	for role, refused := range map[string]struct{ subscribe, publish []string }{
		"planner": {
			[]string{"coderunner.tasks.default", "coderunner.state.>", "_INBOX_worker.>", "_INBOX_orchestrator.>", "$O.CODERUNNER_BLIND.>"},
			[]string{
				"coderunner.tasks.default", "coderunner.cancel.a", "coderunner.results.a",
				"$JS.API.STREAM.MSG.GET.CODERUNNER_TASKS", "$JS.API.CONSUMER.MSG.NEXT.CODERUNNER_TASKS.default",
				"$JS.API.STREAM.MSG.GET.OBJ_CODERUNNER_BLIND", "$JS.API.CONSUMER.CREATE.OBJ_CODERUNNER_BLIND.a", "$JS.API.STREAM.CREATE.COPY",
			},
		},
		"orchestrator": {
			[]string{"_INBOX_worker.>"},
			[]string{"coderunner.results.a", "coderunner.state.job.a", "$JS.API.CONSUMER.MSG.NEXT.CODERUNNER_TASKS.default", "$JS.API.STREAM.DELETE.CODERUNNER_JOBS"},
		},
		"worker": {nil, []string{"coderunner.tasks.default", "$JS.API.STREAM.DELETE.CODERUNNER_RESULTS"}},
	} {
		nc := Must(nats.Connect(r.urlOf(role), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
		t.Cleanup(nc.Close)
		wantRefusal := func(subject string, err error) {
			Check(t, errors.Join(err, nc.Flush()))
			WantError(t, nc.LastError(), strconv.Quote(subject))
		}
		for _, subject := range refused.subscribe {
			_, err := nc.SubscribeSync(subject)
			wantRefusal(subject, err)
		}
		for _, subject := range refused.publish {
			wantRefusal(subject, nc.Publish(subject, nil))
		}
	}
}

func TestTheGoOrchestrator(t *testing.T) {
	r := newRoleRig(t)
	r.orchestrate(Must(testenv.Build("docs/examples/orchestrator", t.TempDir())))
}

func TestThePythonOrchestrator(t *testing.T) {
	testenv.NeedTool(t, "python3")
	if exec.Command("python3", "-c", "import nats").Run() != nil {
		testenv.NeedTool(t, "the Python package nats-py") // no such program: skips, or fails where tools are required
	}
	newRoleRig(t).orchestrate("python3", "-B", examples+"orchestrator.py")
}

func (r roleRig) orchestrate(program string, args ...string) {
	startWorker(r.Rig, 1)
	run := func(job []byte) (result proto.Result, log string) {
		ctx, cancel := context.WithTimeout(r.T.Context(), Longest)
		defer cancel()
		var stderr strings.Builder
		cmd := exec.CommandContext(ctx, program, append(args, TempFile(r.T, job))...)
		cmd.Env, cmd.Stderr = append(testenv.Env(r.T), "NATS_URL="+r.urlOf("orchestrator")), &stderr
		out, err := cmd.Output()
		if json.Unmarshal(out, &result) != nil || (err == nil) != (result.Status == proto.StatusPass) {
			r.T.Fatalf("%v\n%s\n%s", err, out, &stderr)
		}
		return result, stderr.String()
	}

	r.Script("a", nil)
	result, log := run(r.JobText("a", Object{"commit_mesage": "Add a", "apply_to_source": true, "blind_tests": []string{"test -f a"}}))
	if result.Status != proto.StatusPass || !strings.Contains(log, "invalid_job: applying") || r.Repo.Git("log", "-1", "--format=%s") != "Add a" {
		r.T.Errorf("want the misspelt key mended and a pass; got %s: %s\n%s", result.Status, result.Error, log)
	}

	r.Script("b", nil)
	result, log = run(r.JobText("b", Object{"allowlist": []string{"other"}, "max_rounds": 2}))
	if c := result.CourseCorrection; c == nil || !c.NeedsApproval || c.PlanPatch == nil || strings.Contains(log, "applying") {
		r.T.Errorf("want a wider allowlist left for approval; got %+v\n%s", c, log)
	}
}
