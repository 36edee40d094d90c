// Package lineage marks a job's commits, and reads from a branch what has become of
// them, however people have rewritten it.
package lineage

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// Candidate is a commit of ours that may be on the branch.
type Candidate struct {
	Commit string
	JobID  string
	Landed bool // it is known to have been there
}

// State is what has become of a candidate's change.
type State int

// The states.
const (
	NeverLanded State = iota // as far as anything shows
	Standing                 // it is on the branch, perhaps in a commit that a person has rewritten
	Reverted                 // a revert commit has undone all of it
	Removed                  // it landed, and a person has taken it off in some other way
	Scattered                // its commit has gone, but some of its lines are still there
)

// Fate is what one tip of the branch shows of a candidate.
type Fate struct {
	State  State
	Tip    string // empty if the branch has gone
	Commit string // the commit in Tip's history that brought the change, if one did
	Parent string // that commit's
	Revert string // with Reverted, the commit that undid it

	RevertedByUs bool // by a worker, and not by a person

	// Remains lists files that have lines of the change which no revert would take
	// out. With Reverted, they are those to which a later commit made the same change.
	Remains []string
}

// OnBranch reports whether the change, or a part of it, is on the branch by the job's doing.
func (f Fate) OnBranch() bool { return f.State == Standing || f.State == Scattered }

// CanLandAgain reports whether the change is off the branch, and no person has chosen that.
func (f Fate) CanLandAgain() bool {
	return f.State == NeverLanded || f.State == Reverted && f.RevertedByUs
}

// FateOn reads a candidate's fate from a branch. The history only suggests which
// commit has the change, as rebases alter hashes and trailers get copied. The files
// decide whether the change is there.
func FateOn(ctx context.Context, m *mirror.Mirror, b mirror.Branch, c Candidate) (Fate, error) {
	c.Landed = c.Landed || b.Turn.Pending == c.Commit // the mark went out in the same push
	fate, err := readFate(ctx, m, b.Commit, c)
	if err == nil && fate.Commit != "" {
		var commit git.Commit
		commit, err = m.Objects.Commit(fate.Commit)
		fate.Parent = commit.Parent
	}
	if err != nil {
		return Fate{}, fmt.Errorf("find out what became of %.12s: %w", c.Commit, err)
	}
	return fate, nil
}

func readFate(ctx context.Context, m *mirror.Mirror, tip string, c Candidate) (Fate, error) {
	if tip == c.Commit {
		return Fate{State: Standing, Tip: tip, Commit: tip}, nil
	}
	original, unreadable := change.In(m.Objects, c.Commit) // another host made it, and the source has it no more
	fate, err := readHistory(ctx, m, tip, original.Base().Parent, c)
	switch {
	case err != nil:
		return Fate{}, err
	case fate.State == NeverLanded && !c.Landed:
		return fate, nil
	case fate.State == NeverLanded && (tip == "" || unreadable != nil):
		return Fate{State: Removed, Tip: tip}, nil
	case unreadable != nil:
		return fate, nil
	}

	undo, err := m.Undo(ctx, c.Commit, tip)
	if err != nil {
		return Fate{}, err
	}
	found := content{mirror: m, commit: c.Commit, original: original}
	switch {
	case fate.State == Reverted:
		return found.despiteRevert(ctx, fate, undo)
	case fate.State == NeverLanded:
		return found.withoutHistory(ctx, undo)
	case c.Landed || fate.Commit == c.Commit:
		return found.withHistory(fate, undo)
	}
	// Only a trailer speaks for it, and another run may have had the same job id.
	if whole, err := found.undoesAll(ctx, undo); err != nil || !whole {
		return Fate{Tip: tip}, err
	}
	return fate, nil
}

// readHistory looks, among the commits since parent, for the candidate's own or
// one with its job's trailer, and then for a revert of that.
func readHistory(ctx context.Context, m *mirror.Mirror, tip, parent string, c Candidate) (Fate, error) {
	fate := Fate{Tip: tip}
	if tip == "" {
		return fate, nil
	}
	intact, err := m.Contains(ctx, tip, c.Commit)
	if err != nil {
		return Fate{}, err
	}
	fate.Commit = c.Commit
	if !intact {
		fate.Commit, err = newestWith(ctx, m, tip, parent, JobTrailer+c.JobID)
		if err != nil || fate.Commit == "" {
			return fate, err
		}
	}
	fate.State = Standing
	fate.Revert, err = newestWith(ctx, m, tip, fate.Commit, revertTrailer+c.JobID, revertsLine+c.Commit+".", revertsLine+fate.Commit+".")
	if err != nil || fate.Revert == "" {
		return fate, err
	}
	revert, err := m.Objects.Commit(fate.Revert)
	fate.State = Reverted
	fate.RevertedByUs = strings.Contains(revert.Message, "\n"+revertTrailer)
	return fate, err
}

// newestWith returns the newest commit up to tip, and after since if that is not
// empty, whose message has one of these lines.
func newestWith(ctx context.Context, m *mirror.Mirror, tip, since string, lines ...string) (string, error) {
	args := []string{"rev-list", "--max-count=1", "--topo-order", "--extended-regexp", tip}
	if since != "" {
		args = append(args, "^"+since)
	}
	for _, line := range lines {
		args = append(args, "--grep=^"+regexp.QuoteMeta(line)+"$")
	}
	return m.Git().Run(ctx, args...)
}
