package retry_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coderunner/code-runner/internal/retry"
)

var (
	errBusy = errors.New("busy")
	errBad  = errors.New("bad")
	errLate = errors.New("late")
)

func TestDo(t *testing.T) {
	const s = time.Second
	stopAtBad := func(err error, planned time.Duration) time.Duration {
		if errors.Is(err, errBad) {
			return retry.Stop
		}
		return 3 * planned
	}
	for name, test := range map[string]struct {
		policy  retry.Policy
		results []error // the last one repeats
		want    error
		tried   []time.Duration // when each try starts
	}{
		"success":             {retry.Policy{First: s}, []error{errBusy, errBusy, nil}, nil, []time.Duration{0, s, 2 * s}},
		"doubling":            {retry.Policy{First: s, Longest: 3 * s, Tries: 5}, []error{errBusy}, errBusy, []time.Duration{0, s, 3 * s, 6 * s, 9 * s}},
		"a time limit":        {retry.Policy{First: 2 * s, Within: 5 * s}, []error{errBusy}, errBusy, []time.Duration{0, 2 * s, 4 * s}},
		"a final error":       {retry.Policy{First: s}, []error{errBusy, retry.Final(errBad)}, errBad, []time.Duration{0, s}},
		"a final last try":    {retry.Policy{Tries: 1}, []error{retry.Final(errBad)}, errBad, []time.Duration{0}},
		"a final success":     {retry.Policy{}, []error{retry.Final(nil)}, nil, []time.Duration{0}},
		"the context's end":   {retry.Policy{First: 40 * s}, []error{errBusy}, errLate, []time.Duration{0, 40 * s}},
		"the caller's pauses": {retry.Policy{First: s, Pause: stopAtBad}, []error{errBusy, errBad}, errBad, []time.Duration{0, 3 * s}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errLate)
			defer cancel()
			start := time.Now()
			var tried []time.Duration
			err := test.policy.Do(ctx, func() error {
				tried = append(tried, time.Since(start))
				return test.results[min(len(tried), len(test.results))-1]
			})
			if !errors.Is(err, test.want) || errors.Unwrap(err) != nil || !slices.Equal(tried, test.tried) {
				t.Errorf("%s: got %#v after tries at %v", name, err, tried)
			}
		})
	}
}

func TestJitterOnlyShortensAPause(t *testing.T) {
	var planned []time.Duration
	policy := retry.Policy{First: time.Second, Tries: 200, Jitter: 0.25, Pause: func(_ error, pause time.Duration) time.Duration {
		planned = append(planned, pause.Round(time.Millisecond))
		return 0
	}}
	_ = policy.Do(t.Context(), func() error { return errBusy })
	if least, most := slices.Min(planned), slices.Max(planned); least < 750*time.Millisecond || most > time.Second || least == most {
		t.Errorf("the pauses run from %s to %s", least, most)
	}
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errLate)
		defer cancel()
		start := time.Now()
		if err := retry.Sleep(ctx, time.Second); err != nil || time.Since(start) != time.Second {
			t.Errorf("a short sleep gave %v after %s", err, time.Since(start))
		}
		if err := retry.Sleep(ctx, time.Hour); !errors.Is(err, errLate) || time.Since(start) != time.Minute {
			t.Errorf("a long sleep gave %v after %s", err, time.Since(start))
		}
	})
}
