package execute

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// jobs hands a plan's jobs to the service, and keeps its blind tests from them.
type jobs struct {
	local *service.Local
	fleet *service.Fleet // nil if new jobs run here
	queue string

	// These hold blind tests. Only a job on this host could reach the second kind.
	planFiles, runFiles []string
}

func (r *run) jobs() jobs {
	return jobs{local: r.options.Local, fleet: r.options.Fleet, queue: r.options.Queue, planFiles: r.plan.AllFiles(), runFiles: r.progress.privateFiles()}
}

func (j jobs) side(s step) service.Service {
	if s.OnFleet {
		return j.fleet
	}
	return j.local
}

func (j jobs) request(job proto.Job, onFleet bool) (service.Job, error) {
	data, err := json.Marshal(job)
	if onFleet {
		return service.Job{Text: data, Files: j.planFiles, Queue: j.queue}, err
	}
	return service.Job{Text: data, Files: slices.Concat(j.planFiles, j.runFiles)}, err
}

// run returns the result of a step's job, which it starts only if the service does not know it.
func (j jobs) run(ctx context.Context, s step, job proto.Job, watch func(proto.Event)) (*proto.Result, error) {
	job.JobID = s.JobID
	request, err := j.request(job, s.OnFleet)
	if err != nil {
		return nil, err
	}
	result, err := j.side(s).Run(ctx, request, watch)
	if err != nil {
		return nil, err
	}
	dropLineNumbers(result)
	return result, nil
}

// baseline runs a job's check on this host, with no model. A check that cannot
// start is a failed run whose output says why.
func (j jobs) baseline(ctx context.Context, job proto.Job) (*proto.CheckRun, error) {
	result, err := j.check(ctx, job)
	if err != nil {
		return nil, err
	}
	return cmp.Or(result.Baseline, &proto.CheckRun{ExitCode: -1, OutputTail: result.Error}), nil
}

// check takes a job as far as its baseline, on this host.
func (j jobs) check(ctx context.Context, job proto.Job) (*proto.Result, error) {
	request, err := j.request(job, false)
	if err != nil {
		return nil, err
	}
	result := j.local.Check(ctx, request, nil)
	dropLineNumbers(result)
	return result, context.Cause(ctx)
}

// dropLineNumbers removes the job's line from a result's messages, since a reader
// would take it for a line of the plan. A job is sent as one line of JSON.
func dropLineNumbers(result *proto.Result) {
	const prefix = "line 1: "
	for i, warning := range result.Warnings {
		result.Warnings[i] = strings.TrimPrefix(warning, prefix)
	}
	c := result.CourseCorrection
	if c == nil {
		return
	}
	for i, e := range c.Errors {
		bare := strings.TrimPrefix(e.Error, prefix)
		c.Errors[i].Error = bare
		c.Rationale = strings.Replace(c.Rationale, e.Error, bare, 1)
		result.Error = strings.Replace(result.Error, e.Error, bare, 1)
	}
}

// copyArtifacts copies those of a job's files that are not secret into dir, and
// points the result at the copies. A pass whose only product cannot be copied
// becomes an error.
func (j jobs) copyArtifacts(ctx context.Context, s step, result *proto.Result, dir string) {
	for name, path := range result.Artifacts {
		if kind := artifact.Named(name); kind.Secret || kind == artifact.Result || filepath.Base(name) != name {
			continue
		}
		copied := filepath.Join(dir, name)
		data, err := j.side(s).Artifact(ctx, s.JobID, name)
		if err == nil {
			err = writeFile(copied, data)
		}
		isPatch := path == result.PatchArtifact
		switch {
		case err == nil:
			result.Artifacts[name] = copied
			if isPatch {
				result.PatchArtifact = copied
			}
		case isPatch && result.Status == proto.StatusPass && !result.ApplyToSource:
			result.Status, result.Reason = proto.StatusError, proto.ReasonInternal
			result.Error = fmt.Sprintf("The job passed, but its patch is lost: %v.", err)
		}
	}
}

// cancelAbandoned cancels the fleet's jobs for tasks that have been edited or
// removed since, so that none lands beside its successor.
func (r *run) cancelAbandoned(ctx context.Context) error {
	for id, rec := range r.progress.all() {
		for name, s := range rec.Steps {
			if !s.open() || !s.OnFleet {
				continue
			}
			if r.options.Fleet == nil {
				return fmt.Errorf("task %s was left as job %s on the fleet, where it may still land; resume with --nats or --fleet", id, s.JobID)
			}
			if !r.abandons(rec) {
				continue
			}
			if _, err := service.CancelAndWait(ctx, r.options.Fleet, s.JobID); err != nil && !errors.Is(err, service.ErrUnknownJob) {
				return fmt.Errorf("end job %s, which task %s left on the fleet: %w; start a worker, and run the plan again", s.JobID, id, err)
			}
			rec.Steps = maps.Clone(rec.Steps)
			delete(rec.Steps, name)
			if err := r.progress.save(rec); err != nil {
				return err
			}
		}
	}
	return nil
}

// abandons reports whether this run will not take up a record's steps. A plan that
// could not be read abandons nothing.
func (r *run) abandons(rec record) bool {
	t := r.graph.Task(rec.Task)
	if t == nil {
		return len(r.plan.Tasks) > 0
	}
	isMarked := t.Done && !rec.Overruled
	return r.options.Restart || r.isInRedo(t) || r.digest(t) != rec.Digest || rec.Dropped || isMarked
}
