package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// parting is how long a worker that is shutting down still waits for NATS.
const parting = 5 * time.Second

// message is a job's place in its queue: one that was pulled, or one that was
// read out of turn because it is cancelled.
type message interface {
	InProgress() error
	NakWithDelay(time.Duration) error
	DoubleAck(context.Context) error
}

// delivery is one try by this worker at one message.
type delivery struct {
	ticket
	worker *Worker
	client *Client
	log    hclog.Logger
	job    []byte
	msg    message
	claim  *claim
	stop   context.CancelCauseFunc // ends the run
	done   *proto.Event            // held back until the outcome is ours
}

// handle takes one message from its claim to its acknowledgement. ctx ends at shutdown.
func (w *Worker) handle(ctx context.Context, stored *jetstream.RawStreamMsg, msg message) {
	d := &delivery{ticket: w.client.newTicket(stored), worker: w, client: w.client, job: stored.Data, msg: msg}
	d.log = w.log.With("job", d.JobID)
	var err error
	if d.claim, err = w.client.newClaim(); err != nil {
		d.log.Warn("cannot claim the job", "error", err)
		return
	}
	defer d.claim.close()
	if err := d.deliver(ctx); err != nil {
		d.giveUp(ctx, err)
	}
}

func (d *delivery) deliver(ctx context.Context) error {
	found, err := d.claim.take(ctx, d.ticket, d.worker.name)
	switch {
	case err != nil:
		return err
	case found == running:
		d.log.Debug("redelivered while its owner lives; left to the owner")
		return nil
	case found == duplicate:
		d.log.Info("submitted twice; the first submission will give the result")
		d.acknowledge(ctx)
		return nil
	case found == ended:
		d.log.Info("the job has ended; publishing its result again")
		return d.publish(ctx)
	}

	var run context.Context
	run, d.stop = context.WithCancelCause(ctx)
	defer d.stop(nil)
	defer d.heartbeat(ctx)()
	defer d.worker.active.add(d)()
	result, err := d.execute(run, ctx)
	if err != nil {
		return err
	}
	ctx, cancel := outlive(ctx, parting)
	defer cancel()
	if err := d.conclude(ctx, result); err != nil {
		return err
	}
	return d.publish(ctx)
}

func (d *delivery) execute(ctx, life context.Context) (*proto.Result, error) {
	earlier := d.claim.snapshot()
	if cancelled, err := d.client.isCancelled(ctx, d.JobID); cancelled {
		d.cancel()
	} else if err != nil && ctx.Err() == nil {
		return nil, err
	}
	d.log.Info("job started", "task", d.TaskID, "queue", d.Queue, "attempt", earlier.Lost+1)
	return d.worker.runner.Run(ctx, runner.Request{
		Job: d.job, JobID: d.JobID, Events: d.event, Journal: fleetJournal{d.claim, life},
		Resume: earlier.Entry, Abandon: earlier.Lost >= d.worker.fleet.MaxAttempts,
	})
}

// fleetJournal waits out any NATS outage, but not far past a shutdown.
type fleetJournal struct {
	claim *claim
	life  context.Context
}

func (j fleetJournal) Save(_ context.Context, e journal.Entry) error {
	ctx, cancel := outlive(j.life, parting)
	defer cancel()
	return j.claim.save(ctx, e)
}

// cancel ends the run, unless its pass is on record.
func (d *delivery) cancel() {
	d.claim.unlessPassed(func() { d.stop(journal.ErrCancelled) })
}

// event is best effort: progress must never hold up a job.
func (d *delivery) event(e proto.Event) {
	d.log.Debug(e.Message, "stage", e.Stage)
	e.Message = clip(e.Message, 4<<10)
	if e.Stage == proto.StageDone {
		d.done = &e
		return
	}
	if data, err := json.Marshal(e); err == nil {
		_ = d.client.nc.Publish(d.client.subjects.Events(d.JobID), data)
	}
}

// heartbeat keeps the message from being redelivered, and ends the run if it was anyway.
func (d *delivery) heartbeat(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() {
		for sleep(ctx, d.worker.beat) {
			_ = d.msg.InProgress() // unconfirmed by nature; the next beat repeats it
			if d.claim.isLost(ctx, d.JobID) {
				d.stop(journal.ErrOwnershipLost)
				return
			}
		}
	})
	return func() { cancel(); beating.Wait() }
}

// conclude stores the artifacts, then makes result the job's outcome.
func (d *delivery) conclude(ctx context.Context, result *proto.Result) error {
	result.Warnings = append(result.Warnings, d.client.upload(ctx, result)...)
	data, err := fit(result, d.client.resultLimit())
	if err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	if err := d.claim.end(ctx, data); err != nil {
		return err
	}
	d.worker.metrics.ended(d.Queue, result)
	d.log.Info("job ended", "task", result.TaskID, "status", result.Status, "reason", result.Reason, "commit", result.SourceCommit)
	if data, err := json.Marshal(d.done); d.done != nil && err == nil {
		// Confirmed, so that whoever sees the result can read every event.
		_ = d.client.once(ctx, d.client.store(d.client.subjects.Events(d.JobID), data))
	}
	return nil
}

// publish sends the recorded outcome, and only then acknowledges.
func (d *delivery) publish(ctx context.Context) error {
	result := d.claim.snapshot().Result
	var part struct {
		Correction json.RawMessage `json:"course_correction"`
	}
	if err := json.Unmarshal(result, &part); err != nil {
		return fmt.Errorf("read the recorded result: %w", err)
	}
	if len(part.Correction) > 0 {
		if err := d.client.persist(ctx, d.client.store(d.client.subjects.Corrections(d.JobID), part.Correction)); err != nil {
			return fmt.Errorf("publish the correction: %w", err)
		}
	}
	if err := d.client.persist(ctx, d.client.store(d.client.subjects.Results(d.JobID), result)); err != nil {
		return fmt.Errorf("publish the result: %w", err)
	}
	d.acknowledge(ctx)
	return nil
}

func (c *Client) store(subject string, data []byte) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := c.js.Publish(ctx, subject, data)
		return err
	}
}

// acknowledge tries once: a lost acknowledgement costs only a redelivery of an ended job.
func (d *delivery) acknowledge(ctx context.Context) {
	if err := d.client.once(ctx, d.msg.DoubleAck); err != nil {
		d.log.Debug("the acknowledgement was not confirmed", "error", err)
	}
}

// giveUp returns the message to its queue, at no cost in attempts.
func (d *delivery) giveUp(ctx context.Context, why error) {
	if errors.Is(why, journal.ErrOwnershipLost) {
		d.log.Warn("another worker has taken the job over")
		return // the message is that worker's now
	}
	delay := d.worker.beat
	if ctx.Err() != nil {
		delay = 0 // the trouble is ours alone
	}
	ctx, cancel := outlive(ctx, parting)
	defer cancel()
	if r := d.claim.snapshot(); r.Owner == d.claim.token && !r.ended() {
		if err := d.claim.handBack(ctx); err != nil {
			d.log.Debug("the hand-back was not recorded", "error", err)
		}
	}
	d.claim.close() // else the next delivery could find us alive
	d.worker.metrics.handedBack.Inc()
	d.log.Warn("job handed back", "why", why)
	_ = d.msg.NakWithDelay(delay) // if lost, the ack wait does the same
}

// outlive returns a context that ends grace after ctx does.
func outlive(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(longer, grace)
		cancel()
	})
	return longer, func() { stop(); cancel() }
}
