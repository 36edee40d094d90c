package mcpserver

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/fleet/worker"
	"github.com/coderunner/code-runner/internal/service"
)

const patch = "--- /dev/null\n+++ b/out\n@@ -0,0 +1 @@\n+right\n"

func patchOnHost(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "outside.patch")
	check(t, os.WriteFile(file, []byte(patch), 0o600))
	return file
}

func TestJobsAreBoundToTheRepositoryOfTheStart(t *testing.T) {
	f := newFixture(t)
	parent := t.TempDir()
	start, lookalike := filepath.Join(parent, "a[1]*"), filepath.Join(parent, "a1x")
	nested := filepath.Join(start, "nested")
	for _, clone := range []string{start, lookalike, nested} {
		f.repo.Git("clone", "-q", ".", clone)
	}
	check(t, os.Symlink(lookalike, filepath.Join(start, "link")))
	c := f.start(filepath.Join(start, "sub"))

	for _, outside := range []object{
		{"cwd": lookalike}, {"cwd": "../../a1x"}, {"cwd": "../link"}, {"cwd": nested}, {"cwd": parent},
		{"repo": lookalike}, {"repo": "file://" + lookalike}, {"repo": strings.TrimSuffix(f.model.URL(), "/") + "/other.git"},
	} {
		c.call("check", object{"job": job(outside)}).has("result.reason=repo_not_allowed")
	}
	file := patchOnHost(t)
	for field, value := range (object{"patch": file, "new_tests": file, "output_dir": t.TempDir(), "network": "all", "cwd": "~"}) {
		c.call("check", object{"job": job(object{field: value})}).has("result.reason=invalid_job", "result.course_correction.errors.0.field="+field)
	}
	c.run(job(object{"cwd": lookalike})).has("result.reason=repo_not_allowed", "result.course_correction.recommended_action=reroute_or_amend")
	c.run(job(object{"base_patches": file})).has("result.reason=invalid_job")

	c.call("check", object{"job": job(object{"cwd": "..", "read_context": "sub/README"})}).has("result.status=pass")
	c.run(job(object{"apply_to_source": true, "allow_no_blind_tests": true})).has("result.status=pass")
	if _, err := os.Stat(filepath.Join(start, "sub", "out")); err != nil {
		t.Errorf("a job with no cwd did not work on the folder of the start: %v", err)
	}
}

func TestALinkedWorktreeIsAStartLikeAnyOther(t *testing.T) {
	f := newFixture(t)
	start, sibling := filepath.Join(t.TempDir(), "start"), filepath.Join(t.TempDir(), "sibling")
	f.repo.Git("worktree", "add", "-q", start)
	f.repo.Git("worktree", "add", "-q", sibling)
	c := f.start(start)
	c.call("check", object{"job": job(nil)}).has("result.status=pass", "result.branch=start")
	c.call("check", object{"job": job(object{"cwd": sibling})}).has("result.reason=repo_not_allowed")
}

func TestTheConfigsReposReplaceThatOfTheStart(t *testing.T) {
	f := newFixture(t)
	if _, err := service.OpenBound(t.Context(), f.cfg, t.TempDir(), 1, nil); !errors.Is(err, service.ErrNoRepository) {
		t.Errorf("outside a repository, with no repos: %v", err)
	}
	other := newRepo(t)
	f.cfg.Repos = []string{other.Dir}
	c := f.start(f.repo.Dir)
	c.call("check", object{"job": job(nil)}).has("result.reason=repo_not_allowed")
	c.call("check", object{"job": job(object{"cwd": other.Dir})}).has("result.status=pass")
}

// A worker would hand this job back, and leave it with no result.
func TestAJobOnAnUnfitHostHasAResult(t *testing.T) {
	f := newFixture(t)
	c := f.start(f.repo.Dir)
	check(t, os.WriteFile(filepath.Join(f.cfg.StateDir, "sources"), nil, 0o600))
	c.run(job(nil)).has("result.status=error")
}

