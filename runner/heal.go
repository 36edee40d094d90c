package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
)

// healTimeout bounds the check of a mirror, which no job's clock covers.
const healTimeout = 10 * time.Minute

// symptoms are the reasons for which a damaged mirror can end a job.
var symptoms = []proto.Reason{
	proto.ReasonInternal, proto.ReasonSourceUnavailable, proto.ReasonForgeUnavailable, proto.ReasonPushRejected,
	proto.ReasonRepoUnusable, proto.ReasonInvalidJob,
}

// healed looks for damage to the job's mirror, mends it, and reports whether there has
// been any since the job began.
func (e *execution) healed(ctx context.Context) bool {
	if e.source == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, healTimeout)
	defer cancel()
	mended, err := e.source.Mirror().Heal(ctx, e.began)
	if err != nil {
		e.log.Warn("could not check the mirror", "error", err)
	}
	return mended && err == nil
}

// deservesFreshStart reports whether damage to the mirror has stopped a job that has
// nothing to lose by starting again. The mirror is mended in any case.
func (e *execution) deservesFreshStart(ctx context.Context, h history, err error) bool {
	if ctx.Err() != nil || errors.Is(err, errJournal) || errors.Is(err, journal.ErrOwnershipLost) {
		return false
	}
	if !slices.Contains(symptoms, e.decide(h, err, e.progress.Stage()).reason) || !e.healed(ctx) {
		return false
	}
	return len(h.rounds) == 0 && e.journal.last.Phase() == journal.Solving
}
