package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/journal"
)

// noteTimeout is the most that an outage costs a job which has nothing to land yet.
const noteTimeout = time.Second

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
