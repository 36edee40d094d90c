package runner_test

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// struck runs a job, and calls strike when it first reaches a point. The result is nil if that kills it.
func (f forged) struck(ctx context.Context, leases lease.Leases, request runner.Request, point fault.Point, strike func() error) (result *proto.Result) {
	f.t.Helper()
	reached := false
	ctx = fault.With(ctx, func(now fault.Point) error {
		if now != point || reached {
			return nil
		}
		reached = true
		return strike()
	})
	r, err := runner.New(runner.Options{Config: f.config, Leases: leases})
	if err != nil {
		f.t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result, _ = r.Run(ctx, request)
	}()
	<-ended
	equal(f.t, "the point was reached", reached, true)
	return result
}

func kill() error {
	runtime.Goexit()
	return nil
}

func (f forged) recovered() *proto.Result {
	f.t.Helper()
	results, err := f.runner().Recover(f.t.Context())
	if err != nil || len(results) != 1 {
		f.t.Fatalf("recovery gave %d results: %v", len(results), err)
	}
	return results[0]
}

func TestEachFaultPointOfAPullRequest(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	for name, test := range map[string]struct {
		run func(f forged, request runner.Request, point fault.Point) *proto.Result

		// beforePush is how the job ends if it is struck before its push. After that it always passes.
		beforePush proto.Reason
	}{
		"an error": {beforePush: proto.ReasonInternal, run: func(f forged, request runner.Request, point fault.Point) *proto.Result {
			return f.struck(f.t.Context(), nil, request, point, func() error { return errors.New("injected") })
		}},
		"a kill, and another worker": {run: func(f forged, request runner.Request, point fault.Point) *proto.Result {
			record := &memoryJournal{}
			request.Journal = record
			f.struck(f.t.Context(), nil, request, point, kill)
			request.Resume = record.last
			return f.anotherHost().deliver(f.t.Context(), request, "")
		}},
		"a lapsed lease": {run: func(f forged, request runner.Request, point fault.Point) *proto.Result {
			leases := &fragileLeases{}
			return f.struck(f.t.Context(), leases, request, point, func() error { leases.lapse(lease.ErrLost); return nil })
		}},
		"a cancel": {beforePush: proto.ReasonCancelled, run: func(f forged, request runner.Request, point fault.Point) *proto.Result {
			ctx, cancel := context.WithCancel(f.t.Context())
			defer cancel()
			return f.struck(ctx, nil, request, point, func() error { cancel(); return ctx.Err() })
		}},
	} {
		for _, point := range fault.PullRequestPoints {
			t.Run(string(point)+"/"+name, func(t *testing.T) {
				t.Parallel()
				f := newForged(t, config.ForgeGitHub, nil)
				f.forge.Change(func(s *forgetest.State) { s.Twins = true })
				r := test.run(f, runner.Request{Job: f.proposal(fields{"job_id": "j"}, fix).text}, point)
				if test.beforePush != "" && (point == fault.PullRequestLeased || point == fault.PullRequestRecorded) {
					equal(t, "the ending", [3]any{r.Reason, r.PatchArtifact != "", f.forgeRefs()}, [3]any{test.beforePush, true, "main"})
					return
				}
				f.wantProposed(r)
			})
		}
	}
}

// wantProposed fails the test unless a job has passed with one commit, one pull request and a status.
func (f forged) wantProposed(r *proto.Result) {
	f.t.Helper()
	if r.Status != proto.StatusPass || r.PullRequest == nil {
		f.t.Fatalf("ended as %s (%s): %s", r.Status, r.Reason, r.Error)
	}
	pull := f.onlyPull()
	equal(f.t, "the commits", f.forge.Bare.Git("rev-list", "main.."+pull.Head), r.SourceCommit)
	equal(f.t, "the job's sections", strings.Count(pull.Body, "job-"+r.JobID), 1)
	equal(f.t, "the status", f.forge.State().Statuses[0].Commit, r.SourceCommit)
	equal(f.t, "the result", [3]any{r.BlindTests.Passed, r.PatchArtifact != "", r.Branch}, [3]any{1, true, head})
}

