package runner

import (
	"context"
	"errors"
	"fmt"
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

// errMirrorMended stands for the error of a job that damage to its mirror has stopped.
var errMirrorMended = fmt.Errorf("%w files that last: its mirror of the source was damaged, and has been mended; run the job again", ErrCannotWrite)

// stoppedByDamage reports whether damage to the mirror may be what has stopped a job, and mends it.
func (e *execution) stoppedByDamage(ctx context.Context, h history, err error) bool {
	if ctx.Err() != nil || errors.Is(err, errJournal) || errors.Is(err, journal.ErrOwnershipLost) {
		return false
	}
	return slices.Contains(symptoms, e.decide(h, err, e.progress.Stage()).reason) && e.healed(ctx)
}

// advanceDespiteDamage is [execution.advance]. A job that damage to its mirror has stopped starts
// again if it has nothing to lose. Any other is left to be handed back, as by a host that lost its files.
func (e *execution) advanceDespiteDamage(ctx context.Context) (history, error) {
	inherited := e.inherit()
	h, err := e.advance(ctx, inherited)
	if !e.stoppedByDamage(ctx, h, err) {
		return h, err
	}
	if len(h.rounds) == 0 && e.journal.last.Phase() == journal.Solving {
		return e.advance(ctx, inherited)
	}
	e.log.Warn("damage to the mirror has stopped the job", "error", err)
	return h, errMirrorMended
}
