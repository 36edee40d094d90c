package loop

import (
	"context"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/worktree"
)

// Role is all that the loop knows of the work: where it is done, with which
// tools, what the model is told, and who judges the result.
type Role struct {
	Task  *worktree.Task
	Tools []Tool

	// Tidy may be nil. It can change the task's files once the model has ended its turn.
	Tidy func(ctx context.Context) error
	// Judge gives the verdict on a state, whose files the task has at that moment.
	// It is asked at the start, and after each round that made something new.
	Judge func(ctx context.Context, s State) (Verdict, error)
	// JudgeReply may be nil. It is asked about each round that the model ended of its
	// own accord, and its verdict stands only if it is a pass.
	JudgeReply func(r *Round) Verdict
	// ReadProposal may be nil. It finds a proposal in a round's closing words, if no tool has handed one in.
	ReadProposal func(answer string) string

	// System returns a conversation's system prompt.
	System func(f Format) string
	// Opening holds all that a model needs to start from the best state.
	Opening func(s Situation) string
	// FollowUp tells a model that has seen the opening how its last round went.
	FollowUp func(s Situation) string

	// ReadCalls finds the tool calls in a [PlainText] reply to that opening.
	ReadCalls func(opening, reply string) []model.Call
	// BreaksOff reports whether such a reply ends in the middle of an edit.
	BreaksOff func(reply string) bool
	// WordResults words the results of such calls as a message.
	WordResults func(results []string) string
	// WrittenCalls may be nil. It finds calls in the text of a [ToolCalls] reply that makes none.
	WrittenCalls func(reply string) []model.Call
	// LikelyFiles lists the files that an [External] agent is asked to work on.
	LikelyFiles func() []string
}

// Format is how a backend's model acts.
type Format int

// The formats.
const (
	ToolCalls Format = iota // it calls the role's tools
	PlainText               // it writes its edits into its replies
	External                // it works through an outside coding agent, with that agent's tools
)

// Situation is what a prompt is written from.
type Situation struct {
	Format   Format
	Strategy string
	Room     int // the bytes that the prompt may spend on files and output
	Best     State
	Rounds   []*Round // the finished ones
	// Interrupted is the round under way, if its conversation outgrew the model's window.
	Interrupted *Round
}

// Last returns the latest finished round, or nil.
func (s Situation) Last() *Round { return last(s.Rounds) }

// State is what the model has made, and how that was judged.
type State struct {
	Files   worktree.Snapshot
	Changed []string
	// Proposal is what the model has handed in besides its files, if its role has a tool for that.
	Proposal string
	Verdict  Verdict
}

// Verdict is a judge's word on one state.
type Verdict struct {
	Passed bool
	// Score runs from 0 to 1. A round that lowers it is undone.
	Score float64
	// IsYesOrNo means that the score measures no progress, and so is not worth showing.
	IsYesOrNo bool
	// Summary says in a few words why the state did not pass.
	Summary string
	// Fingerprint is the same for two states that fail in the same way.
	Fingerprint string
	// Detail is the role's own. The loop only carries it.
	Detail any
}
