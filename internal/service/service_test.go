package service_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/fleet/worker"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/runlog"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	goleak.VerifyTestMain(m)
}

type object = map[string]any

// fixture is a real repository, sandbox and state directory, with a scripted model.
type fixture struct {
	t     *testing.T
	cfg   *config.Config
	repo  *testenv.Repo
	model *scripted.Server
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, cfg: config.Default(), model: must(scripted.Start())}
	t.Cleanup(f.model.Close)
	f.repo = testenv.NewRepo(t, map[string]string{"README": "start\n", "job.yaml": "a blind test\n"})
	f.cfg.StateDir = t.TempDir()
	t.Cleanup(func() { check(t, sandbox.RemoveAll(f.cfg.StateDir)) })
	f.cfg.Repos = []string{f.repo.Dir}
	check(t, f.cfg.UseModel("local/scripted", f.model.URL()))
	if runtime.GOOS != "linux" {
		f.cfg.Sandbox.Mode = config.ModeNone
	}
	return f
}

func (f *fixture) local() *service.Local {
	local := must(service.OpenLocal(f.cfg, nil))
	f.t.Cleanup(local.Close)
	return local
}

func (f *fixture) fleet() *service.Fleet {
	server := must(embedded.Start(f.cfg.StateDir, "127.0.0.1:0", nil))
	f.t.Cleanup(server.Close)
	f.startWorker(f.cfg)
	s := must(service.Connect(f.t.Context(), f.cfg, "", nil))
	f.t.Cleanup(s.Close)
	// A short test would else stop the server while the worker makes its streams, and NATS then leaks a goroutine.
	fleettest.Eventually(f.t, "the worker to be up", func() bool { return must(s.Serves(f.t.Context(), service.DefaultQueue)) })
	return s
}

func (f *fixture) startWorker(cfg *config.Config) {
	w := must(worker.Connect(f.t.Context(), worker.Options{Config: cfg, Slots: 2}))
	f.t.Cleanup(w.Close)
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.Run(f.t.Context()); err != nil && f.t.Context().Err() == nil {
			f.t.Error(err)
		}
	})
	f.t.Cleanup(running.Wait)
}

// onBothSides runs one test against each side.
func onBothSides(t *testing.T, test func(*testing.T, *fixture, service.Service)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		f := newFixture(t)
		test(t, f, f.local())
	})
	t.Run("fleet", func(t *testing.T) {
		f := newFixture(t)
		test(t, f, f.fleet())
	})
}

// job is a patch-only job that must write the file "out". An empty id is left out.
func (f *fixture) job(id string, fields object) service.Job {
	job := object{
		"task_id": "task", "prompt": "Write out", "cwd": f.repo.Dir, "max_rounds": 1,
		"allowlist": []string{"out"}, "definition_of_done": object{"command": "test -s out"},
	}
	if id != "" {
		job["job_id"] = id
	}
	maps.Copy(job, fields)
	return service.Job{Text: must(json.Marshal(job))}
}

// script makes the model write the file, once before has returned.
func (f *fixture) script(before func(context.Context)) *scripted.Script {
	return f.model.Script("", scripted.Round{Calls: []scripted.Call{scripted.Write("out", "text\n")}, Before: before})
}

// hold makes the model wait for release. asked closes at its first request.
func (f *fixture) hold() (asked <-chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	f.script(func(ctx context.Context) {
		reach()
		select {
		case <-released:
		case <-ctx.Done():
		}
	})
	return reached, func() { close(released) }
}

func TestACancelShowsUntilItsJobHasEnded(t *testing.T) {
	f := newFixture(t)
	folder := filepath.Join(f.cfg.StateDir, "results", "a")
	defer must(runlog.Create(folder, runlog.Header{}, nil)).Close() // as a process that is slow to stop holds it
	equal(t, "before", must(f.local().Cancel(t.Context(), "a")).IsCancelling, false)
	equal(t, "after", must(f.local().Get(t.Context(), "a")).IsCancelling, true)
}

