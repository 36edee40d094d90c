// Package execute runs a plan of any format to its closure. It schedules the
// tasks, hands code tasks to the service as jobs, runs the others on this host,
// and keeps the evidence from which a run resumes and is assessed.
package execute

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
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

	Reading    Reading
	From       string   // the tasks before this one are skipped
	Redo       []string // these tasks are done again, though they have passed
	Branch     string   // the branch to go on with, in place of the one that the plan began on
	Apply      bool     // every change lands
	Restart    bool     // earlier progress is forgotten
	MaxReplans int

	// GlobalFlags are those that the run was typed with, such as --model. They are kept for whoever runs it again.
	GlobalFlags []string

	// Reread, if set, reads the plan's file again, so that the closure is for the file as it is at the end.
	Reread   func() (*plan.Plan, error)
	Observer Observer // may be nil
}

// Reading is what a plan was read with, beside its text. A run keeps it for [RecordedReading].
type Reading struct {
	Gate       string
	WriteTests bool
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
	plan     *plan.Plan // with its amendments
	graph    *plan.Graph
	digests  map[*plan.Task]string
	givenUp  map[string]bool // tasks that failed in an earlier pass, and were not amended
	planning proto.Usage     // what the plan role has spent
	// tried is what each try had spent by the last replanning, by the folder of its artifacts. A next try replaces its record.
	tried map[string]proto.Usage

	// Only the scheduler writes these.
	ran       map[string]bool // the tasks that this process started
	file      fileNow
	withdrawn bool            // the file no longer has a task whose turn came, so nothing more starts
	marked    map[string]bool // the tasks that the file calls done
	warnings  []string

	// These are written before any task starts.
	reconciled  bool
	earlierWork map[string]presence // how much of each task's earlier work its branch has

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
	unlock, err := r.progress.claim()
	if err != nil {
		return nil, err
	}
	defer unlock()
	stopAnnouncing, err := r.announce(ctx)
	if err != nil {
		return nil, err
	}
	defer stopAnnouncing()
	defer r.lingering.close()
	err = r.progress.edit(func(h *header) {
		h.Plan, h.Root = p.Path, r.root
		h.Gate, h.WriteTests = o.Reading.Gate, o.Reading.WriteTests
	})
	if err != nil {
		return nil, err
	}
	r.use(r.progress.applyTo(p))
	if err := r.cancelAbandoned(ctx); err != nil {
		return nil, err
	}
	if o.Restart {
		if err := r.progress.forget(); err != nil {
			return nil, err
		}
		r.use(r.progress.applyTo(p))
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
			if err := r.pass(ctx, followUp); err != nil {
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

// Assess returns the closure that a run's evidence and the branches support. It runs
// nothing, and changes neither the plan nor its progress.
func Assess(ctx context.Context, p *plan.Plan, o Options) (*Closure, error) {
	r, err := inspect(p, o)
	if err != nil {
		return nil, err
	}
	return r.closureFromEvidence(ctx)
}

func (r *run) closureFromEvidence(ctx context.Context) (*Closure, error) {
	if err := r.reconcile(ctx); err != nil {
		return nil, err
	}
	closure, err := r.judge(ctx, plan.Validate(r.plan, HostOf(r.options.Config)), nil)
	if err != nil {
		return nil, err
	}
	r.recall(closure)
	return closure, nil
}

// WithBlockersAnswered returns a copy of the plan with the answers on record. Progress
// that cannot be read gives none, and a run will say why.
func WithBlockersAnswered(p *plan.Plan, o Options) *plan.Plan {
	if len(p.Blockers) == 0 {
		return p
	}
	r, err := inspect(p, o)
	if err != nil {
		return p
	}
	answered := *p
	answered.Blockers = r.plan.Blockers
	return &answered
}

// RecordedReading returns what the plan was read with when it last ran, if it has.
func RecordedReading(p *plan.Plan, o Options) Reading {
	r, err := inspect(p, o)
	if err != nil {
		return Reading{}
	}
	return Reading{Gate: r.progress.header.Gate, WriteTests: r.progress.header.WriteTests}
}

// inspect opens a plan's progress without claiming it.
func inspect(p *plan.Plan, o Options) (*run, error) {
	r, err := newRun(p, o)
	if err != nil {
		return nil, err
	}
	r.progress.readOnly = true
	if err := r.progress.load(); err != nil {
		return nil, err
	}
	r.adoptRecordedRoot()
	r.use(r.progress.applyTo(p))
	return r, nil
}

// adoptRecordedRoot takes the folder of the last run, unless another is named.
func (r *run) adoptRecordedRoot() {
	if r.options.Cwd == "" && r.progress.header.Root != "" {
		r.root = r.progress.header.Root
	}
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
	r := &run{
		options: o, observer: o.Observer, progress: progress, root: root,
		givenUp: map[string]bool{}, ran: map[string]bool{}, marked: map[string]bool{}, earlierWork: map[string]presence{},
	}
	if r.observer == nil {
		r.observer = noObserver{}
	}
	return r, nil
}

func (r *run) use(p *plan.Plan) {
	r.plan, r.graph = p, p.Graph()
	r.file = fileNow{}
	r.digests = map[*plan.Task]string{}
	for _, t := range p.Tasks {
		r.digests[t] = statedir.Key(t.Digest(), r.root)
	}
}

func (r *run) warnf(format string, args ...any) {
	r.warnings = text.Unique(append(r.warnings, fmt.Sprintf(format, args...)))
}

// isBeforeFrom reports whether t comes before --from in the file.
func (r *run) isBeforeFrom(t *plan.Task) bool {
	if r.options.From == "" {
		return false
	}
	from := r.options.From
	for _, a := range r.progress.header.Amendments {
		if ids := a.IDs(); a.Task == from && r.graph.Task(from) == nil && len(ids) > 0 {
			from = ids[0]
		}
	}
	return slices.Index(r.plan.Tasks, t) < slices.Index(r.plan.Tasks, r.graph.Task(from))
}
