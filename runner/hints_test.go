package runner_test

import (
	"context"
	"errors"
	"testing"

	"github.com/coderunner/code-runner/runner"
)

func TestAHandBackKeepsTheHintsThatTheJobEarned(t *testing.T) {
	for name, how := range map[string]fields{
		"after_apply": {}, "before_apply": {"blind_gate": "before_apply"}, "a patch": {"apply_to_source": false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			ctx, shutDown := context.WithCancelCause(t.Context())
			defer shutDown(nil)
			how["job_id"] = "j"
			how["blind_attempts"] = 2
			how["blind_tests"] = []fields{
				{"command": "test -s add.sh", "hint": "Not earned."},
				{"command": blindCheck, "hint": "Try other numbers."},
			}
			j, record := f.job(how, fake, after(func() { shutDown(runner.ErrShutdown) }, fix)), &memoryJournal{}
			_, err := f.runner().Run(ctx, runner.Request{Job: j.text, Journal: record})
			equal(t, "handed back", errors.Is(err, runner.ErrShutdown), true)
			lacks(t, "the journal", asJSON(record.last), "Try other numbers.")

			next := j.Requests()
			f.anotherHost().deliver(t.Context(), runner.Request{Job: j.text, Journal: record, Resume: record.last}, "")
			contains(t, "the next delivery's first request", j.Request(next), "Hint: Try other numbers.")
			lacks(t, "the next delivery's first request", j.Request(next), "Not earned.")
		})
	}
}
