package runner_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/proto"
)

// onGitea is the sample repository, whose origin is on a real Gitea.
type onGitea struct {
	*fixture
	gitea      *forgetest.Gitea
	repository string
}

func newOnGitea(t *testing.T) onGitea {
	t.Helper()
	f := onGitea{gitea: forgetest.SharedGitea(t), fixture: newFixture(t, nil)}
	f.repository = f.gitea.Publish(t, f.Repo)
	f.config.Forges = []config.Forge{f.gitea.Config()}
	return f
}

func (f onGitea) call(method, path string, body, answer any) {
	f.t.Helper()
	f.gitea.Call(f.t, method, "/repos/"+f.repository+path, body, answer)
}

// eventually waits for what Gitea does in the background.
func (f onGitea) eventually(try func() error) {
	f.t.Helper()
	if err := (retry.Policy{First: 50 * time.Millisecond, Longest: 300 * time.Millisecond, Within: time.Minute}).Do(f.t.Context(), try); err != nil {
		f.t.Fatal(err)
	}
}

func (f onGitea) merge(number int) {
	f.t.Helper()
	f.eventually(func() error {
		return f.gitea.Try(http.MethodPost, fmt.Sprintf("/repos/%s/pulls/%d/merge", f.repository, number), fields{"Do": "merge", "delete_branch_after_merge": true}, nil)
	})
}

// mentioning lists the numbers of the pull requests that Gitea takes to mention a user.
func (f onGitea) mentioning(user string) string {
	var found []struct{ Number int }
	f.call(http.MethodGet, "/issues?state=all&type=pulls&mentioned_by="+user, nil, &found)
	return fmt.Sprint(found)
}

func TestATasksPullRequestsOnGitea(t *testing.T) {
	t.Parallel()
	f := newOnGitea(t)
	reader := f.gitea.NewReader(t, f.repository)
	f.call(http.MethodPost, "/issues", fields{"title": "add subtracts", "body": "add(2, 3) gives -1"}, nil)
	address := f.gitea.URL + "/" + f.repository + "/issues/1"
	issue, err := forge.ReadIssue(t.Context(), f.config, address)
	equal(t, "the issue", [2]any{issue, err}, [2]any{forge.Issue{Title: "add subtracts", Body: "add(2, 3) gives -1", URL: address}, nil})

	loud := fmt.Sprintf("Fixes #1, closes %s#1 and resolves %s for @%s", f.repository, address, reader)
	prompt := loud + "\n```\n````\n" + loud + "\n/close\n[task 1]"
	first := f.run(f.proposal(fields{"title": loud, "prompt": prompt}, fix), "")
	equal(t, "the pull request", *first.PullRequest, proto.PullRequest{URL: f.gitea.URL + "/" + f.repository + "/pulls/2", Number: 2})
	var statuses []struct{ Context, Status string }
	f.call(http.MethodGet, "/statuses/"+first.SourceCommit, nil, &statuses)
	equal(t, "the statuses", fmt.Sprint(statuses), "[{code-runner success}]")
	_, err = forge.ReadIssue(t.Context(), f.config, f.gitea.URL+"/"+f.repository+"/issues/2")
	contains(t, "reading it as an issue", fmt.Sprint(err), "is a pull request")

	byURL := fields{"cwd": nil, "repo": f.gitea.URL + "/" + f.repository, "retry_from": fields{"of": first.JobID, "feedback": loud, "commit": first.SourceCommit}}
	second := f.run(f.noting(byURL, "one"), "")
	equal(t, "the same pull request", [2]any{*second.PullRequest, second.SourceHeadBefore}, [2]any{*first.PullRequest, first.SourceCommit})
	contains(t, "its body", f.gitea.Pulls(t, f.repository)[0].Body, "Checks of "+first.SourceCommit[:12], "Checks of "+second.SourceCommit[:12])

	f.merge(2)
	third := f.run(f.noting(fields{"pull_request": fields{"draft": true}}, "two"), "")
	equal(t, "the next pull request", [2]any{third.PullRequest.Number, third.Branch}, [2]any{3, head + "--2"})
	equal(t, "it has the merged work", f.Git("show", third.SourceCommit+":add.sh")+"\n", fixed)
	var opened struct{ Draft bool }
	f.call(http.MethodGet, "/pulls/3", nil, &opened)
	equal(t, "it is a draft", opened.Draft, true)

	var timeline []struct{ Type string }
	f.call(http.MethodGet, "/issues/1/timeline", nil, &timeline)
	equal(t, "what has happened to the issue", fmt.Sprint(timeline), "[]")
	equal(t, "mentions", f.mentioning(reader), "[]")

	// The same words do act when a person writes them.
	f.call(http.MethodPatch, "/pulls/3", fields{"body": loud}, nil)
	f.call(http.MethodGet, "/issues/1/timeline", nil, &timeline)
	equal(t, "what a person's words do to the issue", fmt.Sprint(timeline), "[{pull_ref}]")
	f.call(http.MethodPost, "/issues/3/comments", fields{"body": loud}, nil)
	equal(t, "a person's mentions", f.mentioning(reader), "[{3}]")
}

func TestTokensThatCannotOpenAPullRequestOnGitea(t *testing.T) {
	t.Parallel()
	f := newOnGitea(t)
	f.config.Forges[0].TokenEnv = "A_LESSER_GITEA_TOKEN"
	for _, test := range []struct {
		token string
		want  proto.Reason
		says  string
	}{
		{"0123456789012345678901234567890123456789", proto.ReasonForgeUnusable, "does not accept the token"},
		{f.gitea.NewToken(t, forgetest.Owner, "read:repository"), proto.ReasonForgeUnusable, "not write its pull requests"},
		{f.gitea.NewToken(t, f.gitea.NewReader(t, f.repository), "all"), proto.ReasonForgeUnusable, "may only read"},
	} {
		if err := os.Setenv(f.config.Forges[0].TokenEnv, test.token); err != nil {
			t.Fatal(err)
		}
		r := f.run(f.proposal(nil, fix), test.want)
		contains(t, "the correction", asJSON(r.CourseCorrection), test.says)
		lacks(t, "the result", asJSON(r), test.token)
		equal(t, "model calls", r.Usage.Calls, 0)
	}
}
