package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
)

// openArtifacts opens the job's folder, once: its output_dir if it has one that can
// be written, and else the default. The report, which may be nil, hears why not.
func (e *execution) openArtifacts(outputDir string, report *preflight.Report) error {
	if e.checkOnly || e.artifacts.Dir() != "" {
		return nil
	}
	resumed := e.request.Resume != nil
	if !resumed {
		_ = os.RemoveAll(e.runner.keptDir(e.spec.JobID)) // that of an earlier run with this id
	}
	if outputDir != "" {
		err := e.artifacts.Open(outputDir, resumed)
		if err == nil {
			return nil
		}
		if report != nil {
			report.Add(proto.ReasonInvalidJob, proto.FieldError{Field: "output_dir", Error: err.Error(), Fix: "name a folder that this user can write, or leave it out"})
		}
	}
	return e.artifacts.Open(e.runner.resultsDir(e.spec.JobID), resumed)
}

// reopenArtifacts is openArtifacts for a job that was not admitted in this delivery.
func (e *execution) reopenArtifacts() error {
	dir := e.journal.last.OutputDir
	if !e.runner.host.MayWrite(dir) {
		dir = ""
	}
	return e.openArtifacts(dir, nil)
}

// patch is a change as the job's artifacts hold it.
type patch struct {
	file  string
	paths []string
	stat  proto.Diffstat
}

// writePatch saves the job's best change. An earlier delivery's patch may be on
// another host, so one that landed is read from its commit.
func (e *execution) writePatch(ctx context.Context, h history) (patch, error) {
	best := h.best
	if h.outcome.Offer.Record != nil {
		best = e.proposedChange(h)
	} else if !best.Exists() && len(h.landings) > 0 {
		best, _ = change.In(e.source.Mirror().Objects, h.landings[len(h.landings)-1].Candidate.Commit) // it may have gone with that host
	}
	isOnPullRequest := best.Exists() && h.contract != nil && h.contract.Start.Fork != "" && h.contract.Job.ApplyToSource
	if best.Empty() && !isOnPullRequest {
		return patch{}, nil
	}
	if err := e.reopenArtifacts(); err != nil {
		return patch{}, err
	}
	from, err := e.wholeChangeStart(ctx, h.contract, best.Base())
	if err != nil {
		return patch{}, err
	}
	whole, err := e.writeDiff(ctx, artifact.Patch, from, best.Tree())
	if err == nil && isOnPullRequest {
		_, err = e.writeDiff(ctx, artifact.Step, best.Base().Commit, best.Tree())
	}
	return whole, err
}

// wholeChangeStart returns the commit that a job's patch applies to. It lacks the job's new
// tests, and whatever earlier jobs have put on the same pull request. c may be nil.
func (e *execution) wholeChangeStart(ctx context.Context, c *contract.Contract, base change.Base) (string, error) {
	switch {
	case c != nil && c.Start.Fork != "" && c.Job.ApplyToSource:
		return c.Start.Fork, nil
	case c != nil && c.NewTests != nil:
		return e.source.Mirror().Patched(ctx, base.Parent, c.BasePatches)
	}
	return base.Commit, nil
}

// writeDiff saves the difference between a commit and a tree.
func (e *execution) writeDiff(ctx context.Context, a artifact.Artifact, from, tree string) (patch, error) {
	m := e.source.Mirror()
	text, stat, err := m.Patch(ctx, from, tree)
	if err != nil {
		return patch{}, err
	}
	whole, err := change.ToTree(m.Objects, change.At(from), tree)
	if err != nil {
		return patch{}, err
	}
	if err := e.artifacts.Write(a, text); err != nil {
		return patch{}, err
	}
	return patch{file: e.artifacts.Path(a), paths: m.Source.Relative(whole.Paths()), stat: stat}, nil
}

// publish writes the correction and then the result, whose presence means that
// the job has ended. The job's outcome stands even if the disk is full.
func (e *execution) publish(r *proto.Result) {
	if err := e.writeResult(r); err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the result could not be saved: %v", err))
	}
}

func (e *execution) writeResult(r *proto.Result) error {
	if err := e.reopenArtifacts(); err != nil {
		return err
	}
	if r.CourseCorrection != nil {
		if err := e.artifacts.WriteJSON(artifact.Correction, r.CourseCorrection); err != nil {
			return err
		}
	}
	file := e.artifacts.Path(artifact.Result)
	r.Artifacts = e.artifacts.List()
	r.Artifacts[filepath.Base(file)] = file
	if kept := e.keptJob(); hostpath.Exists(kept) {
		r.JobArtifact = kept
	}
	if err := e.artifacts.WriteJSON(artifact.Result, r); err != nil {
		return err
	}
	if own := e.runner.resultsDir(r.JobID); e.artifacts.Dir() != own { // which is where Finished looks
		return e.keepCopies(r, own)
	}
	return nil
}
