package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Revision is what the plan role has made of a task that failed. The task keeps its own
// prompt and all that the revision does not name, such as its blind tests.
type Revision struct {
	// Advice and Parts are as in a [Task].
	Advice string               `json:"advice,omitempty"`
	Parts  []proto.ProposedTask `json:"parts,omitempty"`
	// Before become tasks of their own, which run in this order before the task.
	Before []proto.ProposedTask `json:"before,omitempty"`

	Allow   []string `json:"allow,omitempty"` // joins the allowlist
	Check   string   `json:"check,omitempty"`
	Command string   `json:"command,omitempty"`
	Drop    bool     `json:"drop,omitempty"` // the task is to be skipped
}

// Demands lists what a revision of t would do that only a person may allow. A new task for the
// host is not among that, since it waits for an approval of its own.
func (r Revision) Demands(t *Task) (demands []string) {
	add := func(when bool, demand string) {
		if when {
			demands = append(demands, demand)
		}
	}
	_, writesOwnTests := t.Recipe.(TestWriter)
	add(r.Advice != "" && writesOwnTests, "advise the model that writes its tests")
	add(r.Drop, "drop the task")
	add(len(r.Allow) > 0, "widen its allowlist by "+text.List(r.Allow))
	add(r.Check != "", "replace its check")
	add(r.Command != "", "replace its command")
	for _, p := range r.Before {
		add(!Proposed(p, proto.Job{}).Runner.OnHost(), "add task "+p.ID+", which may write "+cmp.Or(text.List(p.Files), "what its tests call for"))
	}
	return demands
}

// Revised returns the tasks that take t's place in the plan. The last of them is t as revised.
func (p *Plan) Revised(t *Task, r Revision) (tasks []*Task) {
	revised := *t
	revised.Advice, revised.Parts = r.Advice, r.Parts
	if len(r.Allow) > 0 {
		revised.Job.Allowlist = text.Unique(slices.Concat(t.Job.Allowlist, r.Allow))
	}
	if r.Check != "" {
		revised.Job.DefinitionOfDone = &proto.Check{Command: r.Check, Origin: proto.OriginModel}
		if p.IsGated(t) {
			revised.Job.DefinitionOfDone.Command = shell.All(r.Check, p.Gate.Command)
		}
	}
	if r.Command != "" {
		revised.Command, revised.Origin = r.Command, proto.OriginModel
	}
	dependsOn := t.DependsOn
	for _, proposed := range r.Before {
		added := Proposed(proposed, p.SettingsFor(t))
		added.Line, added.Lane, added.DependsOn = t.Line, t.Lane, dependsOn
		tasks = append(tasks, added)
		dependsOn = []string{added.ID}
	}
	revised.DependsOn = text.Unique(slices.Concat(t.DependsOn, dependsOn))
	return append(tasks, &revised)
}

// IsGated reports whether the plan's gate has been joined to a task's check.
func (p *Plan) IsGated(t *Task) bool {
	done := t.Job.DefinitionOfDone
	return p.Gate != nil && done != nil && !t.Runner.OnHost() && strings.Contains(done.Command, p.Gate.Command)
}

// SettingsFor returns what a new job beside t takes over: its place, and the settings of the nearest job at or before it.
func (p *Plan) SettingsFor(t *Task) proto.Job {
	like := t.Job
	for _, other := range p.Tasks[:slices.Index(p.Tasks, t)+1] {
		if !other.Runner.OnHost() && other.Job.Cwd == t.Job.Cwd && other.Job.Repo == t.Job.Repo {
			like = other.Job
		}
	}
	return proto.Job{
		Cwd: t.Job.Cwd, Repo: t.Job.Repo, Branch: t.Job.Branch, Env: t.Job.Env, Hidden: like.Hidden,
		TargetBranch: like.TargetBranch, ApplyToSource: like.ApplyToSource && like.PullRequest == nil, NeverWrite: like.NeverWrite,
		Setup: like.Setup, Format: like.Format, Network: like.Network, RegressionCheck: like.RegressionCheck,
		Backend: like.Backend, MaxTokens: like.MaxTokens, MaxCostUSD: like.MaxCostUSD,
	}
}
