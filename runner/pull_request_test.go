package runner_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

const (
	head = "code-runner/1.2"

	// namedCheck is the visible check, with a report that names its test.
	namedCheck = visibleCheck + ` || failure='<failure/>'
echo "<testsuite><testcase name='adds small numbers'>$failure</testcase></testsuite>" >report.xml; test -z "$failure"`
)

// forged is the sample repository, whose origin is on a stand-in for a forge.
type forged struct {
	*fixture
	forge *forgetest.StandIn
}

func newForged(t *testing.T, kind string, more files) forged {
	t.Helper()
	f := forged{newFixture(t, more), forgetest.NewStandIn(t, kind)}
	f.forge.Publish(t, f.Repo)
	f.config.Forges = []config.Forge{f.forge.Config()}
	return f
}

// proposal is the sample job, with a pull request.
func (f *fixture) proposal(changed fields, rounds ...scripted.Round) job {
	all := fields{"pull_request": true, "apply_to_source": nil}
	maps.Copy(all, changed)
	return f.job(all, rounds...)
}

// finishing is a job that changes nothing, as a retry with no feedback does.
func (f *fixture) finishing(changed fields) job {
	all := fields{"baseline": "any", "edits": "optional"}
	maps.Copy(all, changed)
	return f.proposal(all, scripted.Do())
}

// noting is a later job of the same task, which writes another file.
func (f *fixture) noting(changed fields, note string) job {
	all := fields{"allowlist": "notes.txt", "definition_of_done": "grep -q " + note + " notes.txt", "title": "Note " + note}
	maps.Copy(all, changed)
	return f.proposal(all, scripted.Do(scripted.Write("notes.txt", note+"\n")))
}

func (f forged) onlyPull() forgetest.Pull {
	f.t.Helper()
	pulls := f.forge.State().Pulls
	if len(pulls) != 1 {
		f.t.Fatalf("there are %d pull requests: %s", len(pulls), asJSON(pulls))
	}
	return pulls[0]
}

func (f forged) forgeRefs() string {
	return strings.Join(strings.Fields(f.forge.Bare.Git("for-each-ref", "--format=%(refname:short)")), " ")
}

// personPushes commits files to a branch at the forge, from another clone.
func (f forged) personPushes(branch string, changed files) string {
	clone := f.forge.Bare.Clone("--branch", branch)
	commit := clone.Commit(changed)
	clone.Git("push", "-q", "origin", branch)
	return commit
}

// failing has the forge answer 500 to some requests, or to none if it is given nil.
func (f forged) failing(matches func(*http.Request) bool) {
	f.forge.Change(func(s *forgetest.State) {
		s.Intercept = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			if matches != nil && matches(r) {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			serve(w, r)
		}
	})
}

func wantNoSecretIn(t *testing.T, secret string, dirs ...string) {
	t.Helper()
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), secret) {
				t.Errorf("%s holds the token", path)
			}
			return nil
		})
	}
}

