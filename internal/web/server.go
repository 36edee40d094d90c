// Package web is the view that `code-runner ui` serves: pages of the jobs, the plans and the
// fleet, rendered here. A page stays live by asking for itself again, and works without its script.
//
// It reaches jobs only through the service, and is handed no secret artifact but to make a retry.
package web

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
)

//go:embed static
var static embed.FS

const (
	// fleetWait is how long a page waits for the fleet before it shows what was last seen.
	fleetWait = 1500 * time.Millisecond
	// firstFleetWait is for the first reading, which takes in every job.
	firstFleetWait = 10 * time.Second
	// requestTimeout bounds all that one request asks of NATS or git.
	requestTimeout = 20 * time.Second
)

// Options say what a [Server] shows.
type Options struct {
	Config *config.Config
	Board  *service.Board
	// Commands words the commands that pages suggest.
	Commands *terminal.Screen
	// Hosts are the names that it may be reached by, besides localhost and its own address.
	Hosts []string
}

// Server serves the pages on one listener.
type Server struct {
	options  Options
	listener net.Listener
	// The link holds token, and gets a cookie that holds session. Both end with the process.
	token, session string

	catalog       *execute.Catalog
	planSnapshots planSnapshots
	retries       retries
}

// New reads the jobs and plans once, so that no page need wait for that.
func New(ctx context.Context, listener net.Listener, o Options) (*Server, error) {
	catalog := execute.NewCatalog(o.Config.StateDir)
	catalog.List()
	_, err := o.Board.Snapshot(ctx, firstFleetWait)
	return &Server{
		options: o, listener: listener, token: rand.Text(), session: rand.Text(),
		catalog: catalog, planSnapshots: planSnapshots{known: map[planVersion]planLook{}},
		retries: retries{started: map[string]string{}},
	}, err
}

// Serve answers requests until ctx ends, and returns once none is under way.
func (s *Server) Serve(ctx context.Context) error {
	var handling sync.RWMutex
	routes := s.routes()
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.RLock()
			defer handling.RUnlock()
			routes.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() }) // Shutdown would wait for a browser's spare connections
	defer stop()
	err := server.Serve(s.listener)
	handling.Lock()
	defer handling.Unlock()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) routes() http.Handler {
	pages := http.NewServeMux()
	for pattern, handler := range map[string]handler{
		"GET /{$}":                        s.overview,
		"GET /jobs/{id}":                  s.job,
		"GET /jobs/{id}/artifacts/{name}": s.artifact,
		"POST /jobs/{id}/cancel":          s.cancel,
		"POST /jobs/{id}/retry":           s.retry,
		"POST /jobs/{id}/dismiss":         s.dismissJob,
		"POST /plans/{key}/dismiss":       s.dismissPlan,
		"GET /plans":                      s.plans,
		"GET /plans/{key}":                s.plan,
		"POST /plans/{key}/answer":        s.answer,
		"GET /fleet":                      s.fleet,
		"/":                               noSuchPage,
	} {
		pages.Handle(pattern, handler)
	}
	all := http.NewServeMux()
	all.Handle("GET /static/{file}", http.FileServerFS(static))
	all.Handle("GET /login", handler(s.logIn))
	all.Handle("/", s.needingLogin(pages))
	return s.guarded(all)
}

func noSuchPage(http.ResponseWriter, *http.Request) error {
	return &refusal{Status: http.StatusNotFound, Title: "There is no such page", Advice: "The list of jobs leads to all that there is."}
}
