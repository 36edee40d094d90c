// Package execute runs a plan of any format to its closure. It schedules the
// tasks, hands code tasks to the service as jobs, runs the others on this host,
// and keeps the evidence from which a run resumes and is assessed.
package execute

import (
	"context"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// Options say where and how a plan runs. [Assess] needs only the first three.
type Options struct {
	Config *config.Config
	Cwd    string // "" for the plan's repo_root, or else the current folder
	RunDir string // "" for one in the state directory

	// Local must have recovered its killed jobs. It runs the jobs unless Fleet is
	// set, and a recipe's checks in any case.
	Local *service.Local
	Fleet *service.Fleet
	Queue string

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

type noObserver struct{}

func (noObserver) Begin(*plan.Plan, string) {}
func (noObserver) Update(Update)            {}

// run is a plan beside its progress, from which it tells where each task stands.
// It lasts for one call of [Run] or [Assess].
type run struct {
	options  Options
	observer Observer
	progress *progress
	root     string // the folder that the plan works in

	// These change only between passes.
	plan  *plan.Plan // with its amendments
	graph *plan.Graph
	lost  map[string]bool // tasks that failed in an earlier pass, and were not amended

	// Only the scheduler writes these.
	ran      map[string]bool // the tasks that this process started
	warnings []string

	lingering lingering
	sources   sync.Map // from a task's cwd and repo to the name of its source
}

// Run runs what the plan has left to do. The end of ctx stops it, and is no
// error: the closure then lacks evidence.
func Run(ctx context.Context, p *plan.Plan, o Options) (*Closure, error) {
	r, err := newRun(p, o)
	if err != nil {
		return nil, err
	}
	unlock, err := r.progress.claim(header{Plan: p.Path, Root: r.root, Gate: o.Gate})
	if err != nil {
		return nil, err
	}
	defer unlock()
	defer r.lingering.close()
	r.use(orchestrate.Amended(p, r.progress.header.Amendments))
	if err := r.cancelAbandoned(ctx); err != nil {
		return nil, err
	}
	if o.Restart {
		if err := r.progress.forget(); err != nil {
			return nil, err
		}
		r.use(p)
	}
	return r.passUntilDone(ctx)
}

// passUntilDone makes a pass over the plan, and another after each replanning.
func (r *run) passUntilDone(ctx context.Context) (*Closure, error) {
	var followUps []string
	followUp := ""
	for {
		report := plan.Validate(r.plan, HostOf(r.options.Config))
		if report.Valid {
			r.observer.Begin(r.plan, followUp)
			if err := r.pass(ctx); err != nil {
				return nil, err
			}
		}
		if len(followUps) >= r.options.MaxReplans || ctx.Err() != nil {
			return r.conclude(ctx, report, followUps)
		}
		var err error
		followUp, err = r.replan(ctx, report)
		if err != nil {
			return nil, err
		}
		if followUp == "" {
			return r.conclude(ctx, report, followUps)
		}
		followUps = append(followUps, followUp)
	}
}

// Assess returns the closure that a run's evidence supports. It changes nothing.
func Assess(ctx context.Context, p *plan.Plan, o Options) (*Closure, error) {
	r, err := newRun(p, o)
	if err != nil {
		return nil, err
	}
	if err := r.progress.load(); err != nil {
		return nil, err
	}
	if o.Cwd == "" && r.progress.header.Root != "" {
		r.root = r.progress.header.Root
	}
	r.use(orchestrate.Amended(p, r.progress.header.Amendments))
	closure := r.assess(ctx, plan.Validate(r.plan, HostOf(o.Config)), nil)
	r.recall(closure)
	return closure, nil
}

// RecordedGate returns the gate with which the plan last ran, if any.
func RecordedGate(p *plan.Plan, o Options) string {
	r, err := newRun(p, o)
	if err != nil {
		return ""
	}
	if err := r.progress.load(); err != nil {
		return ""
	}
	return r.progress.header.Gate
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
	if err != nil {
		return nil, err
	}
	r := &run{options: o, observer: o.Observer, progress: progress, root: root, lost: map[string]bool{}, ran: map[string]bool{}}
	if r.observer == nil {
		r.observer = noObserver{}
	}
	return r, nil
}

func (r *run) use(p *plan.Plan) { r.plan, r.graph = p, p.Graph() }

// isBeforeFrom reports whether t comes before --from in the file.
func (r *run) isBeforeFrom(t *plan.Task) bool {
	if r.options.From == "" {
		return false
	}
	from := r.options.From
	for _, a := range r.progress.header.Amendments {
		if a.Task == from && r.graph.Task(from) == nil {
			from = a.FirstID()
		}
	}
	return slices.Index(r.plan.Tasks, t) < slices.Index(r.plan.Tasks, r.graph.Task(from))
}
