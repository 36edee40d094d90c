package deliver

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/line"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// errNoLine marks a line that cannot be used. The job then lands as a [Branch] does.
var errNoLine = errors.New("the branch's line is out of reach")

// Line delivers a change as [Branch] does, but has it merged and checked while it waits, on
// the commit of the job ahead. If that lands, the turn has nothing left to do but push.
type Line struct {
	Branch Branch
	Store  line.Store
}

// Deliver implements [Deliverer].
func (l Line) Deliver(ctx context.Context, c *contract.Contract, checked verify.Checked) (Outcome, error) {
	b := l.Branch
	if checked.Change().Empty() {
		return b.Deliver(ctx, c, checked)
	}
	trials := b.newTrials(c, checked)
	out := Outcome{Checked: checked}

	// Only a change that has passed all it can on its own base may hold others up.
	b.Progress.Enter(proto.StageLanding)
	own, err := trials.on(ctx, ownTip(c, checked))
	if err != nil {
		return out, err
	}
	if own.failedBlind() {
		b.Progress.Warn(own.warnings...)
		return b.retest(ctx, out.judged(c, own.blind, notApplied))
	}

	// A job that loses a race to a person's push, or its place, goes to the back.
	races := &races{yield: true}
	out, err = l.inLine(ctx, trials, races, out)
	for errors.Is(err, landing.ErrMoved) || errors.Is(err, line.ErrDropped) {
		out, err = b.forgetLostRace(ctx, out)
		if err == nil {
			out, err = l.inLine(ctx, trials, races, out)
		}
	}
	if errors.Is(err, errNoLine) {
		hclog.FromContext(ctx).Warn("landing without the line", "branch", b.Name, "error", err)
		races.yield = false
		out, err = b.inTurns(ctx, c, approach{try: trials.on, races: races}, out)
	}
	return b.conclude(ctx, c, out, err)
}

// Resume implements [Deliverer]. A commit that may be on the branch needs no place in the line.
func (l Line) Resume(ctx context.Context, c *contract.Contract, e journal.Entry) (Outcome, error) {
	return l.Branch.Resume(ctx, c, e)
}

// ownTip is the tip that a change was made on.
func ownTip(c *contract.Contract, checked verify.Checked) string {
	parent := checked.Change().Base().Parent
	if !c.Start.TargetExisted && parent == c.Start.Commit {
		return ""
	}
	return parent
}

// inLine is one whole stay in the line: join, work ahead, and take the turn at the head.
func (l Line) inLine(ctx context.Context, trials *trials, races *races, out Outcome) (Outcome, error) {
	b, c := l.Branch, trials.contract
	place, err := l.join(ctx, c)
	if err != nil {
		return out, lineError(ctx, err)
	}
	var exit line.Exit
	defer func() { place.Leave(ctx, exit) }()

	m := newMember(l, trials, place)
	defer m.hurryAtHead(ctx)()
	if err := m.advance(ctx); err != nil {
		return out, lineError(ctx, err)
	}
	out, err = b.inTurns(ctx, c, approach{try: m.tryAtHead, races: races}, out)
	if errors.Is(err, landing.ErrMoved) && out.decided() {
		err = nil
	}
	if err == nil {
		exit = line.Exit{Tip: out.Landing.Tip, Landed: out.Passed, Failed: !out.Passed && m.offered}
	}
	return out, err
}

func (l Line) join(ctx context.Context, c *contract.Contract) (*line.Place, error) {
	b := l.Branch
	defer b.Pace.Wait()()
	b.Progress.Enter(proto.StageTurn)
	return line.Join(ctx, l.Store, line.Member{
		Key: statedir.Key(b.Mirror.Source.Identity(), b.Name), Source: b.Mirror.Source.Name, Branch: b.Name,
		JobID: b.JobID, Online: c.ChangeGoesOnline(),
	})
}

func lineError(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, line.ErrDropped):
		return err
	}
	return fmt.Errorf("%w: %w", errNoLine, err)
}

// forgetLostRace takes a commit that never landed, and no longer can, out of the journal. A
// pass that stayed on record would make the job deaf to a cancel while it waits.
func (b Branch) forgetLostRace(ctx context.Context, out Outcome) (Outcome, error) {
	if !out.Landing.Settled || out.Landing.Candidate.Landed {
		return out, nil
	}
	afresh := Outcome{Checked: out.Checked, Landing: Landing{Tip: out.Landing.Tip}}
	if err := b.Record(ctx, afresh); err != nil {
		return out, err
	}
	return afresh, nil
}

func (b Branch) sayWaitingBehind(ahead int) {
	b.Progress.Say(proto.Event{Kind: proto.EventWait, Branch: b.Name,
		Message: fmt.Sprintf("waiting in the line for %s, behind %s", b.Name, text.Count(ahead, "job"))})
}
