package forge

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/fault"
)

func TestAnOpeningThatHasBeenSentIsWaitedFor(t *testing.T) {
	eachKind(t, func(t *testing.T, server *forgetest.StandIn, r *Repository) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		intercept(server, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			if forgetest.Opens(r) {
				cancel()
				time.Sleep(100 * time.Millisecond) // for a caller that gives up to do so
			}
			serve(w, r)
		})
		pull, _, err := r.Propose(ctx, sample)
		equal(t, "the pull request", [2]any{pull.Number, err}, [2]any{1, nil})
	})
}

func TestNoOpeningIsSentOnceTheLeaseIsLost(t *testing.T) {
	eachKind(t, func(t *testing.T, server *forgetest.StandIn, r *Repository) {
		lost := errors.New("the lease is lost")
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		ctx = fault.With(ctx, func(fault.Point) error {
			cancel(lost)
			return nil
		})
		_, _, err := r.Propose(ctx, sample)
		equal(t, "the error", err, lost)
		equal(t, "pull requests", len(server.State().Pulls), 0)
	})
}
