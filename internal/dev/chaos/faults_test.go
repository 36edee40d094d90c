package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/coderunner/code-runner/proto"
)

// fault does harm, unless the fleet is in no state for it.
type fault struct {
	name string
	do   func(*randomRun) (done bool)
}

var (
	workerKill    = fault{"worker kills", (*randomRun).killWorker}
	workerPause   = fault{"worker pauses", (*randomRun).pauseWorker}
	serverRestart = fault{"server restarts", (*randomRun).restartServer}
	personEdit    = fault{"edits", (*randomRun).edit}
	personAmend   = fault{"amends", (*randomRun).amend}
	personRebase  = fault{"rebases", (*randomRun).rebase}

	// faults is the deck, with each fault as often as its share.
	faults = []fault{
		workerKill, workerKill, workerPause, workerPause, serverRestart,
		personEdit, personAmend, personRebase,
	}
)

// deal draws from a shuffled deck, so that the faults keep their shares.
func (r *randomRun) deal() {
	if len(r.deck) == 0 {
		r.deck = slices.Clone(faults)
		r.random.Shuffle(len(r.deck), func(i, j int) { r.deck[i], r.deck[j] = r.deck[j], r.deck[i] })
	}
	next := r.deck[0]
	r.deck = r.deck[1:]
	r.do(next)
}

func (r *randomRun) do(f fault) {
	if f.do(r) {
		r.faults[f.name]++
	}
}

// aim does the faults that matter most at a moment which chance would seldom hit.
// It goes by an event's stage, since the first release's events have no kind.
func (r *randomRun) aim(event proto.Event) {
	earlier := r.stages[event.JobID]
	if event.Stage == proto.StagePreflight { // a new delivery
		earlier = nil
	}
	r.stages[event.JobID] = append(earlier, event.Stage)
	if time.Since(event.Time) > 300*time.Millisecond { // the moment has passed
		return
	}
	// Only a job with a slow setup has these events, and the first of them after landing has begun is in a merge.
	merging := event.Stage == proto.StageSetup && slices.Contains(earlier, proto.StageLanding)
	startsBlindTests := event.Stage == proto.StageBlindTests && !slices.Contains(earlier, proto.StageBlindTests)
	switch {
	case merging && !r.pausedFor[event.JobID]:
		r.pauseNATS(event.JobID)
	case startsBlindTests && r.lab.jobs[event.JobID].blind == slowBlindTest && !r.oneIn(3):
		r.do([]fault{personEdit, personAmend, personRebase}[r.random.IntN(3)])
	}
}

// killWorker restarts the worker at once, one time in four as a new host.
func (r *randomRun) killWorker() bool {
	i := r.random.IntN(workerCount)
	r.workers[i].kill()
	if r.oneIn(4) {
		r.hosts[i] = r.lab.host()
	}
	r.workers[i] = r.launch(i)
	return true
}

// pauseWorker stops a worker, half of the time for longer than its leases last.
func (r *randomRun) pauseWorker() bool {
	r.pause(r.workers[r.random.IntN(workerCount)], r.between(0, 2*ackWait))
	return true
}

func (r *randomRun) pause(worker *process, length time.Duration) {
	worker.signal(syscall.SIGSTOP)
	r.later(length, func() { worker.signal(syscall.SIGCONT) })
}

// restartServer kills a server, but only while the other two can carry on.
func (r *randomRun) restartServer() bool {
	servers := r.lab.nats
	if !servers.healthy() {
		return false
	}
	n := servers.nodes[r.random.IntN(len(servers.nodes))]
	n.process.kill()
	r.later(r.between(0, ackWait), func() { servers.start(n) })
	return true
}

// pauseNATS stops every server for longer than a lease lasts, while a job merges.
// Three times in four the other workers stop for longer still, and no fault is dealt
// meanwhile, so that the job may take its next turn on an unmoved branch. Otherwise
// they all race for the turn, and a person pushes.
func (r *randomRun) pauseNATS(jobID string) {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
	defer cancel()
	status, err := r.lab.client.Job(ctx, jobID)
	if err != nil { // NATS has no leader just now
		return
	}
	r.pausedFor[jobID] = true
	r.faults["NATS pauses in a merge"]++

	length := ackWait + r.between(0, time.Second)
	r.lab.nats.signal(syscall.SIGSTOP)
	defer r.lab.nats.signal(syscall.SIGCONT)
	if r.oneIn(4) {
		r.do(personEdit)
	} else {
		r.nextFault.Reset(length + ackWait)
		for _, worker := range r.workers {
			if !strings.HasSuffix(status.Worker, fmt.Sprint(":", worker.cmd.Process.Pid)) {
				r.pause(worker, length+ackWait)
			}
		}
	}
	time.Sleep(length)
}

func (r *randomRun) edit() bool {
	return r.lab.remote.person.edit(r.place())
}

func (r *randomRun) amend() bool {
	return r.lab.remote.person.amend(r.placeOrNone())
}

func (r *randomRun) rebase() bool {
	return r.lab.remote.person.rebase(1+r.random.IntN(3), r.placeOrNone())
}

// place chooses where a person adds a line.
func (r *randomRun) place() place {
	return place{slot: r.random.IntN(slotCount), changelog: r.oneIn(2)}
}

func (r *randomRun) placeOrNone() *place {
	if r.oneIn(2) {
		return nil
	}
	return new(r.place())
}

// repair undoes a fault that lasts.
type repair struct {
	at time.Time
	do func()
}

func (r *randomRun) later(after time.Duration, do func()) {
	r.repairs = append(r.repairs, repair{time.Now().Add(after), do})
}

// repair undoes the faults that are due by now. As systemd would, it also
// restarts a worker that could not start while NATS had no leader.
func (r *randomRun) repair(now time.Time) {
	var waiting []repair
	for _, next := range r.repairs {
		if next.at.Before(now) {
			next.do()
		} else {
			waiting = append(waiting, next)
		}
	}
	r.repairs = waiting

	for i, worker := range r.workers {
		if worker.alive() {
			continue
		}
		log := worker.output()
		lackedNATS := strings.Contains(log, "JetStream") || strings.Contains(log, "NATS")
		if strings.Contains(log, "ready") || !lackedNATS {
			r.t.Fatalf("a worker died by itself:\n%s", log)
		}
		r.workers[i] = r.launch(i)
	}
}