func TestAnEndedJobCanBeReadBack(t *testing.T) {
	onBothSides(t, func(t *testing.T, f *fixture, s service.Service) {
		ctx := t.Context()
		f.script(nil)
		id := must(s.Submit(ctx, f.job("", nil)))
		var live, replayed []proto.Event
		expect(t, must(s.Wait(ctx, id, func(e proto.Event) { live = append(live, e) })), proto.StatusPass)
		expect(t, must(s.Wait(ctx, id, func(e proto.Event) { replayed = append(replayed, e) })), proto.StatusPass)
		equal(t, "first stage", live[0].Stage, proto.StagePreflight)
		equal(t, "last stage", live[len(live)-1].Stage, proto.StageDone)
		equal(t, "events of a late wait", len(replayed), len(live))
		equal(t, "stored events", len(must(s.Events(ctx, id))), len(live))

		job := must(s.Get(ctx, id))
		equal(t, "state", job.State, service.StateEnded)
		equal(t, "result's id", job.Result.JobID, id)
		equal(t, "state at a late cancel", must(s.Cancel(ctx, id)).State, service.StateEnded)
		expect(t, must(s.Result(ctx, id)), proto.StatusPass)
		equal(t, "the patch has the change", strings.Contains(string(must(s.Artifact(ctx, id, "task.patch"))), "+text"), true)
		_, err := s.Artifact(ctx, id, "../task.patch")
		wantError(t, err, "it has task.events.jsonl, task.patch,")
	})
}

func TestListIsNewestFirst(t *testing.T) {
	onBothSides(t, func(t *testing.T, f *fixture, s service.Service) {
		ctx := t.Context()
		expect(t, must(s.Run(ctx, service.Job{Text: []byte("job_id: first")}, nil)), proto.StatusPreflightFail)
		asked, _ := f.hold()
		must(s.Submit(ctx, f.job("second", nil)))
		<-asked
		var listed []string
		for _, job := range must(s.List(ctx)).Jobs {
			listed = append(listed, job.JobID+" "+job.State)
			equal(t, "a listed job's result", job.Result, nil)
		}
		equal(t, "jobs", strings.Join(listed, ", "), "second running, first ended")
	})
}

func TestAnUnknownJob(t *testing.T) {
	onBothSides(t, func(t *testing.T, _ *fixture, s service.Service) {
		ctx := t.Context()
		_, err := s.Get(ctx, "nobody")
		equal(t, "get is unknown", errors.Is(err, service.ErrUnknownJob), true)
		_, err = service.CancelAndWait(ctx, s, "nobody")
		equal(t, "cancel is unknown", errors.Is(err, service.ErrUnknownJob), true)
		equal(t, "result", must(s.Result(ctx, "nobody")), nil)
		equal(t, "events", len(must(s.Events(ctx, "nobody"))), 0)
		_, err = s.Artifact(ctx, "nobody", "task.patch")
		wantError(t, err, "has no result")
	})
}

func TestAMalformedJobIsAResult(t *testing.T) {
	onBothSides(t, func(t *testing.T, _ *fixture, s service.Service) {
		expect(t, must(s.Run(t.Context(), service.Job{Text: []byte("{[")}, nil)), proto.StatusPreflightFail)
	})
}

func TestRunRejoinsAJobThatIsRunningOrHasEnded(t *testing.T) {
	onBothSides(t, func(t *testing.T, f *fixture, s service.Service) {
		ctx := t.Context()
		asked, release := f.hold()
		equal(t, "id", must(s.Submit(ctx, f.job("chosen", nil))), "chosen")
		<-asked
		equal(t, "result while running", must(s.Result(ctx, "chosen")), nil)

		// Were it started, this job would not pass.
		again := f.job("chosen", object{"definition_of_done": object{"command": "false"}})
		releaseOnce := sync.OnceFunc(release)
		expect(t, must(s.Run(ctx, again, func(proto.Event) { releaseOnce() })), proto.StatusPass)
		expect(t, must(s.Run(ctx, again, nil)), proto.StatusPass)
		must(s.Submit(ctx, again))
		expect(t, must(s.Wait(ctx, "chosen", nil)), proto.StatusPass)
	})
}

