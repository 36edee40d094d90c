package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/proto"
)

// noteTimeout is the most that an outage costs a job which has nothing to land yet.
const noteTimeout = time.Second

// ClaimStatus is what a delivery finds when it tries to claim its job.
type ClaimStatus int

// Only Owned lets a delivery run its job.
const (
	Owned     ClaimStatus = iota // it is ours to run
	Ended                        // it has its outcome
	Running                      // an earlier delivery of this message is still at work
	Duplicate                    // another message has the same job_id, and will give the outcome
)

// Claim is one delivery's hold on a job, and that job's [journal.Journal]. Its
// writes wait out any outage. Once another delivery has the job, or the job has
// ended, they return [journal.ErrOwnershipLost].
type Claim struct {
	client *Client
	token  string
	pings  *nats.Subscription // answers other deliveries that ask whether this one is alive

	mu       sync.Mutex
	record   record
	revision uint64
	noted    *journal.Entry // what Note could not write yet
	heldBack func()         // what UnlessPassed could not call yet
}

// NewClaim returns a Claim that holds nothing yet. Close it when done.
func (c *Client) NewClaim() (*Claim, error) {
	token := rand.Text()
	pings, err := c.nc.Subscribe(c.state("owner", token), func(msg *nats.Msg) { _ = msg.Respond(nil) })
	if err != nil {
		return nil, err
	}
	return &Claim{client: c, token: token, pings: pings}, nil
}

// Close lets the next delivery take the job over. It may be called twice.
func (c *Claim) Close() { _ = c.pings.Unsubscribe() }

// Take makes this delivery the job's owner, unless the job has no need of one.
func (c *Claim) Take(ctx context.Context, t Ticket, worker string) (status ClaimStatus, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.client.persist(ctx, func(request context.Context) (err error) {
		c.record, c.revision, err = c.client.readRecord(request, t.JobID)
		if err != nil {
			return err
		}
		if c.revision == 0 {
			status, err = c.unrecorded(request, t)
		} else {
			status, err = c.status(ctx, t)
		}
		if err != nil || status != Owned || c.record.Owner == c.token {
			return err
		}
		next := c.record
		if next.Owner != "" {
			next.Lost++
		}
		next.Ticket = t
		next.Owner = c.token
		next.Worker = worker
		next.Claimed = time.Now().UTC()
		return c.client.once(ctx, func(ctx context.Context) error { return c.write(ctx, next) })
	})
	return status, err
}

// unrecorded is the status of a job with no record. Nearly always that job is new, but its
// record may also have been deleted, or pushed out at its stream's cap.
func (c *Claim) unrecorded(ctx context.Context, t Ticket) (ClaimStatus, error) {
	outcome, err := c.client.pastOutcome(ctx, t.JobID)
	if err != nil {
		return Owned, err
	}
	if outcome != nil {
		return Ended, c.write(ctx, record{Ticket: t, Result: outcome})
	}
	event, err := c.client.last(ctx, c.client.streams.events, c.client.subjects.Events(t.JobID))
	if event == nil {
		return Owned, err
	}
	workers, err := c.client.Workers(ctx)
	if _, found := workerWith(workers, t.JobID); found {
		return Running, nil
	}
	return Owned, err
}

func (c *Claim) status(ctx context.Context, t Ticket) (ClaimStatus, error) {
	r := c.record
	switch {
	case r.ended():
		return Ended, nil
	case r.Owner == c.token: // after a write whose answer was lost
		return Owned, nil
	case !r.is(t):
		queued, err := c.client.isQueued(ctx, r.Ticket)
		if queued || err != nil {
			return Duplicate, err
		}
	}
	if r.Owner != "" && c.client.isAlive(ctx, r.Owner) {
		return Running, nil
	}
	return Owned, nil
}

