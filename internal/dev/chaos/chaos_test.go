package chaos

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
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
	released = flag.Int("released", 0, "how many of its workers are of the first release")
)

const (
	workerCount = 4
	ackWait     = 3 * time.Second // also how long a lease lasts
	backlog     = 12              // jobs are submitted throughout the run, this far ahead of the workers
	spareJobs   = 56              // these follow for as long as a kind of fault has not been met
)

// randomRun is a fleet that works through a list of jobs under random faults. All
// of it happens on the test's goroutine.
type randomRun struct {
	t         *testing.T
	lab       *lab
	random    *rand.Rand
	hosts     []*host // those of the first release come first
	hostsMade int
	kept      string // the folder that outlasts a failure
	timeline  *os.File

	calmUntil time.Time // no fault is dealt before then
	dealt     int
	deck      []fault
	repairs   []repair
	cancelled map[string]bool
	pausedFor map[string]bool          // the jobs in whose merge NATS has been paused
	stages    map[string][]proto.Stage // by job, those of its current delivery's events
	faults    map[string]int           // how often each was done, by name
}

func TestChaos(t *testing.T) {
	if *jobCount == 0 {
		t.Skip("run `make chaos` or `make chaos-short`")
	}
	if *released < 0 || *released >= workerCount {
		t.Fatalf("RELEASED is %d; give a number from 0 to %d, so that one worker is of this build", *released, workerCount-1)
	}
	began := time.Now()
	r := newRandomRun(t)
	defer r.keepEvidence()
	jobs := r.makeJobs(0, *jobCount)
	r.run(jobs, r.makeJobs(len(jobs), spareJobs))
	r.repair(time.Now().Add(time.Hour))
	eventually(t, "the cluster to heal", r.lab.nats.healthy)
	r.retireRelease()

	found := r.lab.audit()
	r.print(found, time.Since(began))
	r.checkEndings()
	r.checkCoverage(found)
}

func newRandomRun(t *testing.T) *randomRun {
	r := &randomRun{
		t: t, random: rand.New(rand.NewPCG(*seed, 0)), kept: keepIfFailed(t),
		stages: map[string][]proto.Stage{}, cancelled: map[string]bool{}, pausedFor: map[string]bool{}, faults: map[string]int{},
	}
	var err error
	r.timeline, err = os.Create(filepath.Join(r.kept, "timeline.log"))
	check(t, err)
	t.Cleanup(func() { r.timeline.Close() })
	// A job that waits in the line is hit by every fault of its worker, so it needs more attempts than the default.
	r.lab = newLab(t, newCluster(t, 3), object{"ack_wait": ackWait.String(), "max_attempts": 8})
	for i := range workerCount {
		h := r.newHost(i < *released)
		r.hosts = append(r.hosts, h)
		r.launch(h)
		r.awaitReady(h)
	}
	return r
}

// retireRelease leaves only workers that know the line, for the sake of [lab.leftInLine].
func (r *randomRun) retireRelease() {
	for _, h := range r.hosts[:*released] {
		h.worker.kill()
	}
	r.hosts = r.hosts[*released:]
	r.awaitReady(r.hosts[0])
}

// awaitReady restarts workers meanwhile, since even a cluster that is healthy may not yet have met all its peers.
func (r *randomRun) awaitReady(h *host) {
	eventually(r.t, "a worker to be ready", func() bool {
		r.repair(time.Now())
		return strings.Contains(h.worker.output(), "ready")
	})
}

func (r *randomRun) print(found report, took time.Duration) {
	var breaches []string
	for _, kind := range breachKinds {
		breaches = append(breaches, fmt.Sprintf("%d %s", found.count(kind), kind))
	}
	fmt.Printf("chaos: seed %d, %d jobs, %d workers, %d servers, %s\n", *seed, len(r.lab.jobs), workerCount, len(r.lab.nats.nodes), took.Round(time.Second))
	fmt.Printf("faults: %s\n", counts(r.faults))
	fmt.Printf("outcomes: %s; %d published again; %d reverts\n", counts(found.endings), found.republished, found.reverts)
	fmt.Printf("line: %d commits landed, %d of them checked ahead, %d by the first release; %d jobs failed beside a rival\n",
		found.landed[currentAuthor]+found.landed[releaseAuthor], found.checkedAhead, found.landed[releaseAuthor], found.beatenByRival)
	fmt.Printf("%s; %d owned up to\n", strings.Join(breaches, ", "), found.ownedUp)
}