func TestRecoveryOfAPullRequest(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	killedAt := func(t *testing.T, point fault.Point) (forged, runner.Request) {
		t.Parallel()
		f := newForged(t, config.ForgeGitHub, nil)
		request := runner.Request{Job: f.proposal(fields{"job_id": "j"}, fix).text}
		f.struck(t.Context(), nil, request, point, kill)
		return f, request
	}
	t.Run("before the push", func(t *testing.T) {
		f, _ := killedAt(t, fault.PullRequestRecorded)
		r := f.recovered()
		equal(t, "the ending", [3]any{r.Reason, r.PatchArtifact != "", f.forgeRefs()}, [3]any{proto.ReasonWorkerLost, true, "main"})
		contains(t, "the error", r.Error, "code-runner retry j")
	})
	t.Run("before the push, by the same job", func(t *testing.T) {
		f, request := killedAt(t, fault.PullRequestRecorded)
		f.model.Close()
		f.wantProposed(f.deliver(t.Context(), request, ""))
	})
	for _, point := range []fault.Point{fault.HeadPushed, fault.PullRequestOpened} {
		t.Run(string(point), func(t *testing.T) {
			f, _ := killedAt(t, point)
			f.wantProposed(f.recovered())
			contains(t, "the body", f.onlyPull().Body, "Make the check pass", "red before the change")
		})
	}
	t.Run("with no forge in the config", func(t *testing.T) {
		f, _ := killedAt(t, fault.PullRequestSought)
		f.config.Forges = nil
		r := f.recovered()
		equal(t, "the ending", [2]any{r.Reason, r.SourceCommit}, [2]any{proto.ReasonForgeUnavailable, f.forge.Bare.Git("rev-parse", head)})
		contains(t, "the error", r.Error, "code-runner retry j")
	})
	t.Run("while the forge is down", func(t *testing.T) {
		f, request := killedAt(t, fault.HeadPushed)
		f.failing(func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") })
		r := f.deliver(t.Context(), request, proto.ReasonForgeUnavailable)
		equal(t, "the commit", r.SourceCommit, f.forge.Bare.Git("rev-parse", head))
		contains(t, "the error", r.Error, "code-runner retry j", "/compare/main..."+head)
	})
	t.Run("once a person has closed it", func(t *testing.T) {
		f, request := killedAt(t, fault.PullRequestOpened)
		f.forge.Change(func(s *forgetest.State) { s.Pulls[0].Closed = true })
		equal(t, "the pull request", f.deliver(t.Context(), request, proto.ReasonConflict).PullRequest.Number, f.onlyPull().Number)
	})
	t.Run("once a person has reset the branch", func(t *testing.T) {
		f, _ := killedAt(t, fault.PullRequestSought)
		f.forge.Bare.Git("update-ref", "refs/heads/"+head, "main")
		equal(t, "the ending", [2]any{f.recovered().Reason, len(f.forge.State().Pulls)}, [2]any{proto.ReasonConflict, 0})
	})
}

func TestAPersonPushesJustBeforeAPullRequestsCommit(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]proto.Reason{"notes\nmore\n": "", "spoilt\n": proto.ReasonBlindTestsFailed} {
		f := newForged(t, config.ForgeGitHub, nil)
		f.forge.Bare.Git("branch", head)
		var theirs string
		j := f.proposal(fields{"blind_tests": blindCheck + " && grep -q notes notes.txt"}, fix)
		r := f.struck(t.Context(), nil, runner.Request{Job: j.text}, fault.PullRequestRecorded, func() error {
			theirs = f.personPushes(head, files{"notes.txt": line})
			return nil
		})
		equal(t, "the reason", r.Reason, want)
		equal(t, "the commits", strings.Join(strings.Fields(f.forge.Bare.Git("rev-list", "main.."+head)), ""), r.SourceCommit+theirs)
		equal(t, "there is a pull request", len(f.forge.State().Pulls) == 1, want == "")
	}
}

func TestAWorkerThatHasLostItsJobOpensNoPullRequest(t *testing.T) {
	t.Parallel()
	f := newForged(t, config.ForgeGitHub, nil)
	record := &lapsingJournal{}
	r := f.struck(t.Context(), nil, runner.Request{Job: f.proposal(nil, fix).text, Journal: record}, fault.HeadPushed, func() error {
		record.lost = true
		return nil
	})
	equal(t, "the ending", [2]any{r == nil, len(f.forge.State().Pulls)}, [2]any{true, 0})
	equal(t, "the candidate, which an older release would keep and pass", record.last.Candidate, "")
}

// lapsingJournal is the journal of a job that a test can give to another worker.
type lapsingJournal struct {
	memoryJournal
	lost bool
}

func (j *lapsingJournal) Save(ctx context.Context, e journal.Entry) error {
	if j.lost {
		return journal.ErrOwnershipLost
	}
	return j.memoryJournal.Save(ctx, e)
}
