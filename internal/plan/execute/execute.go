// Package execute runs a plan of any format to its closure. It schedules the
// tasks, hands code tasks to runner or to the fleet, runs the others on this host,
// and keeps the evidence from which a run resumes and is assessed.
package execute

import (
	"context"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// Options say where and how a plan runs. [Assess] needs only the first three.
type Options struct {
	Config *config.Config
	Cwd    string // "" for the plan's repo_root, or else the current folder
	RunDir string // "" for one in the state directory

	// Runner must have recovered its killed jobs. It runs the jobs unless Fleet is
	// set, and a recipe's checks in any case.
	Runner *runner.Runner
	Fleet  *fleet.Client
	Queue  string

	Gate       string // what the plan was read with, to be kept for [RecordedGate]
	From       string // the tasks before this one are skipped
	Apply      bool   // every change lands
	Restart    bool   // earlier progress is forgotten
	MaxReplans int

	Observer Observer // may be nil
}

// Observer is told how a run goes, from several goroutines.
type Observer interface {
	// Begin comes before each pass over the plan, with the follow-up plan that led to it, if any.
	Begin(p *plan.Plan, followUp string)
	Update(Update)
}

// Update is a task's new state.
type Update struct {
	Task    string
	Status  Status
	Message string
	Round   int
	Usage   proto.Usage // of the whole task so far
}

// run is one process's go at a plan.
type run struct {
	Options
	*progress

	// These change only between passes.
	plan  *plan.Plan // with its amendments
	graph *plan.Graph
	lost  map[string]bool // tasks that failed in an earlier pass, and were not amended

	// Only the scheduler writes these.
	ran      map[string]bool
	warnings []string

	lingering lifelines // of the tasks that keep running
	sources   sync.Map  // a task's cwd and repo, to the name of its source
}

// Run runs what the plan has left to do. The end of ctx stops it, and is no
// error: the closure then lacks evidence.
func Run(ctx context.Context, p *plan.Plan, o Options) (*Closure, error) {
	r, err := newRun(p, o)
	if err != nil {
		return nil, err
	}
	unlock, err := r.claim(o.Gate)
	if err != nil {
		return nil, err
	}
	defer unlock()
	defer r.lingering.cut()
	r.use(p.Amended(r.header.Amendments))
	if err := r.settleAbandoned(ctx); err != nil {
		return nil, err
	}
	if o.Restart {
		if err := r.forget(); err != nil {
			return nil, err
		}
		r.use(p)
	}

	var followUps []string
	for followUp := ""; ; followUps = append(followUps, followUp) {
		report := plan.Validate(r.plan, HostOf(o.Config))
		if report.Valid {
			if err := r.pass(ctx, followUp); err != nil {
				return nil, err
			}
		}
		if followUp = ""; len(followUps) < o.MaxReplans && ctx.Err() == nil {
			if followUp, err = r.replan(ctx, report); err != nil {
				return nil, err
			}
		}
		if followUp == "" {
			return r.conclude(context.WithoutCancel(ctx), report, followUps)
		}
	}
}

// Assess returns the closure that a run's evidence supports. It changes nothing.
func Assess(ctx context.Context, p *plan.Plan, o Options) (*Closure, error) {
	r, err := newRun(p, o)
	if err != nil {
		return nil, err
	}
	if err := r.load(); err != nil {
		return nil, err
	}
	if o.Cwd == "" && r.header.Root != "" {
		r.root = r.header.Root
	}
	r.use(p.Amended(r.header.Amendments))
	closure := r.assess(ctx, plan.Validate(r.plan, HostOf(o.Config)))
	r.recall(closure)
	return closure, nil
}

// RecordedGate returns the gate with which the plan last ran, if any.
func RecordedGate(p *plan.Plan, o Options) string {
	r, err := newRun(p, o)
	if err != nil || r.load() != nil {
		return ""
	}
	return r.header.Gate
}

// HostOf returns what validation needs to know of a config.
func HostOf(cfg *config.Config) plan.Host {
	return plan.Host{Services: cfg.Sandbox.Services, HasSkills: cfg.SkillCommand != ""}
}

func newRun(p *plan.Plan, o Options) (*run, error) {
	root, err := Root(p, o.Cwd)
	if err != nil {
		return nil, err
	}
	progress, err := newProgress(p.Path, root, o.RunDir, o.Config.StateDir)
	return &run{Options: o, progress: progress, lost: map[string]bool{}, ran: map[string]bool{}}, err
}

func (r *run) use(p *plan.Plan) { r.plan, r.graph = p, p.Graph() }

// before reports whether t comes before --from in the file.
func (r *run) before(t *plan.Task) bool {
	if r.From == "" {
		return false
	}
	from := r.From
	for _, a := range r.header.Amendments {
		if a.Task == from && r.graph.Task(from) == nil {
			from = a.FirstID()
		}
	}
	return slices.Index(r.plan.Tasks, t) < slices.Index(r.plan.Tasks, r.graph.Task(from))
}

func (r *run) tell(u Update) {
	if r.Observer != nil {
		r.Observer.Update(u)
	}
}
