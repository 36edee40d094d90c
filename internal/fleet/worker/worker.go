// Package worker takes jobs from a fleet's queues and runs them. Each delivery
// goes through these steps, and may die between any two of them:
//
//	claim the record → run → store artifacts → write the outcome → publish it → acknowledge
package worker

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
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/runner"
)

// Options configures a [Worker]. Only Config is required.
type Options struct {
	Config  *config.Config
	URL     string   // of the NATS server, as [fleet.Connect] takes it
	Queues  []string // default: fleet.DefaultQueue
	Slots   int      // jobs at once; default: the CPU count
	Logger  hclog.Logger
	Version string // shown by status
}

// Validate says why no worker can start with o. It starts nothing.
func (o Options) Validate() error {
	if len(o.Config.Repos) == 0 {
		return errors.New(`a worker must be told which repositories it may touch: add repos: ["/srv/repos/**"] to the config, or pass --repo PATTERN`)
	}
	if o.Slots < 0 {
		return fmt.Errorf("--slots is %d: use 1 or more", o.Slots)
	}
	for _, queue := range o.Queues {
		if err := fleet.CheckQueue(queue); err != nil {
			return err
		}
	}
	return nil
}

// Worker runs the jobs of some queues, one for each free slot.
type Worker struct {
	client    *fleet.Client
	runner    *runner.Runner
	options   runner.Options // of the runner
	settings  config.Fleet
	log       hclog.Logger
	name      string
	version   string
	started   time.Time
	queues    []string
	heartbeat time.Duration

	slots     *slots
	active    *activeJobs
	metrics   *metrics
	health    health
	ready     atomic.Bool
	needsTrim atomic.Bool // a job has run since the last trim

	// A worker stops in two steps.
	accepting context.Context // ends when it must take no more jobs
	drain     context.CancelFunc
	lifetime  context.Context // ends when it must hand back those that it has
	shutDown  context.CancelCauseFunc
}

// Connect returns a worker that has logged in to NATS and taken no job yet. Close it when done.
func Connect(ctx context.Context, o Options) (*Worker, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("name this worker: %w", err)
	}
	if len(o.Queues) == 0 {
		o.Queues = []string{fleet.DefaultQueue}
	}
	log := cmp.Or(o.Logger, hclog.NewNullLogger())
	client, err := fleet.Connect(ctx, o.Config, o.URL, log)
	if err != nil {
		return nil, err
	}
	w := &Worker{
		client: client, settings: o.Config.Fleet, log: log.Named("worker"),
		name: fmt.Sprintf("%s:%d", host, os.Getpid()), version: o.Version, started: time.Now().UTC(),
		queues:    slices.Compact(slices.Sorted(slices.Values(o.Queues))),
		heartbeat: min(o.Config.Fleet.AckWait/4, 5*time.Second),
		slots:     newSlots(cmp.Or(o.Slots, runtime.NumCPU())),
		active:    newActiveJobs(),
	}
	w.metrics = newMetrics(w)
	w.accepting, w.drain = context.WithCancel(context.Background())
	w.lifetime, w.shutDown = context.WithCancelCause(context.Background())
	w.options = runner.Options{
		Config: o.Config, Logger: log.Named("runner"), Worker: true, Leases: client.Leases(w.lifetime), Lines: client.Lines(w.lifetime),
	}
	w.runner, err = runner.New(w.options)
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close ends the worker's connection.
func (w *Worker) Close() { w.client.Close() }

