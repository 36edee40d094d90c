package runner

import (
	"context"
	"fmt"

	"github.com/coderunner/code-runner/proto"
)

// strength measures a change that has passed, if the job asks for that. It never alters the
// job's ending. It returns nil unless it has found a hunk, or has tried them all.
func (e *execution) strength(ctx context.Context, job admission, h history) []proto.Hunk {
	if !job.contract.Job.Strength || !h.outcome.Passed || h.best.Empty() {
		return nil
	}
	untested, err := job.verifier.UntestedHunks(ctx, h.best)
	if err != nil {
		e.progress.Warn(fmt.Sprintf("strength was not measured for every hunk: %v", err))
		return untested
	}
	return append([]proto.Hunk{}, untested...)
}
