package loop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/worktree"
)

// A round's statuses.
const (
	StatusPass        = "pass"
	StatusFail        = "fail"
	StatusRegressed   = "regressed"
	StatusUnchanged   = "unchanged"
	StatusGaveUp      = "gave_up"
	StatusInterrupted = "interrupted"
)

// Round is one turn of the model's work, and the state that it led to.
type Round struct {
	Number                    int
	Backend, Strategy, Status string
	State                     State // it has no verdict if the round was interrupted

	Answer  string   // the model's last plain reply
	Calls   []string // one line for each tool call
	Denied  []string // every path whose change was refused or dropped
	Wanted  []string // those that the model meant to change, and that a wider allowlist would admit
	Trouble string   // what ended the round, if the model did not

	// A tool ends the round by setting one of these.
	Proposal string // what the model hands in to be judged
	GaveUp   string // the model's reason; this ends the run too

	gained  bool // it raised the best score
	refused bool // the backend would not go on, on grounds of policy
	replies int
}

func last(rounds []*Round) *Round {
	if len(rounds) == 0 {
		return nil
	}
	return rounds[len(rounds)-1]
}

func (r *Round) endedEarly() bool { return r.GaveUp != "" || r.Trouble != "" }

// refuse ends the round if the server has given words of refusal.
func (r *Round) refuse(words string) {
	if words != "" {
		r.refused = true
		r.Trouble = "the request was refused: " + words
	}
}

// Deny records a path whose change was refused.
func (r *Round) Deny(path string, wanted bool) {
	const most = 1000
	if len(r.Denied) < most && !slices.Contains(r.Denied, path) {
		r.Denied = append(r.Denied, path)
	}
	if wanted && len(r.Wanted) < most && !slices.Contains(r.Wanted, path) {
		r.Wanted = append(r.Wanted, path)
	}
}

// DenyDropped records the paths whose changes by a command were dropped. meant
// tells a new file that was written on purpose from a by-product.
func (r *Round) DenyDropped(task *worktree.Task, paths []string, meant func(name string) bool) {
	const most = 200
	for _, name := range paths[:min(len(paths), most)] {
		_, err := task.Read(name)
		r.Deny(name, err == nil || meant(name))
	}
}

// Summary says in one line what the round tried and how that went.
func (r *Round) Summary() string {
	return fmt.Sprintf("round %d (%s, %s): %s", r.Number, r.Backend, r.Strategy, r.outcome())
}

func (r *Round) outcome() string {
	var parts []string
	add := func(when bool, part string) {
		if when {
			parts = append(parts, part)
		}
	}
	failed := r.Status == StatusFail || r.Status == StatusRegressed
	add(r.Status == StatusUnchanged, "changed nothing")
	add(r.Status != StatusUnchanged && len(r.State.Changed) > 0, "changed "+text.List(r.State.Changed))
	add(len(r.Denied) > 0, "was refused "+text.List(r.Denied))
	add(r.Trouble != "", r.Trouble)
	add(r.Status == StatusPass, "passed")
	add(r.Status == StatusGaveUp, "gave up")
	add(r.Status == StatusInterrupted, "was interrupted")
	add(failed, r.State.Verdict.Summary)
	add(failed && !r.State.Verdict.IsYesOrNo, fmt.Sprintf("score %.2f", r.State.Verdict.Score))
	add(r.Status == StatusRegressed, "undone")
	return strings.Join(parts, "; ")
}