// Run takes jobs until [Worker.Drain], and returns once they have ended. If ctx
// ends first, it reverts their unverified commits and hands them back, at no
// cost in attempts. Call it once.
func (w *Worker) Run(ctx context.Context) error {
	defer w.shutDown(nil)
	detach := context.AfterFunc(ctx, func() {
		w.drain()
		w.shutDown(runner.ErrShutdown)
	})
	defer detach()
	defer w.drain()

	if err := w.runner.Probe(w.lifetime); err != nil {
		return fmt.Errorf("this worker cannot run jobs: %w", err)
	}
	if err := w.setUp(); err != nil {
		return err
	}
	metricsURL, stopServing, err := w.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	cancels, err := w.client.WatchCancels(w.queues, w.heartbeat)
	if err != nil {
		return err
	}
	defer cancels.Close()
	stopReporting := w.reportStatus()
	defer stopReporting()

	w.announceReady(metricsURL)
	stopObeying := w.obeyCancels(cancels)
	defer stopObeying()
	stopChecking := w.keepChecking()
	defer stopChecking()
	var work sync.WaitGroup
	work.Go(w.keepTrimmed)
	for _, queue := range w.queues {
		work.Go(func() { w.pull(queue, &work) })
	}
	work.Wait()
	return nil
}

// setUp makes the streams. Without the one for lines, jobs land under the branch's turn alone.
func (w *Worker) setUp() error {
	err := w.client.SetUpQueues(w.lifetime, w.queues...)
	if err != nil || w.client.HasLines() {
		return err
	}
	w.options.Lines = nil
	w.runner, err = runner.New(w.options)
	return err
}

// Drain makes the worker take no more jobs, and finish those that it has.
func (w *Worker) Drain() {
	w.drain()
	w.active.notify()
}

func (w *Worker) isDraining() bool { return w.accepting.Err() != nil }

// announceReady logs the word that scripts wait for.
func (w *Worker) announceReady(metricsURL string) {
	w.ready.Store(true)
	fields := []any{"nats", w.client.URL(), "queues", w.queues, "slots", w.slots.size}
	if metricsURL != "" {
		fields = append(fields, "metrics", metricsURL)
	}
	w.log.Info("ready", fields...)
}

// pull asks a queue for one job whenever a slot is free, the disk has room and the host works, until the worker drains.
func (w *Worker) pull(name string, jobs *sync.WaitGroup) {
	queue := w.client.Queue(name)
	for w.slots.waitForFree(w.accepting) {
		if w.health.lacksRoom() || w.health.hostFault() != nil {
			_ = retry.Sleep(w.accepting, 100*time.Millisecond)
			continue
		}
		msg, err := queue.Next(w.accepting)
		if err != nil {
			w.log.Debug("cannot pull", "queue", name, "error", err)
			_ = retry.Sleep(w.accepting, 250*time.Millisecond)
		}
		if msg != nil {
			w.start(msg, jobs)
		}
	}
}

// start gives a message a slot, unless meanwhile another queue has filled it, a drain has begun or the host has failed.
func (w *Worker) start(msg *fleet.Message, jobs *sync.WaitGroup) {
	if w.isDraining() || w.checkDisk() != nil || w.health.hostFault() != nil {
		msg.Return(0)
		return
	}
	slot := w.slots.take()
	if slot == nil {
		msg.Return(0)
		return
	}
	jobs.Go(func() {
		defer slot.free()
		defer w.needsTrim.Store(true)
		w.handle(msg, slot)
	})
}

// keepTrimmed keeps the state directory under its caps, and an idle worker small.
// It goes on for a while after the last job, since Trim rests between runs and the
// embedded server's caches take time to expire.
func (w *Worker) keepTrimmed() {
	const interval, passesAfterJob = 30 * time.Second, 12
	for left := passesAfterJob; !w.isDraining(); left-- {
		jobRan := w.needsTrim.Swap(false)
		if jobRan {
			left = passesAfterJob
		}
		if left > 0 {
			w.trim()
		}
		_ = retry.Sleep(w.accepting, interval)
	}
}

func (w *Worker) trim() {
	if err := w.runner.Trim(w.accepting); err != nil && !w.isDraining() {
		w.log.Warn("cannot trim the state directory", "error", err)
	}
	if len(w.active.list()) == 0 {
		debug.FreeOSMemory()
	}
}
