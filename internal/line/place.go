package line

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/retry"
)

// ErrDropped means that a job is no longer in the line: it was taken for dead, or the record was lost.
var ErrDropped = errors.New("the job has lost its place in the line")

var (
	errFull       = errors.New("the line is full")
	errNewFooting = errors.New("what the job stood on has changed")

	swapTries = retry.Policy{First: 2 * time.Millisecond, Longest: time.Second, Jitter: 1}
	roomWait  = retry.Policy{First: time.Second, Longest: time.Minute, Jitter: 0.5}
)

// leaveTimeout is short, since those behind clear away an entry whose owner has gone.
const leaveTimeout = 3 * time.Second

// Member is a job that wants a place.
type Member struct {
	Key            string // names the line
	Source, Branch string // the same, for people
	JobID          string
	Online         bool // as for [Entry]
}

// Place is a job's place in a line. Advance, Report and Leave are for one goroutine.
type Place struct {
	store   Store
	member  Member
	id      string
	release func()

	traffic chan struct{} // a lock, held over each read or edit, so that an older record never replaces a newer
	seen    latest

	stopFollowing func()
	advanced      bool // Advance has brought it to the head
}

// Join takes the last place in a line, once there is one. The place must be left.
func Join(ctx context.Context, store Store, member Member) (*Place, error) {
	var id [12]byte
	_, _ = rand.Read(id[:]) // it never fails
	p := &Place{
		store: store, member: member, id: hex.EncodeToString(id[:]), traffic: make(chan struct{}, 1),
		release: func() {}, stopFollowing: func() {},
	}
	err := roomWait.Do(ctx, func() error {
		err := p.enter(ctx)
		if errors.Is(err, errFull) {
			return err
		}
		return retry.Final(err)
	})
	if err == nil {
		err = p.startFollowing(ctx)
	}
	if err != nil {
		p.Leave(ctx, Exit{})
		return nil, err
	}
	return p, nil
}

// enter makes one try at joining. A job that is turned away holds no lease.
func (p *Place) enter(ctx context.Context) error {
	if err := p.read(ctx); err != nil {
		return err
	}
	if err := p.clearDead(ctx); err != nil {
		return err
	}
	if len(p.view().Entries) >= MostEntries {
		return errFull
	}
	release, err := p.store.Hold(ctx, p.member.Key, p.id)
	if err != nil {
		return err
	}
	p.release = sync.OnceFunc(release)
	err = p.edit(ctx, func(r Record) Record {
		r.Source, r.Branch = p.member.Source, p.member.Branch
		return r.joined(p.entry("", "", Waiting))
	})
	if err == nil && p.view().position(p.id) < 0 {
		p.release()
		return errFull
	}
	return err
}

func (p *Place) entry(parent, commit string, state State) Entry {
	return Entry{ID: p.id, JobID: p.member.JobID, Online: p.member.Online, Parent: parent, Commit: commit, State: state}
}

// Work is what a job does on its way to the head.
type Work struct {
	// Ahead builds the job's commit on a footing and checks it, and tells both to [Place.Report].
	// Its context ends if the footing changes.
	Ahead func(context.Context, Footing)
	// Idle is told that the job has nothing to do, and how many are ahead of it, until done is called.
	Idle func(ahead int) (done func())
}

// Advance does the work that the line allows, until the job is at its head.
func (p *Place) Advance(ctx context.Context, work Work) error {
	finishedOn := ""
	for {
		footing, err := p.nextFooting(ctx, work, finishedOn)
		if err != nil || p.advanced {
			return err
		}
		standing, stop := p.whileOn(ctx, footing.Parent())
		work.Ahead(standing, footing)
		finishedOn = footing.Parent()
		if standing.Err() != nil {
			finishedOn = ""
		}
		stop()
	}
}

// nextFooting waits until the job is at the head, or has a new footing within the line's depth.
func (p *Place) nextFooting(ctx context.Context, work Work, finishedOn string) (Footing, error) {
	for idle := false; ctx.Err() == nil; idle = true {
		record, changed, err := p.seen.get()
		position := record.position(p.id)
		switch {
		case err != nil:
			return Footing{}, err
		case position < 0:
			return Footing{}, ErrDropped
		case position == 0:
			p.advanced = true
			return Footing{}, nil
		}
		footing := record.footing(position)
		if parent := footing.Parent(); parent != "" && parent != finishedOn && len(footing.Commits) < record.Depth {
			return footing, nil
		}
		if !idle {
			defer work.Idle(position)()
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return Footing{}, context.Cause(ctx)
}

// whileOn returns ctx, which also ends once the job should stand on another parent, or cannot tell.
func (p *Place) whileOn(ctx context.Context, parent string) (context.Context, func()) {
	return background.Guard(ctx, func(ctx context.Context) error {
		for {
			record, changed, err := p.seen.get()
			position := record.position(p.id)
			if err != nil || position < 0 || record.footing(position).Parent() != parent {
				return errNewFooting
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return nil
			}
		}
	})
}

// WaitForHead returns false if ctx ends before the job is at the head.
func (p *Place) WaitForHead(ctx context.Context) bool {
	for ctx.Err() == nil {
		record, changed, _ := p.seen.get()
		if record.position(p.id) == 0 {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// IsFollowed reports whether another job waits behind this one.
func (p *Place) IsFollowed() bool {
	record := p.view()
	position := record.position(p.id)
	return position >= 0 && position < len(record.Entries)-1
}

// Report tells those behind how far the job has come on a parent. Once [Place.Advance] has
// returned, that must be the branch's tip. If the report fails, they wait for the head.
func (p *Place) Report(ctx context.Context, parent, commit string, state State) {
	err := p.edit(ctx, func(r Record) Record { return r.with(p.entry(parent, commit, state), p.advanced) })
	if err != nil && ctx.Err() == nil {
		hclog.FromContext(ctx).Warn("cannot update the line", "branch", p.member.Branch, "error", err)
	}
}

// Leave gives the place up, whatever has become of ctx.
func (p *Place) Leave(ctx context.Context, exit Exit) {
	defer p.release()
	p.stopFollowing()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if err := p.edit(ctx, func(r Record) Record { return r.without(p.id, exit) }); err != nil {
		hclog.FromContext(ctx).Debug("a place in the line is left for others to clear", "error", err)
	}
}
