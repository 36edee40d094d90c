package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coderunner/code-runner/proto"
)

var (
	jobCount = flag.Int("jobs", 0, "how many jobs the random run has; 0 skips it")
	seed     = flag.Uint64("seed", 1, "chooses the failing jobs and the faults")
)

const (
	workerCount = 4
	ackWait     = 3 * time.Second
	backlog     = 16 // jobs are submitted throughout the run, this far ahead of the workers
)

// storm is the random run. All of it happens on the test's goroutine.
type storm struct {
	*lab
	random  *rand.Rand
	hosts   []string
	workers []*process
	repairs []repair // undo the faults that last
	deck    []fault
	faults  map[string]int
}

type repair struct {
	at time.Time
	do func()
}

// fault does harm, unless the fleet is in no state for it.
type fault struct {
	name string
	do   func(*storm) (done bool)
}

var faults = []fault{
	{"worker kills", (*storm).killWorker}, {"worker kills", (*storm).killWorker},
	{"worker pauses", (*storm).pauseWorker}, {"worker pauses", (*storm).pauseWorker},
	{"server restarts", (*storm).restartServer},
	{"outside commits", (*storm).pushOutside}, {"outside commits", (*storm).pushOutside},
}

func TestChaos(t *testing.T) {
	if *jobCount == 0 {
		t.Skip("run `make chaos` or `make chaos-short`")
	}
	began := time.Now()
	s := &storm{
		lab:    newLab(t, newCluster(t, 3), object{"ack_wait": ackWait.String(), "max_attempts": 3}),
		random: rand.New(rand.NewPCG(*seed, 0)), faults: map[string]int{},
	}
	for i := range workerCount {
		s.hosts = append(s.hosts, s.host())
		s.workers = append(s.workers, s.launch(s.hosts[i], s.nats.url(), 2).says("ready"))
	}
	s.rage(began.Add(2*time.Minute + time.Duration(*jobCount)*6*time.Second))
	s.repair(time.Now().Add(time.Hour))
	eventually(t, "the cluster to heal", s.nats.healthy)

	found := s.settle()
	fmt.Printf("chaos: seed %d, %d jobs, %d workers, %d servers, %s\n", *seed, len(s.jobs), workerCount, len(s.nats.nodes), time.Since(began).Round(time.Second))
	fmt.Printf("faults: %s\n", counts(s.faults))
	fmt.Printf("outcomes: %s; %d published again; %d reverts\n", counts(found.endings), found.republished, found.reverts)
	fmt.Printf("%d lost, %d doubled, %d unverified\n", found.lost, found.doubled, found.unverified)

	// Failing every job would keep the promises too.
	for id, good := range s.jobs {
		if r := s.result(id); r.Reason != proto.ReasonWorkerLost {
			s.expect(id, job{bad: !good}.reason())
		}
	}
	if lost := found.endings[string(proto.ReasonWorkerLost)]; lost > 1+*jobCount/10 {
		t.Errorf("%d jobs ended as worker_lost", lost)
	}
}

// rage submits jobs and deals faults until the queue is empty.
func (s *storm) rage(deadline time.Time) {
	order := s.random.Perm(*jobCount)
	nextFault, nextReport := time.Now(), time.Now().Add(30*time.Second)
	for ; time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		s.repair(time.Now())
		unfinished, known := s.unfinished()
		if known && unfinished == 0 && len(s.jobs) == *jobCount {
			return
		}
		// The second half waits, so that no machine is too fast to meet every fault.
		missing := slices.ContainsFunc(faults, func(f fault) bool { return s.faults[f.name] == 0 })
		if n := len(s.jobs); known && unfinished < backlog && n < *jobCount && (n < *jobCount/2 || !missing) {
			s.submit(job{id: fmt.Sprintf("job-%03d", n), bad: order[n]%5 == 0})
		}
		if time.Now().After(nextFault) {
			s.deal()
			nextFault = time.Now().Add(s.between(time.Second, 4*time.Second))
		}
		if time.Now().After(nextReport) && known {
			fmt.Printf("%d of %d jobs done\n", len(s.jobs)-unfinished, *jobCount)
			nextReport = nextReport.Add(30 * time.Second)
		}
	}
	s.t.Errorf("the run was out of time with %d of %d jobs submitted", len(s.jobs), *jobCount)
}

// deal draws from a shuffled deck, so that the faults keep their shares.
func (s *storm) deal() {
	if len(s.deck) == 0 {
		s.deck = slices.Clone(faults)
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	next := s.deck[0]
	if s.deck = s.deck[1:]; next.do(s) {
		s.faults[next.name]++
	}
}

// killWorker restarts the worker at once, one time in four as a new host.
func (s *storm) killWorker() bool {
	i := s.random.IntN(workerCount)
	s.workers[i].kill()
	if s.random.IntN(4) == 0 {
		s.hosts[i] = s.host()
	}
	s.workers[i] = s.launch(s.hosts[i], s.nats.url(), 2)
	return true
}

// pauseWorker stops a worker, half of the time for longer than its leases last.
func (s *storm) pauseWorker() bool {
	worker := s.workers[s.random.IntN(workerCount)]
	worker.signal(syscall.SIGSTOP)
	s.later(s.between(0, 2*ackWait), func() { worker.signal(syscall.SIGCONT) })
	return true
}

// restartServer kills a server, but only while the other two can carry on.
func (s *storm) restartServer() bool {
	n, down := s.nats.nodes[s.random.IntN(len(s.nats.nodes))], s.between(0, ackWait)
	if !s.nats.healthy() {
		return false
	}
	n.kill()
	s.later(down, func() { s.nats.start(n) })
	return true
}

func (s *storm) pushOutside() bool {
	s.remote.pushOutsideCommit()
	return true
}

func (s *storm) later(after time.Duration, do func()) {
	s.repairs = append(s.repairs, repair{time.Now().Add(after), do})
}

// repair undoes the faults that are due by now. As systemd would, it also
// restarts a worker that could not start while NATS had no leader.
func (s *storm) repair(now time.Time) {
	s.repairs = slices.DeleteFunc(s.repairs, func(r repair) bool {
		if r.at.Before(now) {
			r.do()
		}
		return r.at.Before(now)
	})
	for i, worker := range s.workers {
		if worker.alive() {
			continue
		}
		if log := worker.output(); strings.Contains(log, "ready") || !strings.Contains(log, "JetStream") {
			s.t.Fatalf("a worker died by itself:\n%s", log)
		}
		s.workers[i] = s.launch(s.hosts[i], s.nats.url(), 2)
	}
}

func (s *storm) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Int64N(int64(most-least)))
}

func counts(byName map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%d %s", byName[name], name))
	}
	return strings.Join(parts, ", ")
}
