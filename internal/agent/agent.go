// Package agent has a model work on a job. The rounds are those of package loop,
// and the tools those of package tools. This package puts a role on top of them: its
// prompts, its judge, and the correction when the rounds fail. The role change
// edits until a check passes, the roles tests and blind_tests write such checks, and the role plan proposes tasks.
package agent

import (
	"context"
	"io"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// Options are what stays the same for a whole job.
type Options struct {
	Job    *proto.Job
	Config *config.Config
	Check  *dod.Check // nil if the role drafts
	// Spent is what earlier deliveries of the job used up. It counts against the budgets.
	Spent proto.Usage

	// The rest may be nil.
	Transcript io.Writer
	Progress   func(proto.Event) // with its kind, words, round and the spend so far
	Logger     hclog.Logger
}

// Goal is one go at a task.
type Goal struct {
	Task     *worktree.Task
	Baseline dod.Verdict
	// Judge gives the verdict on the task's files as they are now.
	Judge func(context.Context) (dod.Verdict, error)
	// Tidy may be nil. It can change the task's files once the model has ended its turn.
	Tidy   func(context.Context) error
	Rounds int
	// Note tells the model why the task's present changes will not do.
	Note string
}

// Outcome is how a Goal ended.
type Outcome struct {
	Passed bool
	Best   dod.Verdict
	// Rounds are those of this Goal, numbered on from earlier ones.
	Rounds  []proto.Round
	Backend string
	// Answer is the model's last plain reply.
	Answer string
	// Correction is set when the Goal failed and Solve gave no error. It has no ids yet.
	Correction *proto.CourseCorrection
	// Stopped is such a correction for a model that gave up or met a limit, even if the files pass.
	Stopped *proto.CourseCorrection
}

// Agent works on one job. It is not safe for concurrent use.
type Agent struct {
	options Options
	loop    loop.Loop
}

// New returns an Agent. It calls no model.
func New(o Options) *Agent {
	budget := &loop.Budget{MaxTokens: o.Job.MaxTokens, MaxCostUSD: o.Job.MaxCostUSD, Spent: o.Spent}
	return &Agent{options: o, loop: loop.Loop{Role: o.Job.Role, Budget: budget, Transcript: loop.NewTranscript(budget, o.Transcript, o.Progress, o.Logger)}}
}

// Usage is the job's spend so far, with Options.Spent.
func (a *Agent) Usage() proto.Usage { return a.loop.Budget.Spent }

// Warnings tell of faults in the job's backends that have shown so far.
func (a *Agent) Warnings() []string { return a.loop.Transcript.Warnings() }

// Note adds a line to the transcript, and to nothing else.
func (a *Agent) Note(message string) { a.loop.Transcript.Record(message) }

// Solve plays rounds in a fresh conversation, from the task's files as they
// are, and leaves the task at the best state that it reached. If the files
// already passed and no round found another change that does, the Outcome is
// Passed with the files as they were.
//
// The Outcome is valid even with an error, which is ctx's cause, a
// *model.Error or the sandbox's. A deadline is no error, but a Correction.
func (a *Agent) Solve(ctx context.Context, goal Goal) (Outcome, error) {
	if err := a.chooseBackends(); err != nil {
		return Outcome{Best: goal.Baseline}, err
	}
	change := newChange(a.options, goal, a.loop.Transcript)
	result, err := a.loop.Run(ctx, change.role(), goal.Rounds)
	outcome := Outcome{
		Passed: result.Passed, Best: change.latest(result.Best), Rounds: records(result.Rounds),
		Backend: a.loop.Backends[0].Name, Answer: result.Answer,
	}
	if err == nil && !result.Passed {
		outcome.Correction = change.correction(result)
	}
	if err == nil && result.Stopped != "" {
		outcome.Stopped = change.correction(result)
	}
	return outcome, err
}

// chooseBackends does so once, since an escalation lasts for the rest of the job.
func (a *Agent) chooseBackends() (err error) {
	if a.loop.Backends == nil {
		a.loop.Backends, err = escalationChain(a.options.Job, a.options.Config)
	}
	return err
}

// escalationChain returns the job's backends in their order, each only once.
func escalationChain(job *proto.Job, cfg *config.Config) ([]loop.Backend, error) {
	var chain []loop.Backend
	for _, name := range append([]string{cfg.BackendNameFor(job)}, job.EscalationChain...) {
		canonical, settings, err := cfg.Backend(name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(chain, func(b loop.Backend) bool { return b.Name == canonical }) {
			chain = append(chain, loop.Backend{Name: canonical, Settings: settings})
		}
	}
	return chain, nil
}