func TestAPullRequestFromACheckout(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{config.ForgeGitHub, config.ForgeGitLab} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := newForged(t, kind, files{".gitignore": "node_modules\n", "check.sh": "test -e node_modules/dep && " + namedCheck})
			f.Write("node_modules/dep", "")
			f.Write("add.sh", "# at work\n")
			start := f.Git("rev-parse", "HEAD")
			r := f.run(f.proposal(fields{
				"pull_request":       fields{"title": "Add, for @bob", "draft": true},
				"definition_of_done": fields{"command": "sh check.sh", "junit_xml": "report.xml"},
				"regression_check":   "test -e " + f.Dir + "/notes.txt",
				"commit_message":     "Fixes #1 with " + f.forge.Token,
				"blind_tests":        fields{"command": "sh secret.sh", "files": files{"secret.sh": blindCheck}, "hint": "Try tens.", "origin": "model"},
			}, fix), "")

			pull := f.onlyPull()
			equal(t, "the pull request", [4]any{pull.Head, pull.Base, pull.Draft, r.PullRequest.Number}, [4]any{head, "main", true, 1})
			contains(t, "its title", pull.Title, "Add, for @\u200bbob")
			contains(t, "its body", pull.Body, "Make the check pass", "red to green", "adds small numbers", "1 of 1 blind test passed",
				"A model wrote 1 of them", "regression check found no test", "test -e ./notes.txt", "model call", r.JobID)
			lacks(t, "its body", pull.Body, "secret.sh", "10 7", "Try tens", f.forge.Token, f.Dir)
			equal(t, "the branch", f.forge.Bare.Git("rev-parse", head, head+"~"), r.SourceCommit+"\n"+start)
			equal(t, "its subject", f.forge.Bare.Git("log", "-1", "--format=%s", head), "Fixes #\u200b1 with [token]")
			equal(t, "the result's branch", r.Branch, head)
			equal(t, "the forge's refs", f.forgeRefs(), head+" main")
			equal(t, "the status", f.forge.State().Statuses[0], forgetest.Status{
				Commit: r.SourceCommit, Name: "code-runner", State: "success", Description: "Passed its definition of done and 1 blind test"})

			equal(t, "the checkout", f.Git("rev-parse", "HEAD", "--abbrev-ref", "HEAD")+f.Read("add.sh"), start+"\nmain# at work\n")
			equal(t, "its copy of the branch", f.Git("rev-parse", head), r.SourceCommit)
			f.Git("fsck", "--connectivity-only")
		})
	}
}

func TestLaterJobsAddToAPullRequestUntilItIsClosed(t *testing.T) {
	t.Parallel()
	f := newForged(t, config.ForgeGitHub, nil)
	f.worker, f.config.Repos = true, []string{f.forge.URL + "/**"}
	byURL := fields{"cwd": nil, "repo": f.forge.GitURL()}
	first := f.run(f.proposal(byURL, fix), "")
	theirs := f.personPushes(head, files{"theirs.txt": "x\n"})
	f.forge.Change(func(s *forgetest.State) { s.Pulls[0].Body = "A person's words.\r\n" + s.Pulls[0].Body })
	before := f.onlyPull().Body

	again := fields{"not_proved": true, "retry_from": fields{"of": first.JobID, "feedback": "Leave a note", "commit": first.SourceCommit}}
	maps.Copy(again, byURL)
	second := f.anotherHost().run(f.noting(again, "one"), "")
	equal(t, "the same pull request", *second.PullRequest, *first.PullRequest)
	equal(t, "its commits", f.forge.Bare.Git("rev-parse", head, head+"~"), second.SourceCommit+"\n"+theirs)
	contains(t, "its body", f.onlyPull().Body, before, "Leave a note", "not proved", second.JobID)
	contains(t, "the status", f.forge.State().Statuses[1].Description, "Not proved")

	f.forge.Change(func(s *forgetest.State) { s.Pulls[0].Closed = true })
	base := f.personPushes("main", files{"later.txt": "x\n"})
	third := f.run(f.proposal(byURL, fix), "")
	equal(t, "the new pull request", [2]any{third.PullRequest.Number, third.Branch}, [2]any{2, head + "--2"})
	equal(t, "the branches", f.forge.Bare.Git("rev-parse", head, head+"--2~"), second.SourceCommit+"\n"+base)
}

func TestNothingReachesTheForgeUnlessTheBlindTestsPass(t *testing.T) {
	t.Parallel()
	f := newForged(t, config.ForgeGitHub, nil)
	r := f.run(f.proposal(nil, fake), proto.ReasonBlindTestsFailed)
	equal(t, "the forge's refs", f.forgeRefs(), "main")
	equal(t, "pull requests", len(f.forge.State().Pulls), 0)
	equal(t, "the result", [2]any{r.SourceCommit, r.PatchArtifact != ""}, [2]any{"", true})

	r = f.run(f.proposal(fields{"blind_attempts": 2}, fake, fix), "")
	equal(t, "the commits", f.forge.Bare.Git("rev-list", "main.."+f.onlyPull().Head), r.SourceCommit)

	f.personPushes(head, files{"add.sh": overfit})
	f.run(f.finishing(nil), proto.ReasonBlindTestsFailed)
	equal(t, "statuses", len(f.forge.State().Statuses), 1)
}

