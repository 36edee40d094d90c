package forge

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.KeepConnections()
	code := m.Run()
	forgetest.StopGitea()
	os.Exit(code)
}

// The proxy serves Gitea under a path, and makes its pages one pull request long.
func TestFindingPullRequestsOnGitea(t *testing.T) {
	t.Parallel()
	server := forgetest.SharedGitea(t)
	checkout := testenv.NewRepo(t, map[string]string{"file": "old\n"})
	name := server.Publish(t, checkout)
	checkout.Commit(map[string]string{"file": "new\n"})
	heads := []string{"bot/a#1", "bot/b", "bot/c", "bot/d"}
	push := []string{"push", "-q", server.LoginURL(name), "main~:refs/heads/release/1"}
	for _, head := range heads {
		push = append(push, "main:refs/heads/"+head)
	}
	checkout.Git(push...)

	target, _ := url.Parse(server.URL)
	proxy := httptest.NewServer(http.StripPrefix("/git", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		query := r.Out.URL.Query()
		query.Set("limit", "1")
		r.Out.URL.RawQuery = query.Encode()
	}}))
	defer proxy.Close()
	entry := server.Config()
	entry.URL = proxy.URL + "/git"
	r, err := Match([]*Forge{New(entry)}, entry.URL+"/"+name+".git")
	if err != nil {
		t.Fatal(err)
	}
	account, err := r.forge.Account(t.Context())
	equal(t, "the account", [2]any{account, err}, [2]any{forgetest.Owner, nil})

	propose := func(head string) Pull {
		pull, _, err := r.Propose(t.Context(), Wanted{Head: head, Base: "release/1", Title: strings.Repeat("é", 120), Sections: sample.Sections})
		equal(t, "the error", err, nil)
		return pull
	}
	for i, head := range heads {
		equal(t, "the number of "+head, propose(head).Number, i+1)
	}
	equal(t, "the one on the last page", propose(heads[0]).Number, 1)

	for number := 1; number <= 3; number++ {
		equal(t, "closing", r.edit(t.Context(), Pull{Number: number}, r.forge.dialect.closing()), nil)
	}
	server.Call(t, http.MethodDelete, "/repos/"+name+"/branches/"+heads[1], nil, nil)
	for i, head := range heads {
		pull := propose(head)
		equal(t, "the pull request of "+head, [2]any{pull.Number, pull.Open}, [2]any{i + 1, i == 3})
	}
	equal(t, "pull requests", len(server.Pulls(t, name)), len(heads))
}
