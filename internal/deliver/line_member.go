package deliver

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/line"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/proto"
)

// tipInterval is how often a head that others wait for makes sure that its checks can still count.
const tipInterval = 5 * time.Second

// member is a job's work during one stay in a line.
type member struct {
	branch Branch
	store  line.Store
	trials *trials
	place  *line.Place

	whole      map[string]bool // commits that the mirror is known to have all of
	sent       map[string]bool // the job's own commits, and whether others can have each
	offered    bool            // others may have built on the latest of those
	needsFiles bool            // the blind tests are to run in the checkout of its latest trial
}

func newMember(l Line, trials *trials, place *line.Place) *member {
	whole := map[string]bool{trials.checked.Change().Base().Parent: true}
	return &member{branch: l.Branch, store: l.Store, trials: trials, place: place, whole: whole, sent: map[string]bool{}}
}

// hurryAtHead puts the job first for a slot from the moment that it is at the head, until stop is called.
func (m *member) hurryAtHead(ctx context.Context) (stop func()) {
	return background.Start(ctx, func(ctx context.Context) {
		if m.place.WaitForHead(ctx) {
			defer m.branch.Pace.Hurry()()
			<-ctx.Done()
		}
	})
}

// advance returns at the head. How often a job is checked on the way depends on those
// ahead of it, so none of that time is its own.
func (m *member) advance(ctx context.Context) error {
	defer m.branch.Pace.PauseClock()()
	return m.place.Advance(ctx, line.Work{Ahead: m.workAhead, Idle: m.idle})
}

func (m *member) idle(ahead int) (done func()) {
	b := m.branch
	if !m.needsFiles {
		b.Verifier.Close() // so that its pooled checkout can serve another job
	}
	b.Progress.Enter(proto.StageTurn)
	b.sayWaitingBehind(ahead)
	return b.Pace.Wait()
}

// workAhead runs the job's trial on what is expected to land before it. Whatever goes wrong
// here is tried again at the head, where it counts.
func (m *member) workAhead(ctx context.Context, on line.Footing) {
	ctx, cancel := context.WithTimeout(ctx, m.branch.Timeout)
	defer cancel()
	if err := m.tryAhead(ctx, on); err != nil {
		hclog.FromContext(ctx).Debug("no verdict ahead of the turn", "parent", on.Parent(), "why", err)
	}
}

func (m *member) tryAhead(ctx context.Context, on line.Footing) error {
	b, parent := m.branch, on.Parent()
	b.Progress.Enter(proto.StageLanding)
	m.needsFiles = false
	if err := m.receive(ctx, on); err != nil {
		return err
	}
	if len(on.Commits) == 0 {
		_, err := m.tryAtHead(ctx, parent)
		return err
	}

	defer b.Verifier.Unlanded(parent)()
	why := fmt.Sprintf("merging onto %.12s, which is ahead in the line for %s", parent, b.Name)
	if !mayRunOn(m.trials.contract.Job, on) {
		m.offerMerge(ctx, parent, why, line.Waiting)
		return nil
	}
	_, err := m.try(ctx, parent, why)
	return err
}

// mayRunOn reports whether a job can run its commands on unlanded commits, and give the
// network to no change that its own job keeps offline.
func mayRunOn(job proto.Job, on line.Footing) bool {
	usesNetwork := job.Network == proto.NetworkAll || job.Setup != "" && job.Network != proto.NetworkNone
	return !usesNetwork || on.Online
}

