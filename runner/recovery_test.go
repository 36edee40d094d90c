package runner_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// memoryJournal keeps the last entry. Its hook runs once an entry is stored.
type memoryJournal struct {
	last *journal.Entry
	hook func(journal.Entry) error
}

func (j *memoryJournal) Save(_ context.Context, e journal.Entry) error {
	j.last = &e
	if j.hook != nil {
		return j.hook(e)
	}
	return nil
}

// lapsedLeases are leases that expire without their holder noticing, as those of
// a paused worker do.
type lapsedLeases struct{}

func (lapsedLeases) Acquire(ctx context.Context, _ string) (context.Context, func(), error) {
	return context.WithoutCancel(ctx), func() {}, nil
}

func (lapsedLeases) Scope(context.Context) (string, error) { return "fleet", nil }

// die runs a job on a goroutine that the request's hooks end with runtime.Goexit,
// which leaves the source and the journal as a kill would.
func (f *fixture) die(request runner.Request) {
	f.t.Helper()
	f.dieIn(f.runner(), request)
}

func (f *fixture) dieIn(r *runner.Runner, request runner.Request) {
	f.t.Helper()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result, err := r.Run(f.t.Context(), request)
		f.t.Errorf("the job ran to its end: %s %v", asJSON(result), err)
	}()
	<-ended
}

func dieAtVerdict(verdict journal.Verdict) func(journal.Entry) error {
	return func(e journal.Entry) error {
		if e.Verdict == verdict {
			runtime.Goexit()
		}
		return nil
	}
}

func TestARedeliveredJobResumes(t *testing.T) {
	t.Parallel()
	const reverted = `Fix add; Revert "Fix add"`
	for name, test := range map[string]struct {
		round   scripted.Round
		stage   proto.Stage
		verdict journal.Verdict
		abandon bool

		want     proto.Reason
		history  string
		newCalls int
	}{
		"before the push":         {round: fix, history: "Fix add", newCalls: 2},
		"at blind tests":          {round: fix, stage: proto.StageBlindTests, history: "Fix add"},
		"at failing blind tests":  {round: fake, stage: proto.StageBlindTests, want: proto.ReasonBlindTestsFailed, history: reverted},
		"after the pass":          {round: fix, verdict: journal.Passed, history: "Fix add"},
		"after the failure":       {round: fake, verdict: journal.Failed, want: proto.ReasonBlindTestsFailed, history: reverted},
		"abandoned unverified":    {round: fix, stage: proto.StageBlindTests, abandon: true, want: proto.ReasonWorkerLost, history: reverted},
		"abandoned after a pass":  {round: fix, verdict: journal.Passed, abandon: true, history: "Fix add"},
		"abandoned before a push": {round: fix, abandon: true, want: proto.ReasonWorkerLost},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			j, record := f.job(fields{"job_id": "j"}, test.round), &memoryJournal{}
			if test.stage == "" {
				record.hook = dieAtVerdict(test.verdict)
			}
			f.die(runner.Request{Job: j.text, Journal: record, Events: at(test.stage, runtime.Goexit)})
			calls := j.Requests()

			r := f.anotherHost().deliver(t.Context(), runner.Request{Job: j.text, Journal: &memoryJournal{}, Resume: record.last, Abandon: test.abandon}, test.want)
			equal(t, "history", f.subjects("main"), test.history)
			equal(t, "new model calls", j.Requests()-calls, test.newCalls)
			equal(t, "calls paid for", r.Usage.Calls, j.Requests())
			equal(t, "has a patch", r.PatchArtifact != "", test.history != "")
			equal(t, "status", f.Git("status", "--porcelain"), "")
			if test.history == "" { // a ref keeps out the push that never came, until the branch moves
				f.wantFreeTurn()
				f.run(f.job(nil, fix), "")
			}
			equal(t, "refs", f.Git("for-each-ref", "refs/code-runner"), "")
		})
	}
}

func TestTheNextJobRevertsADeadTurnsCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	j, record := f.job(fields{"job_id": "dead"}, fix), &memoryJournal{}
	f.die(runner.Request{Job: j.text, Journal: record, Events: at(proto.StageBlindTests, runtime.Goexit)})

	f.run(f.job(fields{"title": "Note", "allowlist": "notes.txt", "definition_of_done": "grep new notes.txt", "blind_tests": "true"},
		scripted.Do(scripted.Write("notes.txt", "new\n"))), "")
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"; Note`)

	calls := j.Requests()
	r := f.deliver(t.Context(), runner.Request{Job: j.text, Journal: &memoryJournal{}, Resume: record.last}, "")
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"; Note; Fix add`)
	equal(t, "commit", r.SourceCommit+r.RevertCommit, f.Git("rev-parse", "main"))
	equal(t, "new model calls", j.Requests()-calls, 0)
}

