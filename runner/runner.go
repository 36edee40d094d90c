// Package runner takes one job from its text to its result: admit, baseline, rounds,
// verify, land, blind tests, and keep or revert. The file promise.go has all of that
// in one function. The package knows neither NATS nor plans.
//
// Other programs may rely on every exported name here, but for those that take a
// type from internal: enter at [Open].
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/line"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// ErrShutdown hands a job back with no outcome, when it is the cause of a context's end.
var ErrShutdown = errors.New("the worker is shutting down")

// Options configure a Runner.
type Options struct {
	Config *config.Config
	Logger hclog.Logger // may be nil
	Worker bool         // jobs come from others, so repos and output_roots bind them
	Leases lease.Leases // nil for file locks in the state directory
	Lines  line.Store   // nil if jobs merge and check under the branch's turn, one at a time

	// BoundAt, if set, binds jobs as Worker does, but none is handed back. It is the
	// absolute folder at which a missing or relative cwd starts.
	BoundAt string
}

// Runner runs jobs, any number at a time. Processes may share a state directory.
type Runner struct {
	host   contract.Host
	worker bool // jobs come from a queue, to which they can be handed back
	log    hclog.Logger
	leases lease.Leases
	lines  line.Store
	name   string
	state  string
	box    *sandbox.Sandbox
	store  *worktree.Store
}

// Open returns a Runner for a config file, or for the default one if the path is
// empty. Like the run command, it trusts the jobs that it is given.
func Open(configPath string) (*Runner, error) {
	cfg, err := config.Load(configPath)
	if err != nil {
		return nil, err
	}
	return New(Options{Config: cfg})
}

// New returns a Runner, and creates its state directory if need be.
func New(o Options) (*Runner, error) {
	state, err := statedir.Open(o.Config.StateDir)
	if err != nil {
		return nil, err
	}
	box, err := sandbox.New(o.Config.Sandbox, slices.Concat([]string{state}, o.Config.OutputRoots, o.Config.Fleet.NATS.SecretFiles()))
	if err != nil {
		return nil, err
	}
	hostname, _ := os.Hostname()
	r := &Runner{
		host: contract.Host{Config: o.Config, Bound: o.Worker || o.BoundAt != "", Folder: o.BoundAt, Results: filepath.Join(state, "results")},
		log:  o.Logger, worker: o.Worker, leases: o.Leases, lines: o.Lines,
		name: fmt.Sprintf("%s:%d", hostname, os.Getpid()), state: state, box: box, store: worktree.NewStore(state, box),
	}
	if r.log == nil {
		r.log = hclog.NewNullLogger()
	}
	if r.leases == nil {
		r.leases = lease.Files(filepath.Join(state, "turns"))
	}
	return r, nil
}

// Request is one delivery of a job.
type Request struct {
	Job    []byte            // JSON or YAML, as submitted
	JobID  string            // for a job with no usable job_id; generated if empty
	Files  []string          // the job or plan files that it came from, which no command may see
	Events func(proto.Event) // may be nil
	Slot   Slot              // may be nil

	Journal journal.Journal // nil for a file in the state directory
	Resume  *journal.Entry  // what an earlier delivery saved last
	Abandon bool            // only settle Resume's commit, then end as worker_lost
	LastTry bool            // a worker that cannot write, or is unfit, ends the job as an error, and does not hand it back
}

// Run runs a job and writes its artifacts. A job that fails, or cannot be read,
// or whose ctx is cancelled, is a result.
//
// An error means that the job has no outcome yet and must be delivered again:
// ctx ended with ErrShutdown, another worker owns the job, a worker met [ErrCannotWrite] or [ErrHostUnfit],
// or a commit is unsettled and the source or the journal is out of reach.
func (r *Runner) Run(ctx context.Context, req Request) (*proto.Result, error) {
	spec := readSpec(req)
	if req.Journal != nil {
		return r.run(ctx, req, spec)
	}
	file, err := journal.Open(ctx, r.journalDir(), spec.JobID)
	if diskspace.Refused(err) {
		return r.turnAway(req, spec, withWayToRoom(fmt.Errorf("%w to %s: %w", ErrCannotWrite, r.state, err)))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entry, err := r.load(file)
	if err != nil {
		return nil, err
	}
	req.Resume = cmp.Or(entry, req.Resume)
	return r.runWithFile(ctx, req, spec, file)
}

// runWithFile runs a job whose journal is a file, and removes that once the job has ended.
func (r *Runner) runWithFile(ctx context.Context, req Request, spec proto.Job, file *journal.File) (*proto.Result, error) {
	req.Journal = file
	result, err := r.run(ctx, req, spec)
	if err == nil {
		file.Remove()
	}
	return result, err
}

func (r *Runner) run(ctx context.Context, req Request, spec proto.Job) (*proto.Result, error) {
	ctx, req, stopLogging := r.logRun(ctx, req, spec)
	defer stopLogging()
	e := r.newExecution(req, spec)
	defer e.close()
	return e.run(ctx)
}

// Check takes a job through preflight, setup and the baseline. It calls no model
// and writes no artifact. The status is pass if the job could start.
func (r *Runner) Check(ctx context.Context, req Request) *proto.Result {
	e := r.newExecution(req, readSpec(req))
	defer e.close()
	e.checkOnly = true
	h, err := e.timed(hclog.WithContext(ctx, e.log), e.check)
	if err == nil && h.failure == nil {
		return e.finish(h, ending{status: proto.StatusPass}, patch{})
	}
	return e.finish(h, e.ending(h, err, e.progress.Stage()), patch{})
}

// Probe returns an error, with the fix, if the sandbox cannot start on this host.
func (r *Runner) Probe(ctx context.Context) error {
	return r.box.Probe(ctx, r.state)
}