func TestWhatWouldStopAPullRequestIsFoundBeforeAnyModelCall(t *testing.T) {
	t.Parallel()
	state := func(edit func(*forgetest.State)) func(forged) { return func(f forged) { f.forge.Change(edit) } }
	git := func(args ...string) func(forged) { return func(f forged) { f.Git(args...) } }
	for name, test := range map[string]struct {
		spoil func(forged)
		job   fields
		want  proto.Reason
		says  string
	}{
		"no forge":          {func(f forged) { f.config.Forges = nil }, nil, proto.ReasonForgeUnusable, "no configured forge"},
		"no token":          {func(f forged) { f.config.Forges[0].TokenEnv = "NOT_SET" }, nil, proto.ReasonForgeUnusable, "NOT_SET is empty"},
		"a bad token":       {func(f forged) { _ = os.Setenv(f.forge.TokenEnv, "expired") }, nil, proto.ReasonForgeUnusable, "does not accept the token"},
		"a reader's token":  {state(func(s *forgetest.State) { s.ReadOnly = true }), nil, proto.ReasonForgeUnusable, "not write"},
		"no login for git":  {state(func(s *forgetest.State) { s.GitPassword = "other" }), nil, proto.ReasonRepoUnusable, "right to read and push"},
		"no origin":         {git("remote", "remove", "origin"), nil, proto.ReasonRepoUnusable, "git remote add origin"},
		"an unpushed base":  {git("switch", "-qc", "mine"), nil, proto.ReasonRepoUnusable, "push that branch"},
		"a detached HEAD":   {git("switch", "-q", "--detach"), nil, proto.ReasonRepoUnusable, "detached HEAD"},
		"a clashing name":   {func(f forged) { f.forge.Bare.Git("branch", "code-runner") }, nil, proto.ReasonRepoUnusable, "beside the branch"},
		"base as head":      {func(forged) {}, fields{"target_branch": "main"}, proto.ReasonRepoUnusable, "into itself"},
		"the host's policy": {func(f forged) { f.config.Git.Branches = []string{"bots/*"} }, nil, proto.ReasonRepoNotAllowed, "git.branches"},
		"a fork":            {func(f forged) { f.Git("config", "remote.origin.pushurl", f.forge.URL+"/me/project") }, nil, proto.ReasonForgeUnusable, "fork"},
		"another base": {state(func(s *forgetest.State) { s.Pulls = []forgetest.Pull{{Number: 1, Head: head, Base: "release"}} }),
			nil, proto.ReasonRepoUnusable, "set branch to release"},
		"no right to push": {state(func(s *forgetest.State) {
			s.Intercept = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				if strings.Contains(r.URL.String(), "git-receive-pack") {
					w.WriteHeader(http.StatusForbidden)
					return
				}
				serve(w, r)
			}
		}), nil, proto.ReasonRepoUnusable, "403"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newForged(t, config.ForgeGitHub, nil)
			test.spoil(f)
			writer := fields{"model_role": "tests", "definition_of_done": nil, "blind_tests": nil, "allowlist": nil}
			maps.Copy(writer, test.job)
			r := f.run(f.proposal(test.job, fix), test.want)
			equal(t, "the ending", [2]any{r.Status, r.Usage.Calls}, [2]any{proto.StatusPreflightFail, 0})
			contains(t, "the correction", asJSON(r.CourseCorrection), test.says)
			contains(t, "check's correction for a test writer", asJSON(f.runner().Check(t.Context(), runner.Request{Job: f.proposal(writer).text}).CourseCorrection), test.says)
		})
	}
}

