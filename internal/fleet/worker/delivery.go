package worker

import (
	"context"
	"errors"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// delivery is this worker's handling of one message.
type delivery struct {
	worker *Worker
	log    hclog.Logger
	jobID  string
	msg    *fleet.Message
	claim  *fleet.Claim
	slot   runner.Slot

	stopRun   context.CancelCauseFunc
	doneEvent *proto.Event // held back until the outcome is on record
}

// handle takes one message from its claim to its acknowledgement. A job that is
// only to be ended needs no slot.
func (w *Worker) handle(msg *fleet.Message, slot runner.Slot) {
	log := w.log.With("job", msg.Ticket.JobID)
	claim, err := w.client.NewClaim()
	if err != nil {
		log.Warn("cannot claim the job", "error", err)
		return
	}
	defer claim.Close()
	d := &delivery{worker: w, log: log, jobID: msg.Ticket.JobID, msg: msg, claim: claim, slot: slot}
	if err := d.deliver(w.lifetime); err != nil {
		d.giveUp(w.lifetime, err)
	}
}

func (d *delivery) deliver(ctx context.Context) error {
	status, err := d.claim.Take(ctx, d.msg.Ticket, d.worker.name)
	switch {
	case err != nil:
		return err
	case status == fleet.Running:
		d.log.Debug("redelivered while its owner lives; left to the owner")
		return nil
	case status == fleet.Duplicate:
		d.log.Info("submitted twice; the first submission will give the result")
		d.msg.Acknowledge(ctx)
		return nil
	case status == fleet.Ended:
		d.log.Info("the job has ended; publishing its result again")
		return d.publish(ctx)
	}
	if d.ranOutOfRoomHere() && d.hasUntriedWorker(ctx) {
		return errLeftToOthers
	}

	runCtx, stopRun := context.WithCancelCause(ctx)
	defer stopRun(nil)
	d.stopRun = stopRun
	stopHeartbeat := d.startHeartbeat(ctx)
	defer stopHeartbeat()
	d.worker.active.add(d)
	defer d.worker.active.remove(d)

	result, err := d.run(runCtx)
	if err != nil {
		if !errors.Is(err, runner.ErrHostUnfit) && !errors.Is(err, runner.ErrCannotWrite) {
			_ = d.worker.checkHost() // the host may be why a commit could not be settled
		}
		return err
	}
	ctx, cancel := fleet.WithGrace(ctx)
	defer cancel()
	if err := d.conclude(ctx, result); err != nil {
		return err
	}
	return d.publish(ctx)
}

func (d *delivery) run(ctx context.Context) (*proto.Result, error) {
	w := d.worker
	cancelled, err := w.client.IsCancelled(ctx, d.jobID)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	if cancelled {
		d.cancel()
	}
	lost := d.claim.LostAttempts()
	d.log.Info("job started", "task", d.msg.Ticket.TaskID, "queue", d.msg.Ticket.Queue, "attempt", lost+1)
	return w.runner.Run(ctx, runner.Request{
		Job: d.msg.Job, JobID: d.jobID, Events: d.event, Slot: d.slot,
		Journal: lifetimeJournal{claim: d.claim, lifetime: w.lifetime},
		Resume:  d.claim.Entry(), Abandon: lost >= w.settings.MaxAttempts, LastTry: d.isLastTry(ctx),
	})
}

// lifetimeJournal bounds each save by the worker's lifetime and not by the caller's
// context. So it waits out any NATS outage, but not far past a shutdown.
type lifetimeJournal struct {
	claim    *fleet.Claim
	lifetime context.Context
}

func (j lifetimeJournal) Save(_ context.Context, e journal.Entry) error {
	ctx, cancel := fleet.WithGrace(j.lifetime)
	defer cancel()
	return j.claim.Save(ctx, e)
}

func (j lifetimeJournal) Note(ctx context.Context, e journal.Entry) error {
	return j.claim.Note(ctx, e)
}

// cancel ends the run, unless its pass is on record and stays there.
func (d *delivery) cancel() {
	d.claim.UnlessPassed(func() { d.stopRun(journal.ErrCancelled) })
}

func (d *delivery) event(e proto.Event) {
	d.log.Debug(e.Message, "stage", e.Stage)
	if e.Stage == proto.StageDone {
		d.doneEvent = &e
		return
	}
	d.worker.client.SendEvent(d.jobID, e)
}

// startHeartbeat keeps the message from being redelivered, and ends the run if it was anyway.
// It also puts back the job's record and message, should NATS have lost them.
func (d *delivery) startHeartbeat(ctx context.Context) (stop func()) {
	return background.Start(context.WithoutCancel(ctx), func(ctx context.Context) {
		for retry.Sleep(ctx, d.worker.heartbeat) == nil {
			d.msg.KeepAlive()
			err := d.claim.Keep(ctx, d.jobID)
			if errors.Is(err, journal.ErrOwnershipLost) {
				d.stopRun(err)
				return
			}
			if err == nil { // without its record, whoever got the message would run the job too
				err = d.msg.Keep(ctx)
			}
			if err != nil {
				d.log.Debug("cannot look after the job's record and message", "error", err)
			}
		}
	})
}

// conclude stores the artifacts, then makes result the job's outcome.
func (d *delivery) conclude(ctx context.Context, result *proto.Result) error {
	w := d.worker
	result.Warnings = append(result.Warnings, w.client.Upload(ctx, result)...)
	if err := d.claim.End(ctx, result); err != nil {
		return err
	}
	w.metrics.ended(d.msg.Ticket.Queue, result)
	d.log.Info("job ended", "task", result.TaskID, "status", result.Status, "reason", result.Reason, "commit", result.SourceCommit)
	if d.doneEvent != nil {
		w.client.StoreEvent(ctx, d.jobID, *d.doneEvent) // so that whoever sees the result can read every event
	}
	return nil
}

// publish sends the recorded outcome, and only then acknowledges.
func (d *delivery) publish(ctx context.Context) error {
	if err := d.claim.Publish(ctx); err != nil {
		return err
	}
	d.msg.Acknowledge(ctx)
	return nil
}

// giveUp returns the message to its queue, at no cost in attempts.
func (d *delivery) giveUp(ctx context.Context, why error) {
	if errors.Is(why, journal.ErrOwnershipLost) {
		d.log.Warn("another worker has taken the job over")
		return // the message is that worker's now
	}
	delay := d.worker.heartbeat
	if ctx.Err() != nil {
		delay = 0 // the trouble is ours alone
	}
	ctx, cancel := fleet.WithGrace(ctx)
	defer cancel()
	var err error
	switch {
	case errors.Is(why, runner.ErrHostUnfit):
		delay = 0
		err = d.handBackForHost(ctx, why)
	case errors.Is(why, runner.ErrCannotWrite):
		delay = 0
		err = d.handBackForRoom(ctx, why)
	default:
		err = d.claim.HandBack(ctx)
	}
	if err != nil {
		d.log.Debug("the hand-back was not recorded", "error", err)
	}
	d.claim.Close() // else the next delivery could find this one alive
	if errors.Is(why, errLeftToOthers) {
		d.log.Debug("job passed over", "why", why)
	} else {
		d.worker.metrics.handedBack.Inc()
		d.log.Warn("job handed back", "why", why)
	}
	d.msg.Return(delay)
	if err := d.msg.Secure(ctx); err != nil {
		d.log.Warn("cannot make sure that the job is still queued; if its stream was deleted, submit it again", "error", err)
	}
}