func TestAJobOutlivesItsSubmitterAndWaiterUntilCancelled(t *testing.T) {
	onBothSides(t, func(t *testing.T, f *fixture, s service.Service) {
		asked, _ := f.hold()
		ctx, cancel := context.WithCancel(t.Context())
		id := must(s.Submit(ctx, f.job("", nil)))
		cancel()
		_, err := s.Wait(ctx, id, nil)
		equal(t, "the wait was cut short", errors.Is(err, context.Canceled), true)
		<-asked
		equal(t, "state", must(s.Get(t.Context(), id)).State, service.StateRunning)
		expect(t, must(service.CancelAndWait(ctx, s, id)), proto.StatusCancelled)
	})
}

func TestTheEndOfRunsContextCancelsTheJob(t *testing.T) {
	onBothSides(t, func(t *testing.T, f *fixture, s service.Service) {
		ctx, cancel := context.WithCancel(t.Context())
		f.script(func(request context.Context) {
			cancel()
			<-request.Done()
		})
		expect(t, must(s.Run(ctx, f.job("", nil), nil)), proto.StatusCancelled)
	})
}

func TestAJobsOwnFileIsHidden(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only the sandbox hides files")
	}
	onBothSides(t, func(t *testing.T, f *fixture, s service.Service) {
		f.script(nil)
		job := f.job("", object{"definition_of_done": object{"command": "test -s out && test ! -e job.yaml"}})
		job.Files = []string{filepath.Join(f.repo.Dir, "job.yaml")}
		expect(t, must(s.Run(t.Context(), job, nil)), proto.StatusPass)
	})
}

func TestLocalKnowsWhatAnEarlierProcessRan(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	script := f.script(nil)
	job := f.job("earlier", nil)
	expect(t, f.local().Check(ctx, job, nil), proto.StatusPass)
	equal(t, "a check's model calls", script.Requests(), 0)

	expect(t, must(f.local().Run(ctx, job, nil)), proto.StatusPass)
	calls := script.Requests()
	expect(t, must(f.local().Run(ctx, job, nil)), proto.StatusPass)
	equal(t, "calls after Run", script.Requests(), calls)
	expect(t, must(f.local().Rerun(ctx, job, nil)), proto.StatusPass)
	equal(t, "calls after Rerun", script.Requests(), 2*calls)
}

func TestLocalGivesNoArtifactOfAnotherJob(t *testing.T) {
	f := newFixture(t)
	ctx, local := t.Context(), f.local()
	f.script(nil)
	shared := object{"output_dir": t.TempDir()}
	must(local.Run(ctx, f.job("one", shared), nil))
	must(local.Run(ctx, f.job("two", shared), nil))
	_, err := local.Artifact(ctx, "one", "task.transcript.jsonl")
	wantError(t, err, "job two has since written over")

	// A third job has written its patch there, and no result yet.
	two := must(local.Result(ctx, "two"))
	check(t, os.Remove(two.Artifacts["task.result.json"]))
	check(t, os.WriteFile(two.PatchArtifact, []byte("+other"), 0o600))
	_, err = local.Artifact(ctx, "two", "task.transcript.jsonl")
	wantError(t, err, "another job is writing over them")
	for _, id := range []string{"one", "two"} {
		equal(t, "the job's own patch", strings.Contains(string(must(local.Artifact(ctx, id, "task.patch"))), "+text"), true)
	}
	equal(t, "events of another job", slices.ContainsFunc(must(local.Events(ctx, "one")), func(e proto.Event) bool { return e.JobID != "one" }), false)
}

func TestClosingLocalEndsItsJobs(t *testing.T) {
	f := newFixture(t)
	local := f.local()
	asked, _ := f.hold()
	id := must(local.Submit(t.Context(), f.job("", nil)))
	<-asked
	local.Close()
	expect(t, must(local.Result(t.Context(), id)), proto.StatusCancelled)
}

func expect(t *testing.T, result *proto.Result, status proto.Status) {
	t.Helper()
	if result.Status != status {
		t.Fatalf("the job ended as %s %s (%s), want %s", result.Status, result.Reason, result.Error, status)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
