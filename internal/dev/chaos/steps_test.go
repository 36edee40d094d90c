package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

// stepper names each thing that a worker does to the outside world, as it
// arrives at NATS, the remote or the model, and can kill the worker there. The
// step then takes effect, but the worker never hears of it or takes another.
type stepper struct {
	killAt string
	killed chan struct{}

	mu     sync.Mutex
	worker *process
	steps  []string
	counts map[string]int
}

func (s *stepper) step(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[name]++
	if name == "journal" || name == "push" || name == "line" {
		name = fmt.Sprintf("%s-%d", name, s.counts[name])
	}
	if slices.Contains(s.steps, name) || slices.Contains(s.steps, s.killAt) {
		return
	}
	s.steps = append(s.steps, name)
	if name == s.killAt {
		s.worker.kill()
		close(s.killed)
	}
}

func (s *stepper) published(subject, body string) {
	var event proto.Event
	switch {
	case strings.HasPrefix(subject, "$JS.API.STREAM.MSG.GET.") && strings.Contains(body, ".state.job."):
		s.step("delivery")
	case strings.Contains(subject, ".state.job.") && !strings.Contains(body, `"entry":`):
		if strings.Contains(body, `"result":`) {
			s.step("outcome")
		} else {
			s.step("claim")
		}
	case strings.Contains(subject, ".state.job."):
		s.step("journal")
	case strings.Contains(subject, ".state.lease."):
		s.step(leaseStep(subject, body))
	case strings.Contains(subject, ".state.line.record."):
		s.step("line")
	case strings.Contains(subject, ".events.") && json.Unmarshal([]byte(body), &event) == nil:
		s.step("event-" + string(event.Stage))
	case strings.HasPrefix(subject, "$O."):
		s.step("artifact")
	case strings.Contains(subject, ".corrections."):
		s.step("correction")
	case strings.Contains(subject, ".results."):
		s.step("result")
	case strings.HasPrefix(subject, "$JS.ACK.") && strings.HasPrefix(body, "+ACK"):
		s.step("acknowledgement")
	}
}

// leaseStep tells the lease of a place in the line, whose key has two parts, from that of the turn.
func leaseStep(subject, body string) string {
	name := "lease"
	if strings.Contains(subject, "-") {
		name = "place"
	}
	if strings.Contains(body, `"holder":""`) {
		return name + "-release"
	}
	return name
}

// runSteps runs j on a worker that is killed at a step, or at none, and returns the steps that it took.
func runSteps(t *testing.T, servers *cluster, j job, killAt string) []string {
	settings := object{}
	if killAt == "" {
		// A write that timed out, or a lease that lapsed, would add steps that no other run takes.
		settings["ack_wait"] = "1m"
	}
	l := newLab(t, servers, settings)
	s := &stepper{killAt: killAt, killed: make(chan struct{}), counts: map[string]int{}}
	l.remote.intercept(func(string) func() { s.step("push"); return nil })
	j.before = func(context.Context) { s.step("model") }
	first := l.launch(l.host(), relay(t, servers.nodes[0], s.published), 1).says("ready")
	s.mu.Lock()
	s.worker = first
	s.mu.Unlock()

	script := l.submit(j)
	if killAt != "" {
		receive(t, "the step "+killAt, s.killed)
		asked := script.Requests()
		defer func() {
			if slices.Contains(s.taken(), "event-blind_tests") && script.Requests() != asked {
				t.Error("the model was asked again, though the job could resume at its blind tests")
			}
		}()
		l.worker()
	}
	l.expect(j.id, j.reason())
	l.audit()
	return s.taken()
}

func (s *stepper) taken() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.steps)
}

// The steps come from watching an unharmed job, so a new one is covered as soon as it exists.
func TestKilledAtEachStep(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 1)
	var cases sync.WaitGroup
	defer cases.Wait()
	room := make(chan struct{}, 6) // most of a case is waiting for the ack wait
	for _, j := range []job{{id: "kept"}, {id: "reverted", bad: true}} {
		steps := runSteps(t, servers, j, "")
		t.Logf("%s: %v", j.id, steps)
		for _, must := range []string{"delivery", "claim", "model", "place", "line-1", "lease", "journal-1", "push-1", "push-2", "event-blind_tests", "artifact", "outcome", "result", "acknowledgement"} {
			if !slices.Contains(steps, must) {
				t.Fatalf("the step %s was not seen", must)
			}
		}
		for _, step := range steps {
			cases.Go(func() {
				room <- struct{}{}
				defer func() { <-room }()
				t.Run(j.id+"/"+step, func(t *testing.T) { runSteps(t, servers, j, step) })
			})
		}
	}
}
