package mirror

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/git"
)

const (
	headsPrefix = "refs/heads/"
	turnsPrefix = "refs/code-runner/turn/"
	turnFormat  = 1
)

// Branch is what the source said of a branch at one moment.
type Branch struct {
	Name     string // empty for a detached HEAD
	Commit   string // empty if there is no such branch
	TurnRef  string // the commit at its turn ref, if it has one
	Turn     Turn   // what that commit says
	Checkout string // where the branch is checked out, if anywhere
}

// Turn is the record that refs/code-runner/turn/<branch> holds while a job has
// the branch. It is stored as the message of a commit with no files or parents.
type Turn struct {
	Version int       `json:"version"`
	JobID   string    `json:"job_id"`            // empty when nobody has the turn
	Pending string    `json:"pending,omitempty"` // a landed commit that is not yet verified
	Lease   string    `json:"lease"`             // names the lease that its holder had
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Expires time.Time `json:"expires"`
}

// WriteTurn stores a turn record in the mirror and returns its commit.
func (m *Mirror) WriteTurn(turn Turn) (string, error) {
	turn.Version = turnFormat
	record, err := json.Marshal(turn)
	if err != nil {
		return "", err
	}
	tree, err := m.Rewrite(git.EmptyTree, nil)
	if err != nil {
		return "", err
	}
	return m.WriteCommit(git.Commit{Tree: tree, Message: string(record) + "\n"}, workerSignature(time.Now()))
}

// Branch asks the source for a branch, or for its HEAD when name is empty, and
// fetches what it names.
func (m *Mirror) Branch(ctx context.Context, name string) (b Branch, err error) {
	const tries = 5 // a turn ref can go between being listed and being fetched
	for try := 1; ; try++ {
		if b, err = m.list(ctx, name); err != nil {
			return Branch{}, err
		}
		if err = m.fetchBranch(ctx, &b); !Is(err, Unavailable) || try == tries {
			return b, err
		}
	}
}

func (m *Mirror) fetchBranch(ctx context.Context, b *Branch) (err error) {
	if b.TurnRef != "" {
		if b.TurnRef, b.Turn, err = m.readTurn(ctx, b); err != nil {
			return err
		}
	}
	ref := headsPrefix + b.Name
	if b.Name == "" {
		ref = "HEAD"
	}
	if b.Commit != "" {
		b.Commit, err = m.Fetch(ctx, ref, b.Commit)
	}
	return err
}

func (m *Mirror) readTurn(ctx context.Context, b *Branch) (hash string, turn Turn, err error) {
	hash = b.TurnRef
	commit, err := m.Commit(hash)
	if err != nil { // another host wrote it
		if hash, err = m.Fetch(ctx, turnsPrefix+b.Name, hash); err != nil {
			return "", turn, err
		}
		if commit, err = m.Commit(hash); err != nil {
			return "", turn, err
		}
	}
	if err := json.Unmarshal([]byte(commit.Message), &turn); err != nil || turn.Version != turnFormat {
		return "", turn, unusable("upgrade code-runner, or delete that ref if no job is running",
			"%s%s in %s is not a turn record of format %d", turnsPrefix, b.Name, m.Name, turnFormat)
	}
	return hash, turn, nil
}

func (m *Mirror) list(ctx context.Context, name string) (Branch, error) {
	if m.Common != "" {
		return m.listLocal(ctx, name)
	}
	wanted := "HEAD"
	if name != "" {
		wanted = headsPrefix + name
	}
	out, err := m.contact(ctx, m.Git(), askTimeout, "ls-remote", "--symref", remote, wanted, turnsPrefix+"*")
	if err != nil {
		return Branch{}, err
	}
	b, refs := Branch{Name: name}, map[string]string{}
	for line := range strings.SplitSeq(out, "\n") {
		value, ref, _ := strings.Cut(line, "\t")
		if target, symbolic := strings.CutPrefix(value, "ref: "+headsPrefix); !symbolic {
			refs[ref] = value
		} else if ref == "HEAD" {
			b.Name = target
		}
	}
	b.Commit, b.TurnRef = refs[wanted], refs[turnsPrefix+b.Name]
	if len(b.Commit) > len(git.EmptyTree) {
		return Branch{}, errSHA256(m.Name)
	}
	return b, nil
}

func (m *Mirror) listLocal(ctx context.Context, name string) (Branch, error) {
	b := Branch{Name: name}
	if name == "" {
		head, err := m.repo().Run(ctx, "symbolic-ref", "--quiet", "HEAD")
		if git.ExitCode(err) == 1 {
			b.Commit, err = m.contact(ctx, m.repo(), askTimeout, "rev-parse", "--verify", "HEAD")
			return b, err
		} else if err != nil {
			return b, err
		}
		b.Name = strings.TrimPrefix(head, headsPrefix)
	}
	if !exists(m.url) {
		return b, &Error{Kind: Unavailable, Problem: fmt.Sprintf("%s has gone", m.Name), Fix: "put it back, then submit the job again"}
	}
	out, err := m.contact(ctx, m.repo(), askTimeout, "for-each-ref",
		"--format=%(refname)%00%(objectname)%00%(HEAD)%00%(worktreepath)", headsPrefix+b.Name, turnsPrefix+b.Name)
	for line := range strings.SplitSeq(out, "\n") {
		switch fields := append(strings.Split(line, "\x00"), "", "", ""); fields[0] {
		case turnsPrefix + b.Name:
			b.TurnRef = fields[1]
		case headsPrefix + b.Name:
			b.Commit = fields[1]
			if fields[2] == "*" {
				b.Checkout = m.Root
			} else if fields[3] != "" && exists(fields[3], ".git") {
				b.Checkout = fields[3]
			}
		}
	}
	return b, err
}

// Settled returns the newest commit of a branch that does not rest on an
// unverified one of ours.
func (m *Mirror) Settled(ctx context.Context, b Branch) (string, error) {
	if b.Turn.Pending == "" {
		return b.Commit, nil
	}
	if landed, err := m.Contains(ctx, b.Commit, b.Turn.Pending); !landed {
		return b.Commit, err
	}
	pending, err := m.Commit(b.Turn.Pending)
	return pending.Parent, err
}
