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

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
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