// isQueued is false for a message that an operator has purged.
func (c *Client) isQueued(ctx context.Context, t Ticket) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	msg, err := c.next(ctx, c.streams.tasks, c.subjects.Tasks(t.Queue), t.Seq)
	return msg != nil && t.is(Ticket{Seq: msg.Sequence, Queued: msg.Time}), err
}

// isAlive reports whether a job's owner answers a ping. A NATS outage longer than
// the ack wait redelivers every running job, and that should cost none of them its
// work. The owner gets a moment to reconnect, as we just have.
func (c *Client) isAlive(ctx context.Context, owner string) bool {
	ctx, cancel := context.WithTimeout(ctx, min(c.timeout, time.Second))
	defer cancel()
	err := retry.Policy{First: 100 * time.Millisecond}.Do(ctx, func() error {
		_, err := c.nc.RequestWithContext(ctx, c.state("owner", owner), nil)
		return err
	})
	return err == nil
}

// Entry is what the job's journal holds, or nil.
func (c *Claim) Entry() *journal.Entry { return c.snapshot().Entry }

// LostAttempts counts the deliveries that died as the job's owner.
func (c *Claim) LostAttempts() int { return c.snapshot().Lost }

// NoRoom lists the deliveries that were handed back because their hosts could not write.
func (c *Claim) NoRoom() []NoRoom { return c.snapshot().NoRoom }

func (c *Claim) snapshot() record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record
}

// Save implements [journal.Journal].
func (c *Claim) Save(ctx context.Context, e journal.Entry) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	passedBefore := c.passed() && e.Candidate == c.record.Entry.Candidate
	if e.Verdict == journal.Passed && !passedBefore {
		cancelled, err := c.client.IsCancelled(ctx, c.record.JobID)
		if err != nil {
			return fmt.Errorf("look for a cancel: %w", err)
		}
		if cancelled {
			return journal.ErrCancelled
		}
	}
	e, err := c.fitted(e)
	if err != nil {
		return err
	}
	if err := c.update(ctx, func(r *record) { r.Entry = &e }); err != nil {
		return err
	}
	c.callUnlessPassed()
	return nil
}

// Note implements [journal.Noter]. What it cannot write at once goes with the next write, or the next [Claim.Keep].
func (c *Claim) Note(ctx context.Context, e journal.Entry) error {
	e, err := c.fitted(e)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	isBehind := c.noted != nil
	c.noted = &e
	if isBehind || !c.client.IsConnected() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	if err := c.update(ctx, func(*record) {}); isPermanent(err) {
		return err
	}
	return nil
}

// fitted cuts an entry's result to fit a message.
func (c *Claim) fitted(e journal.Entry) (journal.Entry, error) {
	if e.Result == nil {
		return e, nil
	}
	data, err := fit(e.Result, c.client.resultLimit())
	if err == nil {
		e.Result, err = decodeResult(data)
	}
	if err != nil {
		return e, fmt.Errorf("encode the journal entry: %w", err)
	}
	return e, nil
}

// passed reports whether the journal holds a pass, after which a cancel is too late.
func (c *Claim) passed() bool {
	return c.record.Entry != nil && c.record.Entry.Verdict == journal.Passed
}

// UnlessPassed calls f, with no write under way, as soon as the journal holds no pass: at
// once, or when a Save takes the pass back, as after a push that lost its race.
func (c *Claim) UnlessPassed(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heldBack = f
	c.callUnlessPassed()
}

// callUnlessPassed needs c.mu.
func (c *Claim) callUnlessPassed() {
	if c.heldBack != nil && !c.passed() {
		c.heldBack()
		c.heldBack = nil
	}
}

// End records the job's one outcome, cut to fit a message.
func (c *Claim) End(ctx context.Context, result *proto.Result) error {
	data, err := fit(result, c.client.resultLimit())
	if err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.update(ctx, func(r *record) {
		r.Entry = nil
		r.Result = data
	})
}

