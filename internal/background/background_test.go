package background

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestStopWaitsForEveryTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{}, 2)
		slowToEnd := func(ctx context.Context) {
			<-ctx.Done()
			time.Sleep(time.Hour)
			ended <- struct{}{}
		}
		stop := Start(t.Context(), slowToEnd, slowToEnd)
		stop()
		if len(ended) != 2 {
			t.Errorf("%d of 2 tasks had ended when stop returned", len(ended))
		}
	})
}

func TestOnlyAnErrorEndsAGuardedContext(t *testing.T) {
	for _, cause := range []error{nil, errors.New("the branch moved")} {
		synctest.Test(t, func(t *testing.T) {
			guarded, stop := Guard(t.Context(), func(context.Context) error { return cause })
			synctest.Wait()
			if got := context.Cause(guarded); !errors.Is(got, cause) {
				t.Errorf("the cause is %v, want %v", got, cause)
			}
			stop()
			if guarded.Err() == nil {
				t.Error("the context outlived stop")
			}
		})
	}
}