// makeJobs spreads each trait evenly over the jobs, so that a short run has them all.
func (r *randomRun) makeJobs(before, count int) []job {
	jobs := make([]job, count)
	for n := range jobs {
		jobs[n] = job{id: fmt.Sprintf("job-%03d", before+n), place: place{slot: r.random.IntN(slotCount), changelog: true}}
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
	oneIn(2, func(j *job) { j.gate = proto.BeforeApply })
	// A merge runs setup on the new base and then on the change, so a lease can lapse in it.
	oneIn(14, func(j *job) { j.setup = fmt.Sprint("sleep ", (ackWait.Seconds()+0.5)/2) })
	oneIn(10, func(j *job) { j.check = "sleep 1" })
	oneIn(8, func(j *job) { j.blind = slowBlindTest })
	for n := 1; n+1 < count; n += 10 {
		// Rivals are submitted together, so that each starts from a commit without the other.
		kind := []checkKind{definitionOfDone, blindTest}[n/10%2]
		first, second := &jobs[n], &jobs[n+1]
		first.bad, first.rival, first.rivalSeen = false, second.id, kind
		second.bad, second.rival, second.rivalSeen = false, first.id, kind
	}
	return jobs
}

// slowBlindTest leaves a person time to push.
const slowBlindTest = "sleep 0.7"

// run submits the jobs and deals faults until the queue is empty. Its only
// limit is on the time in which no job ends, so a slow machine is no failure.
func (r *randomRun) run(jobs, spare []job) {
	events := r.subscribe()
	poll, progress := time.Tick(100*time.Millisecond), time.Tick(30*time.Second)
	stalled := time.NewTimer(waitLimit)
	for submitted, done := 0, 0; done < len(jobs); {
		select {
		case <-poll:
			r.repair(time.Now())
			r.dealIfDue(done)
			unfinished, known := r.lab.unfinished()
			if !known {
				continue
			}
			if submitted-unfinished > done {
				done = submitted - unfinished
				stalled.Reset(waitLimit)
			}
			if submitted == len(jobs) && unfinished < backlog/2 && len(spare) > 0 && len(r.undone()) > 0 {
				jobs, spare = append(jobs, spare[0]), spare[1:]
			}
			if unfinished < backlog && submitted < len(jobs) {
				r.lab.submit(jobs[submitted])
				submitted++
			}
		case event := <-events:
			r.aim(event)
		case <-progress:
			fmt.Printf("seed %d: %d of %d jobs done\n", *seed, done, len(jobs))
		case <-stalled.C:
			entries, _ := r.lab.line()
			r.t.Fatalf("no job has ended for %s, with %d of %d done; the line is %v", waitLimit, done, len(jobs), entries)
		}
	}
}

// dealIfDue deals two faults for every three jobs that end, so a job meets as many on a slow machine as on a fast one.
func (r *randomRun) dealIfDue(done int) {
	if 3*r.dealt > 2*done || time.Now().Before(r.calmUntil) {
		return
	}
	if r.deal() {
		r.dealt++
		r.calmUntil = time.Now().Add(r.between(200*time.Millisecond, 1500*time.Millisecond))
	}
}

// subscribe puts the jobs' events and results on the timeline, and returns the
// events as they happen. It drops those that are not read in time.
func (r *randomRun) subscribe() <-chan proto.Event {
	events := make(chan proto.Event, 1000)
	nc, subjects := r.lab.js.Conn(), proto.Subjects(r.lab.prefix)
	_, err := nc.Subscribe(subjects.Events("*"), func(msg *nats.Msg) {
		var event proto.Event
		if json.Unmarshal(msg.Data, &event) != nil {
			return
		}
		r.note("%s %s: %s", event.JobID, event.Stage, event.Message)
		select {
		case events <- event:
		default:
		}
	})
	check(r.t, err)
	_, err = nc.Subscribe(subjects.Results("*"), func(msg *nats.Msg) { r.note("result: %s", msg.Data) })
	check(r.t, err)
	return events
}

// checkEndings wants most jobs to end as their scripts say, since failing every job
// would keep the promises too. So no job may fail for a full disk or damaged state.
func (r *randomRun) checkEndings() {
	stopped := map[string]int{}
	total := 0
	for id, j := range r.lab.jobs {
		result := r.lab.result(id)
		switch reason := result.Reason; {
		case reason == proto.ReasonRevertFailed, j.blamesRival(result): // the audit has checked the cause
		case reason == proto.ReasonCancelled && r.cancelled[id]:
		case reason == proto.ReasonWorkerLost, reason == proto.ReasonConflict:
			fmt.Printf("%s was stopped as %s: %s\n", id, reason, result.Error)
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

// checkCoverage fails a run that has not tested what it is for.
func (r *randomRun) checkCoverage(found report) {
	if undone := r.undone(); len(undone) > 0 {
		r.t.Errorf("the run had no %s", strings.Join(undone, ", no "))
	}
	if found.checkedAhead == 0 && !mixed() { // each landing of the first release undoes what was checked ahead
		r.t.Error("no commit that landed had been checked ahead in the line")
	}
	if mixed() && found.landed[releaseAuthor] == 0 {
		r.t.Error("no worker of the first release landed a commit")
	}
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