// receive brings all that a footing is made of into the mirror.
func (m *member) receive(ctx context.Context, on line.Footing) error {
	mirror := m.branch.Mirror
	if !m.whole[on.Tip] {
		now, err := mirror.Branch(ctx, m.branch.Name)
		if err != nil {
			return err
		}
		m.whole[on.Tip], err = mirror.Contains(ctx, now.Commit, on.Tip)
		if !m.whole[on.Tip] {
			return cmp.Or(err, fmt.Errorf("the line stands on %.12s, which the branch does not have", on.Tip))
		}
	}
	for _, commit := range on.Commits {
		if _, err := mirror.Objects.Commit(commit); err == nil {
			m.whole[commit] = true
			continue
		}
		parcel, err := m.store.GetParcel(ctx, commit)
		if err == nil {
			err = mirror.Objects.Unpack(commit, parcel)
		}
		if err != nil {
			return err
		}
		m.whole[commit] = true
	}
	return nil
}

// tryAtHead is try for a tip that the branch has.
func (m *member) tryAtHead(ctx context.Context, tip string) (trial, error) {
	return m.try(ctx, tip, m.branch.hasMoved(tip))
}

// try runs the trial on a tip. Those behind get its commit first, and then its verdict.
func (m *member) try(ctx context.Context, tip, why string) (trial, error) {
	if _, known := m.trials.done[tip]; !known {
		m.offerMerge(ctx, tip, why, line.Checking)
	}
	watched, stop := m.whileTipStays(ctx, tip)
	tried, err := m.trials.on(watched, tip)
	stop()

	parent := m.parentOn(tip)
	switch {
	case err != nil && tried.flaky == nil:
	case !tried.passed():
		m.place.Report(ctx, parent, "", line.Failing)
	case tried.isThere:
		m.place.Report(ctx, parent, parent, line.Passed)
	default:
		m.needsFiles = !m.trials.contract.TestsFirst()
		m.offer(ctx, parent, tried.commit.Hash(), line.Passed)
	}
	return tried, err
}

func (m *member) parentOn(tip string) string {
	return cmp.Or(tip, m.trials.checked.Change().Base().Parent)
}

// offerMerge gives those behind the commit that will land if the checks pass, and if the job's
// format and setup leave it as it is. A merge that fails is left for the trial to explain.
func (m *member) offerMerge(ctx context.Context, tip, why string, state line.State) {
	m.offered = false
	merged, err := m.trials.merge(ctx, tip, why)
	if err != nil {
		return
	}
	parent := m.parentOn(tip)
	if len(merged.Conflicts) > 0 {
		m.place.Report(ctx, parent, "", line.Failing)
		return
	}
	if isThere, _ := m.branch.tipHas(tip, merged.Change); isThere {
		m.place.Report(ctx, parent, parent, state)
		return
	}
	if commit, err := m.trials.commitOf(ctx, merged.Change); err == nil {
		m.offer(ctx, parent, commit, state)
	}
}

// offer sends a commit to those behind. If it cannot travel, they wait until it has landed.
func (m *member) offer(ctx context.Context, parent, commit string, state line.State) {
	if _, tried := m.sent[commit]; !tried {
		err := m.send(ctx, commit)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			hclog.FromContext(ctx).Debug("those behind cannot build on a commit", "why", err)
		}
		m.sent[commit] = err == nil
	}
	m.offered = m.sent[commit]
	if !m.offered {
		commit = ""
	}
	m.place.Report(ctx, parent, commit, state)
}

func (m *member) send(ctx context.Context, commit string) error {
	parcel, err := m.branch.Mirror.Parcel(commit)
	if err != nil {
		return err
	}
	return m.store.PutParcel(ctx, commit, parcel)
}

// whileTipStays returns ctx for a trial. Once the job is at the head, the whole line waits for
// it, so ctx ends if the branch has left tip.
func (m *member) whileTipStays(ctx context.Context, tip string) (context.Context, func()) {
	b := m.branch
	return background.Guard(ctx, func(ctx context.Context) error {
		if !m.place.WaitForHead(ctx) {
			return nil
		}
		for retry.Sleep(ctx, tipInterval) == nil {
			if !m.place.IsFollowed() {
				continue
			}
			if now, err := b.Mirror.Branch(ctx, b.Name); err == nil && now.Commit != tip {
				return errOvertaken
			}
		}
		return nil
	})
}
