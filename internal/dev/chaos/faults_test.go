package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/coderunner/code-runner/internal/dev/testenv"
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
	leaderKill    = fault{"leader kills", (*randomRun).killLeader}
	personEdit    = fault{"edits", (*randomRun).edit}
	personAmend   = fault{"amends", (*randomRun).amend}
	personRebase  = fault{"rebases", (*randomRun).rebase}
	cancelInLine  = fault{"cancels", (*randomRun).cancel}
	fullDisk      = fault{"full disks", (*randomRun).fillDisk}

	staleLocks      = fault{"stale locks", damage(leaveLock, "sources/*/mirror.git/refs/fetched/*")}
	damagedMirror   = fault{"damaged mirrors", damage(cutShort, "sources/*/mirror.git/objects/??/*", "sources/*/mirror.git/objects/pack/pack-*")}
	damagedCheckout = fault{"damaged checkouts", damage(cutShortOrRemove, "sources/*/trees/*/files/*")}
	emptyFormat     = fault{"empty format files", damage(empty, "format")}
)

// natsPause is the name of the one fault that is only ever aimed.
const natsPause = "NATS pauses in a merge"

// mixed reports whether some workers are of the first release. That can lose a line if its lease lapses,
// and leaves a failed change that a person has rewritten, so it is spared the faults that lead there.
func mixed() bool { return *released > 0 }

func rewrites() []fault {
	if mixed() {
		return nil
	}
	return []fault{personAmend, personRebase}
}

// newDeck has each fault as often as its share. Each kind of damage kills a worker too.
func newDeck() []fault {
	deck := append(rewrites(), workerKill, workerPause, workerPause, personEdit, cancelInLine,
		staleLocks, damagedMirror, damagedCheckout, emptyFormat)
	if !mixed() {
		deck = append(deck, serverRestart, leaderKill)
	}
	if testenv.HasOwnMounts() {
		deck = append(deck, fullDisk)
	}
	return deck
}

// deal does the first fault of a shuffled deck that can be done, so that the faults keep their shares.
// It reports false if there is none. Those that are left then get a second chance, in the next deck.
func (r *randomRun) deal() bool {
	for i, f := range r.deck {
		if r.do(f) {
			r.deck = slices.Delete(r.deck, i, i+1)
			return true
		}
	}
	fresh := newDeck()
	r.random.Shuffle(len(fresh), func(i, j int) { fresh[i], fresh[j] = fresh[j], fresh[i] })
	r.deck = append(r.deck[max(len(r.deck)-len(fresh), 0):], fresh...)
	return false
}

func (r *randomRun) do(f fault) (done bool) {
	done = f.do(r)
	if done {
		r.count(f.name)
	}
	return done
}

func (r *randomRun) count(name string) {
	r.faults[name]++
	r.note("fault: %s", name)
}

// undone lists the faults that the run has yet to meet.
func (r *randomRun) undone() []string {
	var names []string
	for _, f := range newDeck() {
		names = append(names, f.name)
	}
	if !mixed() {
		names = append(names, natsPause)
	}
	return slices.DeleteFunc(names, func(name string) bool { return r.faults[name] > 0 })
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
	case merging && !r.pausedFor[event.JobID] && !mixed():
		r.pauseNATS(event.JobID)
	case startsBlindTests && r.lab.jobs[event.JobID].blind == slowBlindTest && !r.oneIn(3):
		pushes := append(rewrites(), personEdit)
		r.do(pushes[r.random.IntN(len(pushes))])
	}
}

// killWorker restarts the worker at once, one time in four as a new host.
func (r *randomRun) killWorker() bool {
	i := r.random.IntN(workerCount)
	r.hosts[i].worker.kill()
	if r.oneIn(4) {
		r.hosts[i] = r.newHost(r.hosts[i].release)
	}
	r.launch(r.hosts[i])
	return true
}

// upToDateHost chooses one that does not run the first release, which heals nothing.
func (r *randomRun) upToDateHost() *host {
	return r.hosts[*released+r.random.IntN(workerCount-*released)]
}

