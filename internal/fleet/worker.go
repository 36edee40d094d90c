package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/runner"
)

// WorkerOptions configures a [Worker]. Only Config is required.
type WorkerOptions struct {
	Config  *config.Config
	Queues  []string // default: DefaultQueue
	Slots   int      // jobs at once; default: the CPU count
	Logger  hclog.Logger
	Version string // shown by status
}

// Validate says why no worker can start with o. It starts nothing.
func (o WorkerOptions) Validate() error {
	if len(o.Config.Repos) == 0 {
		return errors.New(`a worker must be told which repositories it may touch: add repos: ["/srv/repos/**"] to the config, or pass --repo PATTERN`)
	}
	if o.Slots < 0 {
		return fmt.Errorf("--slots is %d: use 1 or more", o.Slots)
	}
	for _, queue := range o.Queues {
		if err := checkToken("queue name", queue); err != nil {
			return err
		}
	}
	return nil
}

// Worker runs the jobs of some queues, one for each free slot.
type Worker struct {
	client  *Client
	runner  *runner.Runner
	fleet   config.Fleet
	log     hclog.Logger
	name    string
	version string
	started time.Time
	queues  []string
	beat    time.Duration // between heartbeats

	slots    *slots
	active   activeJobs
	metrics  *metrics
	ready    atomic.Bool
	untidy   atomic.Bool // a job has run since the last tidy
	draining context.Context
	drain    context.CancelFunc
	life     context.Context // ends when running jobs must be handed back
	shutDown context.CancelCauseFunc
}

// NewWorker returns a worker that has not yet touched NATS.
func NewWorker(c *Client, o WorkerOptions) (*Worker, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("name this worker: %w", err)
	}
	if len(o.Queues) == 0 {
		o.Queues = []string{DefaultQueue}
	}
	w := &Worker{
		client: c, fleet: o.Config.Fleet, log: named(o.Logger, "worker"),
		name: fmt.Sprintf("%s:%d", host, os.Getpid()), version: o.Version, started: time.Now().UTC(),
		queues: slices.Compact(slices.Sorted(slices.Values(o.Queues))),
		beat:   min(o.Config.Fleet.AckWait/4, 5*time.Second),
		slots:  newSlots(cmp.Or(o.Slots, runtime.NumCPU())),
	}
	w.active.changed = make(chan struct{}, 1)
	w.metrics = newMetrics(w)
	w.draining, w.drain = context.WithCancel(context.Background())
	w.life, w.shutDown = context.WithCancelCause(context.Background())
	w.runner, err = runner.New(runner.Options{
		Config: o.Config, Logger: named(o.Logger, "runner"), Worker: true,
		Leases: &leases{client: c, ttl: w.fleet.AckWait, life: w.life},
	})
	return w, err
}

// Run takes jobs until [Worker.Drain], and returns once they have ended. If ctx
// ends first, it reverts their unverified commits and hands them back, at no
// cost in attempts. Call it once.
func (w *Worker) Run(ctx context.Context) error {
	life := w.life
	defer w.shutDown(nil)
	defer context.AfterFunc(ctx, func() {
		w.drain()
		w.shutDown(runner.ErrShutdown)
	})()
	defer w.drain()

	if err := w.runner.Probe(life); err != nil {
		return fmt.Errorf("this worker cannot run jobs: %w", err)
	}
	if err := w.setUp(life); err != nil {
		return err
	}
	metrics, stopServing, err := w.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	cancels, err := w.client.watch(w.beat, w.client.subjects.Cancel("*"))
	if err != nil {
		return err
	}
	defer cancels.stop()
	defer w.announce(life)()

	w.ready.Store(true)
	w.log.Info("ready", append([]any{"nats", w.client.url, "queues", w.queues, "slots", w.slots.size}, metrics...)...)
	defer w.obeyCancels(life, cancels)()
	var work sync.WaitGroup
	work.Go(w.tidy)
	for _, queue := range w.queues {
		work.Go(func() { w.pull(life, queue, &work) })
	}
	work.Wait()
	return nil
}

// Drain makes the worker take no more jobs, and finish those that it has.
func (w *Worker) Drain() {
	w.drain()
	w.active.touch()
}

func (w *Worker) setUp(ctx context.Context) error {
	c := w.client
	if err := c.setUp(ctx, true, c.tasks, c.results, c.events, c.cancels, c.jobs, c.leases, c.workers, c.artifacts, c.blindLogs); err != nil {
		return err
	}
	for _, queue := range w.queues {
		if _, err := w.consumer(ctx, queue); err != nil {
			return err
		}
	}
	return nil
}

// tidy keeps the state directory under its caps, and an idle worker small. It
// goes on for a while after the last job, since Trim rests between runs and the
// embedded server's caches take time to expire.
func (w *Worker) tidy() {
	const every, rounds = 30 * time.Second, 12
	for left := rounds; ; left-- {
		if w.untidy.Swap(false) {
			left = rounds
		}
		if left > 0 {
			if err := w.runner.Trim(w.draining); err != nil && w.draining.Err() == nil {
				w.log.Warn("cannot trim the state directory", "error", err)
			}
			if len(w.active.list()) == 0 {
				debug.FreeOSMemory()
			}
		}
		if !sleep(w.draining, every) {
			return
		}
	}
}

// activeJobs is the set of deliveries that own their jobs.
type activeJobs struct {
	set     sync.Map
	changed chan struct{}
}

func (a *activeJobs) add(d *delivery) (remove func()) {
	a.set.Store(d, nil)
	a.touch()
	return func() {
		a.set.Delete(d)
		a.touch()
	}
}

func (a *activeJobs) touch() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

func (a *activeJobs) list() (all []*delivery) {
	for d := range a.set.Range {
		all = append(all, d.(*delivery))
	}
	return all
}
