package chaos

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/proto"
)

var (
	jobCount = flag.Int("jobs", 0, "how many jobs the random run has; 0 skips it")
	seed     = flag.Uint64("seed", 1, "chooses the jobs and the faults")
)

const (
	workerCount = 4
	ackWait     = 3 * time.Second // also how long a lease lasts
	backlog     = 16              // jobs are submitted throughout the run, this far ahead of the workers
)

// randomRun is a fleet that works through a list of jobs under random faults. All
// of it happens on the test's goroutine.
type randomRun struct {
	t       *testing.T
	lab     *lab
	random  *rand.Rand
	hosts   []string
	workers []*process

	nextFault *time.Timer
	deck      []fault
	repairs   []repair
	pausedFor map[string]bool          // the jobs in whose merge NATS has been paused
	stages    map[string][]proto.Stage // by job, those of its current delivery's events
	faults    map[string]int           // how often each was done, by name
}

func TestChaos(t *testing.T) {
	if *jobCount == 0 {
		t.Skip("run `make chaos` or `make chaos-short`")
	}
	began := time.Now()
	l := newLab(t, newCluster(t, 3), object{"ack_wait": ackWait.String(), "max_attempts": 5})
	r := &randomRun{
		t: t, lab: l, random: rand.New(rand.NewPCG(*seed, 0)),
		stages: map[string][]proto.Stage{}, pausedFor: map[string]bool{}, faults: map[string]int{},
	}
	for i := range workerCount {
		r.hosts = append(r.hosts, l.host())
		r.workers = append(r.workers, r.launch(i).says("ready"))
	}
	r.run(r.makeJobs(*jobCount), began.Add(3*time.Minute+time.Duration(*jobCount)*15*time.Second))
	r.repair(time.Now().Add(time.Hour))
	eventually(t, "the cluster to heal", l.nats.healthy)

	found := l.audit()
	var breaches []string
	for _, kind := range breachKinds {
		breaches = append(breaches, fmt.Sprintf("%d %s", found.count(kind), kind))
	}
	fmt.Printf("chaos: seed %d, %d jobs, %d workers, %d servers, %s\n", *seed, len(l.jobs), workerCount, len(l.nats.nodes), time.Since(began).Round(time.Second))
	fmt.Printf("faults: %s\n", counts(r.faults))
	fmt.Printf("outcomes: %s; %d published again; %d reverts\n", counts(found.endings), found.republished, found.reverts)
	fmt.Printf("%s; %d owned up to\n", strings.Join(breaches, ", "), found.ownedUp)

	r.checkEndings()
	if len(r.pausedFor) == 0 {
		t.Error("no job was seen to merge, so NATS was never paused")
	}
}

// makeJobs spreads each trait evenly over the jobs, so that a short run has them all.
func (r *randomRun) makeJobs(count int) []job {
	jobs := make([]job, count)
	for n := range jobs {
		jobs[n] = job{id: fmt.Sprintf("job-%03d", n), place: place{slot: r.random.IntN(slotCount), changelog: true}}
	}
	oneIn := func(n int, give func(*job)) {
		for first := 0; first < count; first += n {
			give(&jobs[first+r.random.IntN(min(n, count-first))])
		}
	}
	oneIn(5, func(j *job) {
		j.bad = true
		j.blind = slowBlindTest
	})
	oneIn(4, func(j *job) { j.gate = proto.BeforeApply })
	// A merge runs setup on the new base and then on the change, so a lease can lapse in it.
	oneIn(14, func(j *job) { j.setup = fmt.Sprint("sleep ", (ackWait.Seconds()+0.5)/2) })
	oneIn(10, func(j *job) { j.check = "sleep 1" })
	oneIn(8, func(j *job) { j.blind = slowBlindTest })
	return jobs
}

// slowBlindTest leaves a person time to push.
const slowBlindTest = "sleep 0.7"

// run submits the jobs and deals faults until the queue is empty.
func (r *randomRun) run(jobs []job, deadline time.Time) {
	events := r.subscribe()
	poll, progress := time.Tick(100*time.Millisecond), time.Tick(30*time.Second)
	r.nextFault = time.NewTimer(0)
	submitted, done := 0, 0
	for done < len(jobs) {
		if time.Now().After(deadline) {
			r.t.Errorf("the run was out of time with %d of %d jobs done", done, len(jobs))
			return
		}
		select {
		case <-poll:
			r.repair(time.Now())
			unfinished, known := r.lab.unfinished()
			if !known {
				continue
			}
			done = submitted - unfinished
			if unfinished < backlog && submitted < len(jobs) && !r.holdsBack(submitted, len(jobs)) {
				r.lab.submit(jobs[submitted])
				submitted++
			}
		case event := <-events:
			r.aim(event)
		case <-r.nextFault.C:
			r.deal()
			r.nextFault.Reset(r.between(time.Second, 4*time.Second))
		case <-progress:
			fmt.Printf("%d of %d jobs done\n", done, len(jobs))
		}
	}
}

// holdsBack makes the second half of the jobs wait until every fault of the deck is done,
// so that no machine is too fast to meet them all.
func (r *randomRun) holdsBack(submitted, total int) bool {
	undealt := func(f fault) bool { return r.faults[f.name] == 0 }
	return submitted >= total/2 && slices.ContainsFunc(faults, undealt)
}

// subscribe returns the jobs' events as they happen. It drops those that are not read in time.
func (r *randomRun) subscribe() <-chan proto.Event {
	events := make(chan proto.Event, 1000)
	_, err := r.lab.js.Conn().Subscribe(proto.Subjects(r.lab.prefix).Events("*"), func(msg *nats.Msg) {
		var event proto.Event
		if json.Unmarshal(msg.Data, &event) != nil {
			return
		}
		select {
		case events <- event:
		default:
		}
	})
	check(r.t, err)
	return events
}

// checkEndings wants most jobs to end as their scripts say, since failing every
// job would keep the promises too.
func (r *randomRun) checkEndings() {
	stopped := map[string]int{}
	total := 0
	for id, j := range r.lab.jobs {
		switch reason := r.lab.result(id).Reason; reason {
		case proto.ReasonRevertFailed: // the audit has checked its cause
		case proto.ReasonWorkerLost, proto.ReasonConflict:
			stopped[string(reason)]++
			total++
		default:
			r.lab.expect(id, j.reason())
		}
	}
	if total > 1+len(r.lab.jobs)/10 {
		r.t.Errorf("too many jobs were stopped by the faults: %s", counts(stopped))
	}
}

func (r *randomRun) launch(worker int) *process {
	return r.lab.launch(r.hosts[worker], r.lab.nats.url(), 2)
}

func (r *randomRun) between(least, most time.Duration) time.Duration {
	return least + time.Duration(r.random.Int64N(int64(most-least)))
}

func (r *randomRun) oneIn(n int) bool { return r.random.IntN(n) == 0 }

func counts(byName map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%d %s", byName[name], name))
	}
	return strings.Join(parts, ", ")
}