func TestOtherRepositoriesJobsAreOutOfSight(t *testing.T) {
	f := newFixture(t)
	asked := f.hold()
	theirs := f.start(newRepo(t).Dir)
	theirs.run(job(object{"job_id": "ended"})).has("result.status=pass")
	theirs.submit(job(object{"job_id": "running", "prompt": "Please hold"}))
	<-asked
	f.start(f.repo.Dir).run(job(object{"job_id": "earlier"}))

	c := f.start(f.repo.Dir)
	c.call("list_jobs", nil).has(`jobs.#.job_id=["earlier"]`)
	c.call("wait", object{"job_id": "earlier"}).has("result.status=pass")
	for _, id := range []string{"ended", "running", "never", "", "../results/ended"} {
		c.refused("wait", object{"job_id": id}, "no such job")
		c.refused("cancel", object{"job_id": id}, "no such job")
	}
	c.refused("submit", object{"job": job(object{"job_id": "ended"})}, "is taken")
	c.refused("submit", object{"job": job(object{"job_id": "running"})}, "is taken")
}

func TestAFleetsWorkersBindItsJobs(t *testing.T) {
	f := newFixture(t)
	server := must(embedded.Start(f.cfg.StateDir, "127.0.0.1:0", nil))
	t.Cleanup(server.Close)
	fleet := must(service.Connect(t.Context(), f.cfg, "", nil))
	t.Cleanup(fleet.Close)
	c := f.connect(Options{Fleet: fleet, Queue: "agents", Folder: f.repo.Dir})
	c.refused("wait", object{"job_id": "never"}, "no such job")
	c.refused("check", object{"job": job(nil)}, "--repo")

	early := c.call("submit", object{"job": job(object{"blind_tests": blindTest("right")})})
	if !strings.Contains(early.get("warning"), "No worker serves the queue agents") {
		t.Errorf("no warning: %s", early.text)
	}
	c.call("wait", object{"job_id": early.get("job_id"), "timeout_seconds": 1}).has("done=false", "state=queued", "warning="+early.get("warning"))
	c.call("list_jobs", nil).has(`jobs.#.state=["queued"]`, "jobs.0.cancel_requested=")
	must(fleet.Cancel(t.Context(), c.submit(job(nil))))
	c.call("list_jobs", nil).has("jobs.0.cancel_requested=true")

	f.cfg.Repos = []string{f.repo.Dir}
	w := must(worker.Connect(t.Context(), worker.Options{Config: f.cfg, Queues: []string{"agents"}}))
	t.Cleanup(w.Close)
	t.Cleanup(background.Start(t.Context(), func(ctx context.Context) { _ = w.Run(ctx) }))
	c.call("wait", object{"job_id": early.get("job_id")}).has("result.status=pass")
	c.run(job(object{"cwd": newRepo(t).Dir})).has("result.reason=repo_not_allowed")
	c.run(job(object{"patch": patchOnHost(t)})).has("result.reason=invalid_job") // the submit command would have read it here

	asked := f.hold()
	held := c.submit(job(object{"prompt": "Please hold"}))
	<-asked
	c.call("cancel", object{"job_id": held})
	c.call("wait", object{"job_id": held}).has("result.status=cancelled")
}

func TestALaterServerKnowsAJobThatWasCancelledBeforeItBegan(t *testing.T) {
	f := newFixture(t)
	asked := f.hold()
	first := f.start(filepath.Join(f.repo.Dir, "sub"))
	first.submit(job(object{"prompt": "Please hold"}))
	<-asked
	queued := first.submit(job(object{"cwd": filepath.Join(f.repo.Dir, "sub")}))
	first.call("cancel", object{"job_id": queued}).has("result.status=cancelled")
	f.start(f.repo.Dir).call("wait", object{"job_id": queued}).has("result.status=cancelled")
}

func TestAJobThatNamedItsRepositoryFromElsewhereIsNotShown(t *testing.T) {
	f := newFixture(t)
	bound := must(service.OpenBound(t.Context(), f.cfg, f.repo.Dir, 1, nil))
	t.Cleanup(bound.Close)
	// As a job with repo: . does, this leads to the repository only from this process's folder.
	relative := must(filepath.Rel(must(os.Getwd()), f.repo.Dir))
	if bound.Covers(t.Context(), relative) || !bound.Covers(t.Context(), filepath.Join(f.repo.Dir, "sub")) {
		t.Errorf("want %s/sub covered, and not %s", f.repo.Dir, relative)
	}
}

func TestNewTestsWithAMiscountedHunkAreRefused(t *testing.T) {
	f := newFixture(t)
	const patch = "--- /dev/null\n+++ b/test.sh\n@@ -0,0 +1 @@\n+test -s out || exit 1\n+grep -q other out\n"
	f.start(f.repo.Dir).run(job(object{"new_tests": patch, "definition_of_done": "sh test.sh"})).
		has("result.reason=invalid_job", "result.course_correction.errors.0.field=new_tests")
}