func TestAWorkerThatLostItsTurnCannotMoveTheBranch(t *testing.T) {
	t.Parallel()
	for _, bare := range []bool{false, true} {
		f := newFixture(t, nil)
		source := fields{"job_id": "j"}
		if bare {
			f.Repo = f.Clone("--bare")
			source["cwd"], source["repo"] = nil, f.Dir
		}
		j := f.job(source, fix)
		start := func(host *fixture) *runner.Runner {
			r, err := runner.New(runner.Options{Config: host.config, Leases: lapsedLeases{}})
			if err != nil {
				t.Fatal(err)
			}
			return r
		}
		// The worker pauses just before its push, and the job ends elsewhere meanwhile.
		paused, ended := &memoryJournal{}, false
		paused.hook = func(e journal.Entry) error {
			if ended {
				return journal.ErrOwnershipLost
			}
			r, err := start(f.anotherHost()).Run(t.Context(), runner.Request{Job: j.text, Journal: &memoryJournal{}, Resume: &e, Abandon: true})
			ended = err == nil && r.Reason == proto.ReasonWorkerLost
			return nil
		}
		_, err := start(f).Run(t.Context(), runner.Request{Job: j.text, Journal: paused})
		equal(t, "gave the job up", errors.Is(err, journal.ErrOwnershipLost), true)
		equal(t, "history", f.subjects("main"), "")
		f.wantFreeTurn()
		f.run(f.job(source, fix), "")
		equal(t, "refs", f.Git("for-each-ref", "refs/code-runner"), "")
	}
}

func TestShutdownRevertsAndHandsBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	ctx, shutDown := context.WithCancelCause(t.Context())
	defer shutDown(nil)
	j, record := f.job(fields{"job_id": "j"}, fix), &memoryJournal{}
	_, err := f.runner().Run(ctx, runner.Request{Job: j.text, Journal: record, Events: at(proto.StageBlindTests, func() { shutDown(runner.ErrShutdown) })})
	equal(t, "handed back", errors.Is(err, runner.ErrShutdown), true)
	equal(t, "file", f.Read("add.sh"), broken)

	f.deliver(t.Context(), runner.Request{Job: j.text, Journal: record, Resume: record.last}, "")
	equal(t, "file", f.Read("add.sh"), fixed)
}

func TestAHandBackCostsNoBlindAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	ctx, shutDown := context.WithCancelCause(t.Context())
	defer shutDown(nil)
	j, record := f.job(fields{"job_id": "j", "blind_attempts": 2}, fake, after(func() { shutDown(runner.ErrShutdown) }, fix)), &memoryJournal{}
	_, err := f.runner().Run(ctx, runner.Request{Job: j.text, Journal: record})
	equal(t, "handed back", errors.Is(err, runner.ErrShutdown), true)

	f.deliver(t.Context(), runner.Request{Job: j.text, Journal: record, Resume: record.last}, "")
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"; Fix add`)
}

func TestAHandBackKeepsWhatWasSpent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	ctx, shutDown := context.WithCancelCause(t.Context())
	defer shutDown(nil)
	wrong := scripted.Do(scripted.Write("add.sh", "echo 0\n"))
	j, record := f.job(fields{"job_id": "j"}, wrong, after(func() { shutDown(runner.ErrShutdown) }, fix)), &memoryJournal{}
	_, err := f.runner().Run(ctx, runner.Request{Job: j.text, Journal: record})
	equal(t, "handed back", errors.Is(err, runner.ErrShutdown), true)
	equal(t, "calls on record, with the one that was abandoned", record.last.Result.Usage.Calls, 3)
}

func TestAWaitThatOutlastsTheJobIsAnOutage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()
	f.config.Backends["main"] = config.Backend{API: "openai-chat", BaseURL: busy.URL, Model: "busy"}
	r := f.run(f.job(fields{"timeout_seconds": 60}), proto.ReasonBackendUnavailable)
	equal(t, "retryable", r.CourseCorrection.Retryable, true)
}

func TestACancelOnRecordBeatsAPass(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	record := &memoryJournal{hook: func(e journal.Entry) error {
		if e.Verdict == journal.Passed {
			return journal.ErrCancelled
		}
		return nil
	}}
	f.deliver(t.Context(), runner.Request{Job: f.job(nil, fix).text, Journal: record}, proto.ReasonCancelled)
	equal(t, "file", f.Read("add.sh"), broken)
}

func TestAJobDoesNotEndWhileItsSourceIsOutOfReach(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Repo = f.Clone("--bare")
	rename := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			t.Error(err)
		}
	}
	j := f.job(fields{"cwd": nil, "repo": f.Dir}, fake)
	_, err := f.runner().Run(t.Context(), runner.Request{Job: j.text, Events: at(proto.StageBlindTests, func() { rename(f.Dir, f.Dir+".away") })})
	if err == nil || !strings.Contains(err.Error(), "unverified") {
		t.Fatalf("got %v, want no outcome", err)
	}
	if _, err := f.runner().Recover(t.Context()); err == nil {
		t.Error("Recover settled a source that is not there")
	}

	rename(f.Dir+".away", f.Dir)
	results, err := f.runner().Recover(t.Context())
	if err != nil || len(results) != 1 {
		t.Fatalf("Recover gave %s, %v", asJSON(results), err)
	}
	equal(t, "reason", results[0].Reason, proto.ReasonBlindTestsFailed)
	equal(t, "task", results[0].TaskID, "1.2")
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"`)
	results, _ = f.runner().Recover(t.Context())
	equal(t, "jobs left to recover", len(results), 0)
}

func TestRecoverLeavesALiveJobAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	meddle := at(proto.StageBlindTests, func() {
		results, err := f.runner().Recover(t.Context())
		equal(t, "recovered", len(results) > 0 || err != nil, false)
	})
	f.deliver(t.Context(), runner.Request{Job: f.job(nil, fix).text, Events: meddle}, "")
	equal(t, "history", f.subjects("main"), "Fix add")
}