// Publish sends the recorded outcome of a job that has ended: any correction, and then the result.
func (c *Claim) Publish(ctx context.Context) error {
	client := c.client
	r := c.snapshot()
	var part struct {
		Correction json.RawMessage `json:"course_correction"`
	}
	if err := json.Unmarshal(r.Result, &part); err != nil {
		return fmt.Errorf("read the recorded result: %w", err)
	}
	if len(part.Correction) > 0 {
		if err := client.persist(ctx, client.store(client.subjects.Corrections(r.JobID), part.Correction)); err != nil {
			return fmt.Errorf("publish the correction: %w", err)
		}
	}
	if err := client.persist(ctx, client.store(client.subjects.Results(r.JobID), r.Result)); err != nil {
		return fmt.Errorf("publish the result: %w", err)
	}
	client.rememberEnd(ctx, r.JobID, r.Result)
	return nil
}

// HandBack gives the job up in a way that does not count as a lost attempt.
func (c *Claim) HandBack(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.update(ctx, func(r *record) { r.Owner = "" })
}

// HandBackFor is HandBack for a host that could not write.
func (c *Claim) HandBackFor(ctx context.Context, lack NoRoom) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := append(slices.Clone(c.record.NoRoom), lack)
	return c.update(ctx, func(r *record) {
		r.Owner = ""
		r.NoRoom = all[max(len(all)-MostNoRoom, 0):]
	})
}

// MostNoRoom is how many hand-backs for want of room a record keeps.
const MostNoRoom = 10

var errBusy = errors.New("a write of the record is under way")

// Keep returns nil if the job's record is in NATS, and [journal.ErrOwnershipLost] if it is
// another delivery's. It writes a record that has gone or is behind. It tries only once,
// and does not wait for a write that is under way.
func (c *Claim) Keep(ctx context.Context, jobID string) error {
	return c.client.once(ctx, func(ctx context.Context) error {
		current, revision, err := c.client.readRecord(ctx, jobID)
		if err != nil {
			return err
		}
		if current.Owner != c.token && (current.Owner != "" || current.ended()) {
			return journal.ErrOwnershipLost
		}
		free := c.mu.TryLock()
		if !free {
			return errBusy
		}
		defer c.mu.Unlock()
		if c.record.ended() || revision != 0 && c.noted == nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, noteTimeout) // since the job may be waiting for the lock
		defer cancel()
		return c.update(ctx, func(*record) {})
	})
}

// update changes the record if this delivery still owns it. The caller holds c.mu.
func (c *Claim) update(ctx context.Context, change func(*record)) error {
	if c.record.ended() || c.record.Owner != c.token {
		return journal.ErrOwnershipLost
	}
	tried := false
	return c.client.persist(ctx, func(ctx context.Context) error {
		if tried || c.revision == 0 { // a write that failed may have been stored all the same, and revision 0 fences nothing
			if err := c.reread(ctx); err != nil {
				return err
			}
		}
		tried = true
		next := c.record
		next.Entry = cmp.Or(c.noted, next.Entry)
		change(&next)
		return c.write(ctx, next)
	})
}

func (c *Claim) reread(ctx context.Context) error {
	current, revision, err := c.client.readRecord(ctx, c.record.JobID)
	switch {
	case err != nil:
		return err
	case revision == 0: // the record was deleted or pushed out, so our copy is the newest unless the job has ended
		outcome, err := c.client.pastOutcome(ctx, c.record.JobID)
		if err != nil {
			return err
		}
		if outcome != nil {
			return permanent(journal.ErrOwnershipLost)
		}
	case current.Owner != c.token:
		return permanent(journal.ErrOwnershipLost)
	default:
		c.record = current
	}
	c.revision = revision
	return nil
}

func (c *Claim) write(ctx context.Context, next record) error {
	revision, err := c.client.writeRecord(ctx, next, c.revision)
	if err != nil {
		return err
	}
	c.record = next
	c.revision = revision
	c.noted = nil
	return nil
}
