package runner_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// lineFixture is a fixture with a NATS server. Each job runs on a host of its own, so it
// has the commits of those ahead only if they have travelled.
type lineFixture struct {
	*fixture
	client *fleet.Client
	gate   proto.BlindGate
	base   string
	slot   runner.Slot // of the jobs that start from now on
}

func newLineFixture(t *testing.T, gate proto.BlindGate) *lineFixture {
	t.Parallel()
	l := &lineFixture{fixture: newFixture(t, nil), gate: gate}
	l.base = l.Git("rev-parse", "main")
	server, err := embedded.Start(l.config.StateDir, "127.0.0.1:0", nil)
	fleettest.Check(t, err)
	t.Cleanup(server.Close)
	l.client = l.connect()
	fleettest.Check(t, l.client.SetUpQueues(t.Context()))
	return l
}

func inBothGates(t *testing.T, test func(*testing.T, *lineFixture)) {
	t.Parallel()
	for _, gate := range []proto.BlindGate{proto.BeforeApply, proto.AfterApply} {
		t.Run(string(gate), func(t *testing.T) { test(t, newLineFixture(t, gate)) })
	}
}

func (l *lineFixture) connect() *fleet.Client {
	client := fleettest.Must(fleet.Connect(l.t.Context(), l.config, "", nil))
	l.t.Cleanup(client.Close)
	return client
}

// lineJob adds the file of its name. Its blind test prints the commit that it runs on.
type lineJob struct {
	t       *testing.T
	client  *fleet.Client
	cancel  context.CancelFunc
	proceed func() // lets a held job go on
	done    chan struct{}

	// These may be read once done is closed.
	result *proto.Result
	events []proto.Event
}

// hold starts a job that becomes the head, and stops it just before its push.
func (l *lineFixture) hold(name string, changed fields, calls ...scripted.Call) *lineJob {
	reached, open := make(chan struct{}), make(chan struct{})
	stopOnce := sync.OnceFunc(func() {
		close(reached)
		select {
		case <-open:
		case <-l.t.Context().Done():
		}
	})
	j := l.launch(name, changed, calls, func(point fault.Point) error {
		if point == fault.CandidateRecorded {
			stopOnce()
		}
		return nil
	})
	j.proceed = func() { close(open) }
	fleettest.Receive(l.t, name+" to be about to push", reached)
	return j
}

// join starts a job, and waits until the line is as given.
func (l *lineFixture) join(name string, changed fields, want string) *lineJob {
	l.t.Helper()
	j := l.launch(name, changed, nil, noFault)
	l.waitFor(want)
	return j
}

func noFault(fault.Point) error { return nil }

func (l *lineFixture) launch(name string, changed fields, calls []scripted.Call, hook func(fault.Point) error) *lineJob {
	all := fields{
		"job_id": name, "title": name, "allowlist": []string{name}, "max_rounds": 1, "blind_gate": l.gate,
		"definition_of_done": "test -s " + name, "blind_tests": []string{"echo tested $(git rev-parse HEAD); test -s " + name},
	}
	maps.Copy(all, changed)
	text := l.job(all, scripted.Do(append([]scripted.Call{scripted.Write(name, "text\n")}, calls...)...)).text

	ctx, cancel := context.WithCancel(fault.With(l.t.Context(), hook))
	j := &lineJob{t: l.t, client: l.connect(), cancel: cancel, done: make(chan struct{})}
	host := fleettest.Must(runner.New(runner.Options{Config: l.anotherHost().config, Leases: j.client.Leases(l.t.Context()), Lines: j.client.Lines(l.t.Context())}))
	slot := l.slot
	go func() {
		defer close(j.done)
		j.result, _ = host.Run(ctx, runner.Request{Job: text, Slot: slot, Events: func(e proto.Event) { j.events = append(j.events, e) }})
	}()
	l.t.Cleanup(func() { <-j.done })
	return j
}

// line returns the jobs in the line, as status has them.
func (l *lineFixture) line() []fleet.LineJob {
	lines := fleettest.Must(l.client.Status(l.t.Context())).Lines
	if len(lines) == 0 {
		return nil
	}
	return lines[0].Jobs
}

// waitFor takes a line as "a passed, b failing on a".
func (l *lineFixture) waitFor(want string) {
	l.t.Helper()
	last := ""
	defer func() {
		if last != want {
			l.t.Logf("the line was %q", last)
		}
	}()
	fleettest.Eventually(l.t, "the line "+want, func() bool {
		last = describeLine(l.line())
		return last == want
	})
}

func describeLine(jobs []fleet.LineJob) string {
	var places []string
	for _, job := range jobs {
		place := fmt.Sprint(job.JobID, " ", job.State)
		if under := slices.IndexFunc(jobs, func(other fleet.LineJob) bool { return other.Commit != "" && other.Commit == job.Parent }); under >= 0 {
			place += " on " + jobs[under].JobID
		}
		places = append(places, place)
	}
	return strings.Join(places, ", ")
}

// wait returns the result, which must have this reason. A commit that passed must be the very one that was tested.
func (j *lineJob) wait(want proto.Reason) *proto.Result {
	j.t.Helper()
	fleettest.Receive(j.t, "a job to end", j.done)
	if j.result == nil || j.result.Reason != want || (j.result.Status == proto.StatusPass) != (want == "") {
		j.t.Fatalf("want reason %q, and got %s", want, asJSON(j.result))
	}
	if want == "" && j.result.SourceCommit != "" {
		log := fleettest.Must(os.ReadFile(j.result.Artifacts["1.2.blind-1.log"]))
		contains(j.t, "the blind log", string(log), "tested "+j.result.SourceCommit)
	}
	return j.result
}

func (j *lineJob) count(kind proto.EventKind) (n int) {
	for _, e := range j.events {
		if e.Kind == kind {
			n++
		}
	}
	return n
}
