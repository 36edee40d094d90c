package line

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coderunner/code-runner/internal/retry"
)

var (
	printTable = flag.Bool("simulate", false, "print the throughput of fleets of 100 and 1,000 workers")
	seed       = flag.Uint64("simulate.seed", 1, "draws the jobs of the simulations")
)

// scene is a fleet whose every worker does one before_apply job after another, all for one branch.
// The places and the record are the real ones. Git, the checks and NATS are only their times.
type scene struct {
	workers       int
	solve, check  time.Duration // the means; check is all that runs on a merged tree
	land          time.Duration // a turn with nothing to check
	fails, deaths float64       // the shares of jobs that fail once merged, and whose worker dies in the line
	personEvery   time.Duration // the mean; zero for no person
	warmUp, lasts time.Duration
}

// tally is what a fleet did after its warm-up.
type tally struct {
	landed, failed, died int
	checks               int // begun on a merged tree
	checking, wasted     time.Duration
	requests, bytes      int
}

type world struct {
	scene
	t     *testing.T
	store *memoryStore
	turn  chan struct{}

	mu      sync.Mutex
	tip     string
	commits int
	tally   tally
}

func (w *world) do(step func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	step()
}

func (w *world) newCommit() (hash string) {
	w.do(func() {
		w.commits++
		hash = fmt.Sprintf("%040x", w.commits)
	})
	return hash
}

func (w *world) branch() (tip string) {
	w.do(func() { tip = w.tip })
	return tip
}

func simulate(t *testing.T, s scene) (result tally) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{scene: s, t: t, store: newMemoryStore(), turn: make(chan struct{}, 1)}
		w.tip = w.newCommit()
		ctx, stop := context.WithCancel(t.Context())
		var fleet sync.WaitGroup
		for n := range uint64(s.workers) {
			fleet.Go(func() { w.work(ctx, rand.New(rand.NewPCG(*seed, n+1))) })
		}
		fleet.Go(func() { w.person(ctx, rand.New(rand.NewPCG(*seed, 0))) })

		time.Sleep(s.warmUp)
		w.do(func() { w.tally = tally{} })
		_ = w.store.request(ctx, func() { w.store.requests, w.store.bytes = 0, 0 })
		time.Sleep(s.lasts)
		w.do(func() { result = w.tally })
		_ = w.store.request(ctx, func() {
			result.requests, result.bytes = w.store.requests, w.store.bytes
		})
		stop()
		fleet.Wait()
		if left := w.store.record.Entries; len(left) > 0 && s.deaths == 0 && s.workers < MostEntries/4 {
			t.Errorf("the line still has %v", left)
		}
	})
	return result
}

// around draws a log-normal time with that mean. One in twenty is over one and a half times as long.
func around(draw *rand.Rand, mean time.Duration) time.Duration {
	const sigma = 0.27
	return time.Duration(float64(mean) * math.Exp(sigma*draw.NormFloat64()-sigma*sigma/2))
}

func (w *world) person(ctx context.Context, draw *rand.Rand) {
	for w.personEvery > 0 && retry.Sleep(ctx, time.Duration(draw.ExpFloat64()*float64(w.personEvery))) == nil {
		commit := w.newCommit()
		w.do(func() { w.tip = commit })
	}
}

func (w *world) work(ctx context.Context, draw *rand.Rand) {
	for retry.Sleep(ctx, around(draw, w.solve)) == nil {
		j := &simulatedJob{
			world: w, takes: around(draw, w.check), fails: draw.Float64() < w.fails, dies: draw.Float64() < w.deaths,
			commits: map[string]string{}, judged: map[string]bool{},
		}
		for ctx.Err() == nil && !j.stay(ctx) {
		}
	}
}

type simulatedJob struct {
	world       *world
	takes       time.Duration
	fails, dies bool
	commits     map[string]string // by parent
	judged      map[string]bool
	spent       time.Duration // on checks
	begun       int           // runs of them
}

// stay is one stay in the line, and reports whether the job has ended.
func (j *simulatedJob) stay(ctx context.Context) bool {
	w := j.world
	place, err := Join(ctx, w.store, Member{JobID: "20060102-150405-abcdefgh"})
	if err != nil {
		return false
	}
	if j.dies {
		place.stopFollowing()
		_ = retry.Sleep(ctx, time.Minute) // the default ack wait
		place.release()
		w.do(func() { w.tally.died++ })
		return true
	}
	var exit Exit
	defer func() { place.Leave(ctx, exit) }()
	err = place.Advance(ctx, Work{
		Ahead: func(ctx context.Context, on Footing) { j.try(ctx, place, on.Parent()) },
		Idle:  func(int) func() { return func() {} },
	})
	if errors.Is(err, ErrDropped) {
		w.t.Error("a live job lost its place")
	}
	if err != nil {
		return false
	}
	exit = j.inTurn(ctx, place)
	return exit.Landed || exit.Failed
}

