package mirror

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
)

const turnFormat = 1

// Turn is the record at refs/code-runner/turn/<branch>. It is stored as the
// message of a commit with no files.
type Turn struct {
	Version int       `json:"version"`
	JobID   string    `json:"job_id"`            // empty when nobody has the turn
	Pending string    `json:"pending,omitempty"` // a landed commit that is not yet verified
	Lease   string    `json:"lease"`             // names the lease that its holder had
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Expires time.Time `json:"expires"`

	// Guard means that a paused worker may still push, expecting to find no turn
	// ref. So the ref must stay until the branch has moved.
	Guard bool `json:"guard,omitempty"`
}

// WriteTurn stores a turn record in the mirror and returns its commit. A pending
// commit is its parent, so that whoever takes the turn over can read that commit
// even if the branch has been rewritten.
func (m *Mirror) WriteTurn(turn Turn) (string, error) {
	turn.Version = turnFormat
	record, err := json.Marshal(turn)
	if err != nil {
		return "", fmt.Errorf("encode a turn record: %w", err)
	}
	tree, err := m.Objects.Rewrite(git.EmptyTree, nil)
	if err != nil {
		return "", fmt.Errorf("store a turn record: %w", err)
	}
	commit := git.Commit{Tree: tree, Message: string(record) + "\n"}
	if _, err := m.Objects.Commit(turn.Pending); err == nil {
		commit.Parent = turn.Pending
	}
	return m.Objects.WriteCommit(commit, workerSignature(time.Now()))
}

// readTurn returns the record at a branch's turn ref, and the commit that holds
// it. That may be a newer one than was listed.
func (m *Mirror) readTurn(ctx context.Context, from server, listed Branch) (string, Turn, error) {
	hash := listed.TurnRef
	if _, err := m.Objects.Commit(hash); err != nil { // another host wrote it
		hash, err = from.Fetch(ctx, turnsPrefix+listed.Name, hash)
		if err != nil {
			return "", Turn{}, err
		}
	}
	commit, err := m.Objects.Commit(hash)
	if err != nil {
		return "", Turn{}, fmt.Errorf("read the turn of %s: %w", listed.Name, err)
	}
	var turn Turn
	if err := json.Unmarshal([]byte(commit.Message), &turn); err != nil || turn.Version != turnFormat {
		return "", Turn{}, problem.New(Unusable, "upgrade code-runner, or delete that ref if no job is running",
			"%s%s in %s is not a turn record of format %d", turnsPrefix, listed.Name, m.Source.Name, turnFormat)
	}
	return hash, turn, nil
}
