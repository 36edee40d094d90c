package forgetest

import (
	"crypto/rand"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// Pull is a pull request as a forge holds it.
type Pull struct {
	Number                  int
	Title, Body, Head, Base string
	Closed, Draft           bool
	FromFork                bool
}

// Status is a commit's status.
type Status struct{ Commit, Name, State, Description string }

// State is what a stand-in holds, and how it behaves.
type State struct {
	Pulls    []Pull
	Statuses []Status
	Requests []string // to the API, each as its method and path

	ReadOnly    bool   // the token may not write through the API
	Twins       bool   // a branch may have two open pull requests, as on Gitea
	GitPassword string // at first the token

	// Intercept sees each request first, to git or the API. serve gives the usual answer.
	Intercept func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc)
}

// StandIn is a GitHub Enterprise or a GitLab with one repository, whose issue 7 is [IssueTitle].
// Real git serves that repository over HTTP.
type StandIn struct {
	Kind, URL       string
	Token, TokenEnv string
	Repository      string        // its path, which on GitLab has a subgroup
	Bare            *testenv.Repo // nil until Publish

	gitRoot string
	mu      sync.Mutex
	state   State
}

// The one issue.
const (
	IssueTitle = "add subtracts"
	IssueBody  = "add(2, 3) gives -1"
)

// NewStandIn starts a stand-in of the kind github or gitlab, which lasts as long as the test.
func NewStandIn(t testing.TB, kind string) *StandIn {
	t.Helper()
	s := &StandIn{Kind: kind, Token: "t0ken" + rand.Text(), TokenEnv: "FORGE_TOKEN_" + rand.Text(), Repository: Owner + "/project", gitRoot: t.TempDir()}
	if kind == config.ForgeGitLab {
		s.Repository = Owner + "/team/project"
	}
	s.state.GitPassword = s.Token
	if err := os.Setenv(s.TokenEnv, s.Token); err != nil { // no other test has that name, so this one may be parallel
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(s.intercept))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Config is the stand-in's entry in a config's forges.
func (s *StandIn) Config() config.Forge {
	return config.Forge{Kind: s.Kind, URL: s.URL, TokenEnv: s.TokenEnv}
}

// GitURL is the repository's URL.
func (s *StandIn) GitURL() string { return s.URL + "/" + s.Repository + ".git" }

// Publish gives the repository a checkout's branches, and makes it the checkout's origin.
func (s *StandIn) Publish(t testing.TB, checkout *testenv.Repo) {
	t.Helper()
	dir := filepath.Join(s.gitRoot, s.Repository+".git")
	checkout.Git("clone", "-q", "--bare", "--template=", "-c", "uploadpack.allowFilter=true", ".", dir)
	checkout.Git("remote", "add", "origin", s.GitURL())
	s.Bare = testenv.At(t, dir)
}

// Change edits the state.
func (s *StandIn) Change(edit func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.state)
}

// State returns a copy of the state.
func (s *StandIn) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.state
	state.Pulls, state.Statuses, state.Requests = slices.Clone(state.Pulls), slices.Clone(state.Statuses), slices.Clone(state.Requests)
	return state
}

// Opens reports whether a request is one to open a pull request.
func Opens(r *http.Request) bool {
	return r.Method == http.MethodPost && (strings.HasSuffix(r.URL.Path, "/pulls") || strings.HasSuffix(r.URL.Path, "/merge_requests"))
}

func (s *StandIn) intercept(w http.ResponseWriter, r *http.Request) {
	if intercept := s.State().Intercept; intercept != nil {
		intercept(w, r, s.serve)
		return
	}
	s.serve(w, r)
}

func (s *StandIn) serve(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/api/") {
		s.serveAPI(w, r)
		return
	}
	if _, password, _ := r.BasicAuth(); password != s.State().GitPassword {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	git, _ := exec.LookPath("git")
	backend := cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + s.gitRoot, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + Owner, "GIT_CONFIG_NOSYSTEM=1",
	}}
	backend.ServeHTTP(w, r)
}
