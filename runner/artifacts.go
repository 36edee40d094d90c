package runner

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/change"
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
	if h.outcome.Proposal.Record != nil {
		best = e.proposedChange(h)
	} else if !best.Exists() && len(h.landings) > 0 {
		best, _ = change.In(e.source.Mirror().Objects, h.landings[len(h.landings)-1].Candidate.Commit) // it may have gone with that host
	}
	if best.Empty() {
		return patch{}, nil
	}
	m := e.source.Mirror()
	text, stat, err := m.Patch(ctx, best.Base().Commit, best.Tree())
	if err == nil {
		err = e.reopenArtifacts()
	}
	if err == nil {
		err = e.artifacts.Write(artifact.Patch, text)
	}
	if err != nil {
		return patch{}, err
	}
	return patch{file: e.artifacts.Path(artifact.Patch), paths: m.Source.Relative(best.Paths()), stat: stat}, nil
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
	if err := e.artifacts.WriteJSON(artifact.Result, r); err != nil {
		return err
	}
	if own := e.runner.resultsDir(r.JobID); e.artifacts.Dir() != own { // which is where Finished looks
		return e.keepCopies(r, own)
	}
	return nil
}
