package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/problem"
)

type interceptor = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc)

var sample = Wanted{Head: "bot/fix", Base: "main", Title: "Fix", Sections: []Section{{"job-1", "Checked."}}}

// eachKind runs a test against each stand-in, with short pauses between tries.
func eachKind(t *testing.T, test func(*testing.T, *forgetest.StandIn, *Repository)) {
	t.Parallel()
	for _, kind := range []string{config.ForgeGitHub, config.ForgeGitLab} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := forgetest.NewStandIn(t, kind)
			f := New(server.Config())
			f.timing.pause = time.Millisecond
			test(t, server, f.repository(server.Repository))
		})
	}
}

func intercept(server *forgetest.StandIn, with interceptor) {
	server.Change(func(s *forgetest.State) { s.Intercept = with })
}

func TestOneIsOpenedWhateverBecomesOfTheRequest(t *testing.T) {
	eachKind(t, func(t *testing.T, server *forgetest.StandIn, r *Repository) {
		r.forge.timing.answer = time.Second
		rival := func() {
			server.Change(func(s *forgetest.State) {
				s.Pulls = append(s.Pulls, forgetest.Pull{Number: 1, Head: sample.Head, Base: sample.Base, Body: "Theirs."})
			})
		}
		for name, test := range map[string]struct {
			first interceptor
			twins bool
		}{
			"it is refused": {twins: true, first: func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) { w.WriteHeader(http.StatusBadGateway) }},
			"it works, and says not": {twins: true, first: func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				serve(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusBadGateway)
			}},
			"it works, and never answers": {twins: true, first: func(_ http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				serve(httptest.NewRecorder(), r)
				<-r.Context().Done()
			}},
			"one exists by then":    {first: func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) { rival(); serve(w, r) }},
			"the forge makes twins": {twins: true, first: func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) { rival(); serve(w, r) }},
		} {
			var struck atomic.Bool
			server.Change(func(s *forgetest.State) { s.Pulls, s.Twins = nil, test.twins })
			intercept(server, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				if forgetest.Opens(r) && !struck.Swap(true) {
					test.first(w, r, serve)
					return
				}
				serve(w, r)
			})
			pull, complete, err := r.Propose(t.Context(), sample)
			equal(t, name, [3]any{pull.Number, complete, err}, [3]any{1, true, nil})
			pulls := server.State().Pulls
			equal(t, name+": it has our section", strings.Count(pulls[0].Body, "Checked."), 1)
			equal(t, name+": there is a closed second", len(pulls) > 1 && pulls[1].Closed, name == "the forge makes twins")
			equal(t, name+": there is a second", len(pulls) > 1, name == "the forge makes twins")
		}
	})
}

func TestFindReadsEveryPageAndPassesOverForks(t *testing.T) {
	eachKind(t, func(t *testing.T, server *forgetest.StandIn, r *Repository) {
		server.Change(func(s *forgetest.State) {
			for n := 1; n <= 250; n++ {
				s.Pulls = append(s.Pulls, forgetest.Pull{Number: n, Head: sample.Head, Base: sample.Base, FromFork: n != 2})
			}
		})
		pull, err := r.Find(t.Context(), sample.Head, sample.Base)
		equal(t, "the one found", [3]any{pull.Number, pull.Open, err}, [3]any{2, true, nil})
	})
}

func TestTheTokenGoesNowhereElse(t *testing.T) {
	eachKind(t, func(t *testing.T, server *forgetest.StandIn, r *Repository) {
		other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server got a request") }))
		defer other.Close()
		find := func(with interceptor) error {
			intercept(server, with)
			_, err := r.Find(t.Context(), sample.Head, sample.Base)
			return err
		}

		says(t, find(func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
			http.Redirect(w, r, other.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		}), "redirects to an address")
		says(t, find(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			if !r.URL.Query().Has("page") {
				w.Header().Set("Link", fmt.Sprintf(`<%s/x?page=9>; rel="last", <%[1]s/x?page=2>; rel="next"`, other.URL))
			}
			serve(w, r)
		}), "<nil>")
		equal(t, "pages", len(server.State().Requests), 2)
		says(t, find(func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			http.Error(w, `{"message": "no such token: `+server.Token+`"}`, http.StatusUnauthorized)
		}), "no such token: [token]")
	})
}

func TestRateLimits(t *testing.T) {
	eachKind(t, func(t *testing.T, server *forgetest.StandIn, r *Repository) {
		limitOnce := func(status int, header http.Header) error {
			var struck atomic.Bool
			intercept(server, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				if struck.Swap(true) {
					serve(w, r)
					return
				}
				for name, values := range header {
					w.Header()[name] = values
				}
				w.WriteHeader(status)
			})
			return r.CheckAccess(t.Context())
		}
		began := time.Now()
		equal(t, "a short one", limitOnce(http.StatusTooManyRequests, http.Header{"Retry-After": {"1"}}), nil)
		equal(t, "it was waited for", time.Since(began) >= time.Second, true)

		inAnHour := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
		err := limitOnce(http.StatusForbidden, http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {inAnHour}})
		equal(t, "a long one", problem.CodeOf(err), Unavailable)
		says(t, err, "rate limit")
		equal(t, "a plain refusal", problem.CodeOf(limitOnce(http.StatusForbidden, nil)), Unusable)
	})
}

func TestReadIssue(t *testing.T) {
	eachKind(t, func(t *testing.T, server *forgetest.StandIn, r *Repository) {
		cfg := &config.Config{Forges: []config.Forge{server.Config()}}
		page := r.URL()
		if server.Kind == config.ForgeGitLab {
			page += "/-"
		}
		for address, want := range map[string]string{
			"http://127.0.0.1:1/o/r/issues/7": "on no configured forge",
			"git@127.0.0.1:o/r/issues/7":      "on no configured forge",
			page + "/pull/7":                  "is not an issue",
			page + "/issues":                  "is not an issue",
			page + "/../../../user/issues/7":  "is not an issue",
		} {
			_, err := ReadIssue(t.Context(), cfg, address)
			says(t, err, want)
		}
		equal(t, "requests", len(server.State().Requests), 0)

		issue, err := ReadIssue(t.Context(), cfg, page+"/issues/7/?tab=1#note_2")
		equal(t, "the issue", [2]any{issue, err}, [2]any{Issue{forgetest.IssueTitle, forgetest.IssueBody, r.URL() + "/issues/7"}, nil})
		_, err = ReadIssue(t.Context(), cfg, page+"/issues/8")
		says(t, err, "there is no issue at")
		intercept(server, func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			w.WriteHeader(http.StatusUnauthorized)
		})
		_, err = ReadIssue(t.Context(), cfg, page+"/issues/7")
		says(t, err, "put a valid token in "+server.TokenEnv)
	})
}