// pauseWorker stops a worker, half of the time for longer than its leases last.
func (r *randomRun) pauseWorker() bool {
	r.pause(r.upToDateHost().worker, r.between(0, 2*ackWait))
	return true
}

func (r *randomRun) pause(worker *process, length time.Duration) {
	r.note("process %d is paused for %s", worker.cmd.Process.Pid, length)
	worker.signal(syscall.SIGSTOP)
	r.later(length, func() { worker.signal(syscall.SIGCONT) })
}

func (r *randomRun) restartServer() bool {
	nodes := r.lab.nats.nodes
	return r.killServer(nodes[r.random.IntN(len(nodes))])
}

// killLeader kills the leader of the cluster one time in three, and else that of a stream which landing needs.
func (r *randomRun) killLeader() bool {
	if r.oneIn(3) {
		return r.killServer(r.lab.nats.metaLeader())
	}
	streams := []string{"TASKS", "JOBS", "LEASES", "LINES", "RESULTS"}
	return r.killServer(r.lab.nats.streamLeader(r.lab.js, r.lab.prefix+"_"+streams[r.random.IntN(len(streams))]))
}

// killServer kills a server and soon restarts it, but only while the other two can carry on.
func (r *randomRun) killServer(n *node) bool {
	servers := r.lab.nats
	if n == nil || !servers.healthy() {
		return false
	}
	n.process.kill()
	r.note("server %s is killed", n.name)
	r.later(r.between(0, ackWait), func() { servers.start(n) })
	return true
}

// pauseNATS stops every server for longer than a lease lasts, while a job merges.
// Three times in four the other workers stop for longer still, and no fault is dealt
// meanwhile, so that the job may take its next turn on an unmoved branch. Otherwise
// they all race for the turn, and a person pushes.
func (r *randomRun) pauseNATS(jobID string) {
	// A merge at the head, which may hold the turn, is the rarer and the more dangerous.
	entries, _ := r.lab.line()
	if len(entries) > 0 && entries[0].JobID != jobID && !r.oneIn(4) {
		return
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
	defer cancel()
	status, err := r.lab.client.Job(ctx, jobID)
	if err != nil { // NATS has no leader just now
		return
	}
	r.pausedFor[jobID] = true
	r.count(natsPause)

	length := ackWait + r.between(0, time.Second)
	r.lab.nats.signal(syscall.SIGSTOP)
	defer r.lab.nats.signal(syscall.SIGCONT)
	if r.oneIn(4) {
		r.do(personEdit)
	} else {
		r.calmUntil = time.Now().Add(length + ackWait)
		for _, h := range r.hosts {
			if !strings.HasSuffix(status.Worker, fmt.Sprint(":", h.worker.cmd.Process.Pid)) {
				r.pause(h.worker, length+ackWait)
			}
		}
	}
	time.Sleep(length)
}

// cancel stops a job in the line that has a commit, with another job behind it.
func (r *randomRun) cancel() bool {
	entries, _ := r.lab.line()
	entries = entries[:max(len(entries)-1, 0)]
	entries = slices.DeleteFunc(entries, func(e lineEntry) bool { return e.Commit == "" || r.cancelled[e.JobID] })
	if len(entries) == 0 {
		return false
	}
	id := entries[r.random.IntN(len(entries))].JobID
	r.cancelled[id] = true // even a cancel that was not confirmed may count
	r.note("cancelling %s", id)
	ctx, stop := context.WithTimeout(r.t.Context(), time.Second)
	defer stop()
	return r.lab.client.Cancel(ctx, id) == nil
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
// restarts a worker that could not start while NATS had no leader, or its disk no room.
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

	for _, h := range r.hosts {
		if h.worker.alive() {
			continue
		}
		log := h.worker.output()
		hadCause := strings.Contains(log, "JetStream") || strings.Contains(log, "NATS") || strings.Contains(log, "nats: ") || h.startedFull
		if strings.Contains(log, "ready") || !hadCause {
			r.t.Fatalf("the worker of %s died by itself:\n%s", h.name, log[max(len(log)-4000, 0):])
		}
		r.launch(h)
	}
}
