package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

const examples = "../../docs/examples/"

// roleRig runs a worker on the documented server. Its own client is the orchestrator.
type roleRig struct {
	*rig
	address string
}

func newRoleRig(t *testing.T) roleRig {
	r := roleRig{rig: rigWithoutServer(t)}
	const passwords = "WORKER_PASSWORD: secret\nORCHESTRATOR_PASSWORD: secret\nPLANNER_PASSWORD: secret\n"
	r.address = outsideServer(t, tempFile(t, append([]byte(passwords), must(os.ReadFile(examples+"nats-server.conf"))...)))
	r.Client, r.url = r.as("orchestrator"), r.urlOf("worker")
	r.cfg.Fleet.NATS.InboxPrefix = "_INBOX_worker"
	return r
}

func (r roleRig) urlOf(role string) string { return "nats://" + role + ":secret@" + r.address }

func (r roleRig) as(role string) *Client {
	cfg := *r.cfg
	cfg.Fleet.NATS, cfg.Fleet.AckWait = config.NATS{InboxPrefix: "_INBOX_" + role}, 6*time.Second
	return r.connect(&cfg, r.urlOf(role))
}

func TestEachRoleCanDoItsWork(t *testing.T) {
	r, ctx := newRoleRig(t), t.Context()
	model, planner := newGate(), r.as("planner")
	r.script("a", model.wait)
	r.submit("", r.job("a", object{"apply_to_source": true, "blind_tests": []string{"echo canary; test -d a"}}))
	w := r.worker(1)
	receive(t, "the job", model.reached)
	r.submit("", r.job("b", nil))
	check(t, r.Cancel(ctx, "b"))
	r.expect("b", proto.StatusCancelled)
	if status := must(r.Status(ctx)); len(status.Workers) != 1 || len(status.Jobs) != 2 {
		t.Errorf("the status is %+v", status)
	}
	close(model.open)

	var seen strings.Builder
	result := must(planner.Wait(ctx, "a", func(e proto.Event) { seen.WriteString(e.Message) }))
	for name := range result.Artifacts {
		if !blindLog.MatchString(name) {
			seen.Write(must(planner.Artifact(ctx, "a", name)))
		}
	}
	if text := seen.String(); result.Reason != proto.ReasonBlindTestsFailed || !strings.Contains(text, "+text") || strings.Contains(text, "canary") {
		t.Errorf("the planner saw %s and:\n%s", result.Reason, text)
	}
	if log := must(r.Artifact(ctx, "a", "task.blind-1.log")); !strings.Contains(string(log), "canary") {
		t.Errorf("the orchestrator's copy of the blind log is %q", log)
	}
	eventually(t, "the queue to empty", func() bool { return r.queued() == 0 })
	for role, client := range map[string]*Client{"worker": w.client, "orchestrator": r.Client, "planner": planner} {
		must(client.Probe(ctx))
		if denial := client.denial.Load(); denial != nil {
			t.Errorf("the %s was refused: %v", role, *denial)
		}
	}
	_, err := planner.Artifact(ctx, "a", "task.blind-1.log")
	wantError(t, err, "Permissions Violation")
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
		nc := r.as(role).nc
		wantRefusal := func(subject string, err error) {
			check(t, errors.Join(err, nc.Flush()))
			wantError(t, nc.LastError(), strconv.Quote(subject))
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
	program := filepath.Join(t.TempDir(), "orchestrator")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, examples+"orchestrator").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	r.orchestrate(program)
}

func TestThePythonOrchestrator(t *testing.T) {
	testenv.NeedTool(t, "python3")
	if exec.Command("python3", "-c", "import nats").Run() != nil {
		testenv.NeedTool(t, "the Python package nats-py") // no such program: skips, or fails where tools are required
	}
	newRoleRig(t).orchestrate("python3", "-B", examples+"orchestrator.py")
}

func (r roleRig) orchestrate(program string, args ...string) {
	r.worker(1)
	run := func(job []byte) (result proto.Result, log string) {
		ctx, cancel := context.WithTimeout(r.t.Context(), longest)
		defer cancel()
		var stderr strings.Builder
		cmd := exec.CommandContext(ctx, program, append(args, tempFile(r.t, job))...)
		cmd.Env, cmd.Stderr = append(testenv.Env(r.t), "NATS_URL="+r.urlOf("orchestrator")), &stderr
		out, err := cmd.Output()
		if json.Unmarshal(out, &result) != nil || (err == nil) != (result.Status == proto.StatusPass) {
			r.t.Fatalf("%v\n%s\n%s", err, out, &stderr)
		}
		return result, stderr.String()
	}

	r.script("a", nil)
	result, log := run(r.job("a", object{"commit_mesage": "Add a", "apply_to_source": true, "blind_tests": []string{"test -f a"}}))
	if result.Status != proto.StatusPass || !strings.Contains(log, "invalid_job: applying") || r.repo.Git("log", "-1", "--format=%s") != "Add a" {
		r.t.Errorf("want the misspelt key mended and a pass; got %s: %s\n%s", result.Status, result.Error, log)
	}

	r.script("b", nil)
	result, log = run(r.job("b", object{"allowlist": []string{"other"}, "max_rounds": 2}))
	if c := result.CourseCorrection; c == nil || !c.NeedsApproval || c.PlanPatch == nil || strings.Contains(log, "applying") {
		r.t.Errorf("want a wider allowlist left for approval; got %+v\n%s", c, log)
	}
}
