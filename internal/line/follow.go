package line

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/retry"
)

// lookInterval is how often a job makes sure that the one ahead of it is alive, and how
// often one that is far from the head reads the line.
const lookInterval = time.Second

// latest is a line as a job has seen it last. Its zero value is ready for use.
type latest struct {
	mu      sync.Mutex
	record  Record
	err     error // why the line can no longer be followed
	changed chan struct{}
}

// get also returns a channel that is closed once the rest is out of date.
func (l *latest) get() (Record, <-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.record, l.changed, l.err
}

func (l *latest) set(record Record, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record = record
	l.err = errors.Join(l.err, err)
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

func (p *Place) view() Record {
	record, _, _ := p.seen.get()
	return record
}

// startFollowing keeps the place's view of the line fresh, until it is left.
func (p *Place) startFollowing(ctx context.Context) error {
	wait, stopWatching, err := p.store.Watch(p.member.Key)
	if err != nil {
		return err
	}
	stop := background.Start(ctx, func(ctx context.Context) {
		err := p.follow(ctx, wait)
		p.seen.set(p.view(), err)
	})
	p.stopFollowing = func() {
		stop()
		stopWatching()
	}
	return nil
}

func (p *Place) follow(ctx context.Context, wait func(context.Context) error) error {
	for looked := time.Now(); ; {
		if err := p.read(ctx); err != nil {
			return err
		}
		if time.Since(looked) >= lookInterval {
			looked = time.Now()
			if err := p.clearDead(ctx); err != nil {
				return err
			}
		}
		if record := p.view(); record.position(p.id) > 2*record.Depth {
			_ = retry.Sleep(ctx, lookInterval) // wait reports the end of ctx
		}
		if err := wait(ctx); err != nil {
			return err
		}
	}
}

// clearDead removes the entries directly ahead whose owners have gone. For a job that has
// yet to join, those are the last.
func (p *Place) clearDead(ctx context.Context) error {
	for {
		record := p.view()
		position := record.position(p.id)
		if position < 0 {
			position = len(record.Entries)
		}
		if position == 0 {
			return nil
		}
		ahead := record.Entries[position-1].ID
		alive, err := p.store.IsHeld(ctx, p.member.Key, ahead)
		if alive || err != nil {
			return err
		}
		if err := p.edit(ctx, func(r Record) Record { return r.without(ahead, Exit{}) }); err != nil {
			return err
		}
	}
}

func (p *Place) lock(ctx context.Context) error {
	select {
	case p.traffic <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Place) unlock() { <-p.traffic }

func (p *Place) read(ctx context.Context) error {
	if err := p.lock(ctx); err != nil {
		return err
	}
	defer p.unlock()
	record, _, err := p.store.Read(ctx, p.member.Key)
	if err == nil {
		p.seen.set(record, nil)
	}
	return err
}

// edit applies a change to the stored record, as often as other writes get in first.
func (p *Place) edit(ctx context.Context, change func(Record) Record) error {
	return swapTries.Do(ctx, func() error {
		err := p.editOnce(ctx, change)
		if errors.Is(err, ErrChanged) {
			return err
		}
		return retry.Final(err)
	})
}

func (p *Place) editOnce(ctx context.Context, change func(Record) Record) error {
	if err := p.lock(ctx); err != nil {
		return err
	}
	defer p.unlock()
	record, revision, err := p.store.Read(ctx, p.member.Key)
	if err != nil {
		return err
	}
	next := change(record)
	if !reflect.DeepEqual(next, record) {
		err = p.store.Swap(ctx, p.member.Key, revision, next)
	}
	if err == nil {
		p.seen.set(next, nil)
	}
	return err
}