func (j *simulatedJob) inTurn(ctx context.Context, place *Place) Exit {
	w := j.world
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	default:
		w.t.Error("two jobs are at the head")
	}
	tip := w.branch()
	if !j.try(ctx, place, tip) {
		return Exit{}
	}
	exit := Exit{Tip: tip, Failed: j.fails}
	if !j.fails && retry.Sleep(ctx, w.land) != nil {
		return Exit{}
	}
	w.do(func() {
		switch {
		case j.fails:
			w.tally.failed++
		case w.tip == tip:
			w.tip = j.commits[tip]
			w.tally.landed++
			exit = Exit{Tip: w.tip, Landed: true}
		default:
			return
		}
		w.tally.checking += j.spent
		w.tally.wasted += j.spent - j.takes
		w.tally.checks += j.begun
	})
	return exit
}

// try reports whether the job has a verdict on that parent.
func (j *simulatedJob) try(ctx context.Context, place *Place, parent string) bool {
	if j.commits[parent] == "" {
		j.commits[parent] = j.world.newCommit()
	}
	if !j.judged[parent] {
		const merge = 100 * time.Millisecond
		if retry.Sleep(ctx, merge) != nil {
			return false
		}
		place.Report(ctx, parent, j.commits[parent], Checking)
		if !j.runChecks(ctx, place, parent) {
			return false
		}
		j.judged[parent] = true
	}
	if j.fails {
		place.Report(ctx, parent, "", Failing)
	} else {
		place.Report(ctx, parent, j.commits[parent], Passed)
	}
	return true
}

// runChecks gives up, as a real head does, once the branch has left the parent.
func (j *simulatedJob) runChecks(ctx context.Context, place *Place, parent string) bool {
	const tipInterval = 5 * time.Second
	began := time.Now()
	j.begun++
	defer func() { j.spent += time.Since(began) }()
	for left := j.takes; left > 0; left -= tipInterval {
		if retry.Sleep(ctx, min(left, tipInterval)) != nil {
			return false
		}
		if place.view().position(place.id) == 0 && j.world.branch() != parent {
			return false
		}
	}
	return true
}

func usualScene(workers int) scene {
	return scene{
		workers: workers, solve: 10 * time.Minute, check: 2 * time.Minute, land: 2 * time.Second,
		fails: 0.02, deaths: 0.002, personEvery: 30 * time.Minute, warmUp: 30 * time.Minute, lasts: 3 * time.Hour,
	}
}

func TestALineLandsManyJobsInTheTimeOfOneCheck(t *testing.T) {
	quick := scene{workers: 24, solve: 10 * time.Second, check: 10 * time.Second, land: 200 * time.Millisecond, warmUp: time.Minute, lasts: 4 * time.Minute}
	oneAtATime := int(quick.lasts / quick.check)

	calm := simulate(t, quick)
	if calm.landed < 6*oneAtATime || calm.wasted != 0 {
		t.Errorf("with no faults, %d jobs landed, against %d one at a time, and checks of %s were wasted", calm.landed, oneAtATime, calm.wasted)
	}

	quick.fails, quick.deaths, quick.personEvery = 0.1, 0.03, time.Minute
	rough := simulate(t, quick)
	if rough.landed <= oneAtATime || rough.failed == 0 || rough.died == 0 || rough.wasted == 0 {
		t.Errorf("with failures, deaths and a person, against %d landed one at a time: %+v", oneAtATime, rough)
	}
}

// TestSimulation prints the table in docs/performance.md.
func TestSimulation(t *testing.T) {
	if !*printTable {
		t.Skip("needs -simulate")
	}
	fmt.Println("| Workers | Case | Landed an hour | Checks begun a job | Check time wasted | NATS requests a second | MB a second |")
	for _, c := range []struct {
		name   string
		change func(*scene)
	}{
		{"The usual", func(*scene) {}},
		{"Nothing goes wrong", func(s *scene) { s.fails, s.deaths, s.personEvery = 0, 0, 0 }},
		{"10% fail once merged", func(s *scene) { s.fails = 0.1 }},
		{"A person pushes every 5 minutes", func(s *scene) { s.personEvery = 5 * time.Minute }},
		{"The host allows 3 landings a minute", func(s *scene) { s.land = 20 * time.Second }},
	} {
		for _, workers := range []int{100, 1000} {
			s := usualScene(workers)
			c.change(&s)
			r, seconds := simulate(t, s), s.lasts.Seconds()
			fmt.Printf("| %d | %s | %.0f | %.1f | %.0f%% | %.0f | %.1f |\n", workers, c.name, float64(r.landed)/s.lasts.Hours(),
				float64(r.checks)/float64(r.landed+r.failed), 100*float64(r.wasted)/float64(r.checking), float64(r.requests)/seconds, float64(r.bytes)/seconds/1e6)
		}
	}
}
