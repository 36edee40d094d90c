package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/runlog"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// store leaves a job in a state directory as a run does that ended some time ago.
func store(t testing.TB, cfg *config.Config, r proto.Result, age time.Duration) {
	dir, ended := filepath.Join(cfg.StateDir, "results", r.JobID), time.Now().Add(-age)
	Must(runlog.Create(dir, runlog.Header{TaskID: r.TaskID, Title: r.Title, Started: ended}, nil)).Close()
	if err := os.WriteFile(filepath.Join(dir, "task.result.json"), Must(json.Marshal(r)), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(dir, ended, ended); err != nil {
		t.Fatal(err)
	}
}

func ended(id, source string, reason proto.Reason) proto.Result {
	r := proto.Result{
		JobID: id, TaskID: id, Title: "Title of " + id, Source: source, Branch: "main", Status: proto.StatusFail, Reason: reason,
		Usage: proto.Usage{Calls: 1, TotalTokens: 1000, CostUSD: 0.25},
	}
	if reason == "" {
		r.Status, r.SourceCommit = proto.StatusPass, strings.Repeat("a", 40)
	}
	return r
}

func TestTheOverviewPutsWhatNeedsAPersonFirst(t *testing.T) {
	r := RigWithoutServer(t)
	v := visit(t, r.Config)
	v.get("/").says("No job has run yet", "code-runner do")
	v.get("/plans").says("No plan has run yet")
	v.get("/fleet").says("No fleet is in view", "code-runner worker")

	again := func(first proto.Result, id string, status proto.Status) proto.Result {
		first.JobID, first.Status = id, status
		return first
	}
	stranded, mended, dropped := ended("stranded", "/src/api", proto.ReasonRevertFailed), ended("mended", "/src/api", proto.ReasonTimeout), ended("dropped", "/src/web", proto.ReasonGaveUp)
	stranded.Status = proto.StatusError
	for age, result := range []proto.Result{
		ended("new", "/src/web", ""),
		again(mended, "mended-2", proto.StatusPass), again(dropped, "dropped-2", proto.StatusCancelled), again(stranded, "stranded-2", proto.StatusPass),
		mended, dropped, stranded,
	} {
		store(t, r.Config, result, time.Duration(age)*time.Minute)
	}
	store(t, r.Config, ended("old", "/src/api", ""), 50*time.Hour)

	v.get("/").says("Needs you 2", "Landed 2 1 in the last 24 h", "Cost $2.00 $1.75 in the last 24 h")
	for query, want := range map[string]string{
		"":                          "stranded dropped new old mended-2 stranded-2 mended dropped-2",
		"status=needs-you":          "stranded dropped",
		"status=fail":               "dropped mended",
		"repo=/src/web":             "dropped new dropped-2",
		"q=TITLE+old":               "old",
		"q=gave+up&status=fail":     "dropped",
		"status=landed&since=24h":   "new",
		"status=landed&page=999999": "new old",
		"q=absent":                  "",
	} {
		if got := strings.Join(v.get("/?"+query).all(`<li class="row" id="job-([^"]*)"`), " "); got != want {
			t.Errorf("/?%s lists %q, want %q", query, got, want)
		}
	}
	v.get("/?repo=/src/web").says("Cost $0.75")
	v.get("/?q=absent").says("No job matches", "Clear the filters")
	v.get("/jobs/mended").says("Tried again", "Passed")

	store(t, r.Config, ended("new", "/src/web", proto.ReasonTimeout), 0)
	Check(t, os.RemoveAll(filepath.Join(r.Config.StateDir, "results", "old")))
	v.get("/").says("Needs you 3", "Landed 0")

	elsewhere := again(dropped, "dropped-3", proto.StatusPass)
	elsewhere.Branch = "release"
	store(t, r.Config, elsewhere, 0)
	v.get("/").says("Needs you 3")
}

func TestEveryJobOfALongListCanBeReached(t *testing.T) {
	r := RigWithoutServer(t)
	for n := range 230 {
		store(t, r.Config, ended(fmt.Sprint("j", n), "/src/api", ""), time.Duration(n)*time.Minute)
	}
	v := visit(t, r.Config)
	var listed []string
	for next := v.get("/").says("Show all 230").all(`class="more" href="([^"]*)"`); len(next) > 0; {
		p := v.get(next[0])
		listed = append(listed, p.all(`id="job-([^"]*)"`)...)
		next = p.all(`rel="next" href="([^"]*)"`)
	}
	if len(listed) != 230 || listed[0] != "j0" || listed[229] != "j229" {
		t.Errorf("the pages list %v", listed)
	}
}

func TestAJobsPageTellsAllOfIt(t *testing.T) {
	r := RigWithoutServer(t, func(cfg *config.Config) {
		cfg.Forges = []config.Forge{{Kind: config.ForgeGitea, URL: "https://git.example.com", TokenEnv: "UNSET_TOKEN"}}
	})
	r.Repo.Commit(map[string]string{"a": "one\ntwo\n", "test.sh": "echo 1..1; grep -q three a && echo 'ok - counts' || { echo 'not ok - counts'; false; }"})
	r.Repo.Git("remote", "add", "origin", "https://git.example.com/team/app.git")
	r.Model.Script("", scripted.Do(scripted.Write("a", "wrong\n")), scripted.Round{Text: "It counts to three.", Calls: []scripted.Call{scripted.Write("a", "one\nthree\n")}})
	result := runHere(r, "a", Object{
		"max_rounds": 2, "apply_to_source": true, "blind_tests": "grep -q one a", "unheard_of": 1,
		"definition_of_done": "bash test.sh",
	})
	v := visit(t, r.Config)
	p := v.get("/jobs/a").says(
		"Landed", "It passed, and landed on main", "after 2 rounds", "1 of 1 blind test passed", result.SourceCommit[:10], "unheard_of",
		"Task Write <a> Done when bash test.sh May write a", "Red to green counts", "Change", "1 1 one 2 two 2 three", "It counts to three.", "Rounds", "Round 1 fail", "not ok - counts", "Round 2 pass",
		"Transcript", "write_file", "Timeline", "baseline", "landing", "Artifacts", "task.patch",
	).lacks("git.example.com")
	if got := p.all(`<tr class="(add|del)">`); strings.Join(got, " ") != "del add" {
		t.Errorf("the diff's coloured lines are %v", got)
	}
	v.get("/jobs/a/artifacts/task.patch").says("+three")

	r.Repo.Git("update-ref", "refs/remotes/origin/main", "main") // as a push does
	if got, want := v.get("/jobs/a").all(`href="(https:[^"]*)"`), "https://git.example.com/team/app/commit/"+result.SourceCommit; len(got) != 1 || got[0] != want {
		t.Errorf("the page links to %v, want %s", got, want)
	}
	for address, links := range map[string]int{"https://git.example.com/team/app/pulls/7": 1, "javascript:alert(1)": 0} {
		proposed := ended("proposed", "/gone", "")
		proposed.PullRequest = &proto.PullRequest{URL: address, Number: 7}
		store(t, r.Config, proposed, 0)
		if got := v.get("/jobs/proposed").says("has a pull request").all(`href="([^"]*)"[^>]*>Pull request #7`); len(got) != links {
			t.Errorf("a pull request at %s gives the links %v", address, got)
		}
	}

	unchanged := v.send(http.MethodGet, "/plans", nil, "If-None-Match", v.get("/plans").header.Get("ETag"))
	unchanged.is(http.StatusNotModified)
	v.send(http.MethodGet, "/jobs/b", nil).is(http.StatusNotFound).says("There is no job b")
}

func TestAJobHereCanBeCancelledAndRetried(t *testing.T) {
	r := RigWithoutServer(t)
	gate := NewGate()
	r.Script("slow", gate.Wait)
	owner := Must(service.OpenLocal(r.Config, nil))
	defer owner.Close()
	Must(owner.Submit(t.Context(), service.Job{Text: r.JobText("slow", nil)}))
	Receive(t, "the model's request", gate.Reached)
	v := visit(t, r.Config)
	v.get("/?repo="+url.QueryEscape(r.Repo.Dir)).says("Running 1", "Round 1")
	v.post("/jobs/slow/retry", url.Values{"text": {"My words"}}).is(http.StatusConflict).says("is running", "You wrote: My words")
	v.post("/jobs/slow/cancel", nil).is(http.StatusOK)
	v.await("/jobs/slow", "It was cancelled")

	model := r.Model.Script("<narrow>", scripted.Do(scripted.Write("narrow", "x"), scripted.Write("[wide]", "x")))
	runHere(r, "narrow", Object{"definition_of_done": "test -s narrow -a -s '[wide]'"})
	v.get("/jobs/narrow").says("Allowlist too narrow", "Course correction", "Let it write [wide]")
	v.post("/jobs/narrow/retry", url.Values{"allow": {"**"}}).is(http.StatusConflict).says("not one of the paths")
	v.post("/jobs/narrow/retry", url.Values{"text": {strings.Repeat("x", 200<<10)}}).is(http.StatusRequestEntityTooLarge)
	retry := v.post("/jobs/narrow/retry", url.Values{"text": {"Write both,\r\nplease"}, "allow": {"[wide]"}}).is(http.StatusOK)
	v.await(retry.path, "It passed").says("Retry of narrow")
	if !strings.Contains(model.Seen(), "Write both,\nplease") {
		t.Errorf("the model was not told the feedback:\n%s", model.Seen())
	}
	v.get("/").says("Nothing needs you")

	bare := *r.Config
	bare.Backends = nil
	visit(t, &bare).post("/jobs/narrow/retry", url.Values{"text": {"Again"}}).is(http.StatusConflict).says("has no model", "--model")
}

func TestWhatTheFirstReleaseStoredIsShown(t *testing.T) {
	r := RigWithoutServer(t)
	Check(t, os.CopyFS(r.Config.StateDir, os.DirFS("../../testdata/v1/state")))
	jobs := Must(os.ReadDir(filepath.Join(r.Config.StateDir, "results")))
	v := visit(t, r.Config)
	v.crawl()
	for _, job := range jobs {
		if results, _ := filepath.Glob(filepath.Join(r.Config.StateDir, "results", job.Name(), "*.result.json")); len(results) > 0 {
			v.get("/?q=" + job.Name()).lacks("No job matches")
			v.get("/jobs/"+job.Name()).says("Status", "Timeline")
		}
	}
	v.get("/").lacks("No job has run yet")
}

func TestADismissedFailureComesBackIfItFailsAgain(t *testing.T) {
	r := RigWithoutServer(t)
	store(t, r.Config, ended("a", "/src/api", proto.ReasonTimeout), time.Hour)
	runPlan(r, writePlan(r, Object{"tasks": []Object{{"id": "1", "command": "false"}}}))
	v := visit(t, r.Config)
	actions := v.get("/").says("Needs you 2").all(`action="([^"]*/dismiss)"`)
	v.post(actions[0], nil).says("Needs you 1")
	v.post(actions[1], nil).says("Nothing needs you", "dealt with since", "Title of a")
	visit(t, r.Config).get("/").says("Nothing needs you")

	v.get(v.onlyPlan()).says("This has been dismissed")
	v.post(actions[0], url.Values{"undo": {"yes"}}).lacks("has been dismissed")
	store(t, r.Config, ended("a", "/src/api", proto.ReasonTimeout), 0)
	v.get("/").says("Needs you 2")
}

func TestAWorkersJobThatWasDismissedAsStoppedComesBackWhenItFails(t *testing.T) {
	r := RigWithoutServer(t)
	dir := filepath.Join(r.Config.StateDir, "results", "a")
	Must(runlog.Create(dir, runlog.Header{Title: "Title of a", Fleet: true}, nil)).Close()
	visit(t, r.Config).post("/jobs/a/dismiss", nil).says("Needs you 0")
	Check(t, os.WriteFile(filepath.Join(dir, "a.result.json"), Must(json.Marshal(ended("a", "/src/api", proto.ReasonRevertFailed))), 0o600))
	visit(t, r.Config).get("/").says("Needs you 1")
}

func TestAKilledJobsUnverifiedCommitComesFirst(t *testing.T) {
	r := RigWithoutServer(t)
	runPlan(r, writePlan(r, Object{"tasks": []Object{{"id": "1", "command": "false"}}}))
	for id, verdict := range map[string]journal.Verdict{"unverified": "", "verified": journal.Passed} {
		Must(runlog.Create(filepath.Join(r.Config.StateDir, "results", id), runlog.Header{Title: "Title of " + id}, nil)).Close()
		file := Must(journal.Open(t.Context(), filepath.Join(r.Config.StateDir, "journal"), id))
		Check(t, file.Save(t.Context(), journal.Entry{Version: journal.Version, Candidate: strings.Repeat("c", 40), Branch: "trunk", Verdict: verdict, Result: &proto.Result{}}))
		file.Close()
	}
	v := visit(t, r.Config)
	v.get("/").says("Needs you 3", "Title of unverified", "commit cccccccccc may be on trunk, unverified", "plan.json", "Title of verified", "no result can be read")
	v.get("/jobs/unverified").says("commit cccccccccc may be on trunk, unverified", "code-runner status")
	v.get("/jobs/verified").lacks("may be on trunk")
}

func TestARetryThatIsSentTwiceRunsOnce(t *testing.T) {
	r := RigWithoutServer(t)
	r.Model.Script("", scripted.Do(scripted.Write("a", "")))
	runHere(r, "a", nil)
	r.Model.Script("Once more", scripted.Round{Before: func(ctx context.Context) { <-ctx.Done() }})
	v := visit(t, r.Config)
	retry := func(feedback string) string {
		return v.post("/jobs/a/retry", url.Values{"text": {feedback}}).is(http.StatusOK).path
	}
	first := retry("Once more")
	if second, other := retry("Once more"), retry("Once more, and better"); second != first || other == first {
		t.Errorf("the same words led to %s and %s, and others to %s", first, second, other)
	}
	v.post(first+"/cancel", nil)
	v.await(first, "It was cancelled")
	if retry("Once more") == first {
		t.Error("a retry that has ended cannot be repeated")
	}
}