func TestAPullRequestStartsFromTheForgesBranch(t *testing.T) {
	t.Parallel()
	f := newForged(t, config.ForgeGitHub, nil)
	f.Commit(files{"private.txt": "not for the forge\n"})
	base := f.personPushes("main", files{"later.txt": "x\n"})
	r := f.run(f.proposal(nil, fix), "")
	equal(t, "the parent", f.forge.Bare.Git("rev-parse", head+"~"), base)
	contains(t, "the warnings", strings.Join(r.Warnings, "\n"), "main has 1 commit that the forge lacks")
	contains(t, "the body", f.onlyPull().Body, "main has 1 commit that the forge lacks")

	writer := f.proposal(fields{"model_role": "tests", "definition_of_done": nil, "blind_tests": nil, "allowlist": nil})
	checked := f.runner().Check(t.Context(), runner.Request{Job: writer.text})
	equal(t, "where a test writer starts", [2]string{checked.SourceHeadBefore, checked.Branch}, [2]string{r.SourceCommit, "main"})
	contains(t, "what it is told", checked.Error, r.PullRequest.URL)

	// The branch is checked out now, so it is the user's to move.
	f.Git("switch", "-q", head)
	later := f.run(f.noting(fields{"branch": "main"}, "one"), "")
	equal(t, "the checkout", f.Git("rev-parse", "HEAD")+f.Git("status", "--porcelain"), r.SourceCommit)
	contains(t, "the warnings", strings.Join(later.Warnings, "\n"), "it is checked out")
}

func TestWaysToReachTheForgeWithGit(t *testing.T) {
	t.Parallel()
	noHTTP := func(f forged) { f.forge.Change(func(s *forgetest.State) { s.GitPassword = "not-the-token" }) }
	cloned := func(options ...string) func(forged) *testenv.Repo {
		return func(f forged) *testenv.Repo {
			f.personPushes("main", files{"before.txt": "x\n"})
			clone := f.forge.Bare.Clone(options...)
			clone.Git("remote", "set-url", "origin", f.forge.GitURL())
			clone.Git("config", "url.file://"+f.forge.Bare.Dir+".insteadOf", f.forge.GitURL())
			f.personPushes("main", files{"notes.txt": "after\n"})
			return clone
		}
	}
	for name, arrange := range map[string]func(forged) *testenv.Repo{
		"scp-like, with insteadOf": func(f forged) *testenv.Repo {
			noHTTP(f)
			f.Git("remote", "set-url", "origin", "git@127.0.0.1:"+f.forge.Repository)
			f.Git("config", "url."+f.forge.Bare.Dir+".insteadOf", "git@127.0.0.1:"+f.forge.Repository)
			return f.Repo
		},
		"an alias": func(f forged) *testenv.Repo {
			f.Git("remote", "set-url", "origin", "work:"+f.forge.Repository+".git")
			f.Git("config", "url."+f.forge.URL+"/.insteadOf", "work:")
			return f.Repo
		},
		"pushurl": func(f forged) *testenv.Repo {
			noHTTP(f)
			f.Git("config", "remote.origin.pushurl", f.forge.Bare.Dir)
			return f.Repo
		},
		"the user's own login": func(f forged) *testenv.Repo {
			noHTTP(f)
			f.Git("config", "credential.helper", "!echo username=me; echo password=not-the-token #")
			return f.Repo
		},
		"a helper that stores logins": func(f forged) *testenv.Repo {
			f.Git("config", "credential.helper", "store --file "+filepath.Join(f.Dir, ".git", "logins"))
			return f.Repo
		},
		"a shallow clone": cloned("--depth=1"),
		"a partial clone": cloned("--filter=blob:none"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newForged(t, config.ForgeGitHub, nil)
			checkout := arrange(f)
			r := f.run(f.proposal(fields{"cwd": checkout.Dir}, fix), "")
			equal(t, "the commits", f.forge.Bare.Git("rev-list", "main.."+f.onlyPull().Head), r.SourceCommit)
			lacks(t, "the warnings", strings.Join(r.Warnings, "\n"), "local branch")
			checkout.Git("fsck", "--connectivity-only")
			wantNoSecretIn(t, f.forge.Token, checkout.Dir, f.config.StateDir)
		})
	}
}

func TestAPullRequestsLargeFilesReachTheForge(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "git-lfs")
	f := newForged(t, config.ForgeGitHub, files{".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
	f.Git("lfs", "install", "--local")
	f.Git("config", "remote.origin.pushurl", "file://"+f.forge.Bare.Dir)
	f.run(f.proposal(fields{"allowlist": []string{"add.sh", "new.bin"}}, scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("new.bin", "large\n"))), "")
	_, id, _ := strings.Cut(f.forge.Bare.Git("show", head+":new.bin"), "sha256:")
	equal(t, "the forge's copy", f.forge.Bare.Read(filepath.Join("lfs", "objects", id[:2], id[2:4], id[:64])), "large\n")
}

func TestWhenTheForgeFailsAfterThePass(t *testing.T) {
	t.Parallel()
	t.Run("to open", func(t *testing.T) {
		t.Parallel()
		f := newForged(t, config.ForgeGitLab, nil)
		f.failing(forgetest.Opens)
		r := f.run(f.proposal(nil, fix), proto.ReasonForgeUnavailable)
		equal(t, "the result", [3]any{r.Status, r.SourceCommit, r.PullRequest == nil}, [3]any{proto.StatusError, f.forge.Bare.Git("rev-parse", head), true})
		contains(t, "the fix", r.CourseCorrection.Errors[0].Fix, "code-runner retry "+r.JobID, "/-/merge_requests/new?")
		equal(t, "statuses", len(f.forge.State().Statuses), 0)

		f.failing(nil)
		var patch fields
		if err := json.Unmarshal(r.CourseCorrection.PlanPatch, &patch); err != nil {
			t.Fatal(err)
		}
		again := f.run(f.proposal(patch, scripted.Do()), "")
		equal(t, "the commits", f.forge.Bare.Git("rev-list", "main.."+f.onlyPull().Head), r.SourceCommit)
		equal(t, "the retry", [3]any{again.SourceCommit, again.BlindTests.Passed, f.forge.State().Statuses[0].Commit}, [3]any{r.SourceCommit, 1, r.SourceCommit})
	})
	t.Run("to set the status", func(t *testing.T) {
		t.Parallel()
		f := newForged(t, config.ForgeGitHub, nil)
		f.failing(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/statuses/") })
		r := f.run(f.proposal(nil, fix), "")
		contains(t, "the warnings", strings.Join(r.Warnings, "\n"), "status could not be set")
		equal(t, "the pull request", r.PullRequest.Number, f.onlyPull().Number)
	})
}

func TestAPullRequestThatIsClosedDuringAJobGetsNoCommit(t *testing.T) {
	t.Parallel()
	f := newForged(t, config.ForgeGitHub, nil)
	first := f.run(f.proposal(nil, fix), "")
	closes := func() { f.forge.Change(func(s *forgetest.State) { s.Pulls[0].Closed = true }) }
	j := f.proposal(fields{"allowlist": "notes.txt", "definition_of_done": "grep -q one notes.txt"}, after(closes, scripted.Do(scripted.Write("notes.txt", "one\n"))))
	contains(t, "the error", f.run(j, proto.ReasonConflict).Error, "closed or merged", "Nothing was pushed")
	equal(t, "the branch", f.forge.Bare.Git("rev-parse", f.onlyPull().Head), first.SourceCommit)
}

func TestAJobThatChangesNothingOpensNoPullRequest(t *testing.T) {
	t.Parallel()
	f := newForged(t, config.ForgeGitHub, files{"add.sh": fixed})
	r := f.run(f.finishing(nil), "")
	contains(t, "the warnings", strings.Join(r.Warnings, "\n"), "no pull request was opened")
	equal(t, "the forge", [2]any{f.forgeRefs(), len(f.forge.State().Pulls)}, [2]any{"main", 0})
}

// The two hosts share no lease.
func TestTwoJobsOfOneTaskAtOnceShareAPullRequest(t *testing.T) {
	t.Parallel()
	f := newForged(t, config.ForgeGitHub, nil)
	var started, running sync.WaitGroup
	started.Add(2)
	results := make([]*proto.Result, 2)
	for i, host := range []*fixture{f.fixture, f.anotherHost()} {
		j := f.proposal(nil, after(func() { started.Done(); started.Wait() }, fix))
		r := host.runner()
		running.Go(func() { results[i], _ = r.Run(t.Context(), runner.Request{Job: j.text}) })
	}
	running.Wait()
	for _, r := range results {
		equal(t, "the ending", [2]any{r.Error, r.SourceCommit}, [2]any{"", f.forge.Bare.Git("rev-list", "main.."+f.onlyPull().Head)})
		contains(t, "the body", f.onlyPull().Body, r.JobID)
	}
}
