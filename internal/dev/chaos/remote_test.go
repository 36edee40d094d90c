package chaos

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// remote is a bare repository, served over git's HTTP protocol.
type remote struct {
	t      *testing.T
	repo   *testenv.Repo
	url    string
	person *person

	// onPush, if set, gets each push's request before git does. What it returns runs once git is done.
	onPush atomic.Pointer[func(request string) (done func())]
	down   atomic.Bool
}

func newRemote(t *testing.T) *remote {
	repo := testenv.NewRepo(t, firstFiles()).Clone("--bare")
	r := &remote{t: t, repo: repo, person: newPerson(t, repo)}
	repo.Git("config", "http.receivepack", "true")
	repo.Git("config", "core.logAllRefUpdates", "true") // the audit's list of all that the branch ever held
	repo.Git("config", "receive.autogc", "false")
	program, err := exec.LookPath("git")
	check(t, err)
	backend := &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: append(testenv.Env(t), "GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT="+filepath.Dir(repo.Dir)),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.down.Load() {
			http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
			return
		}
		body, err := io.ReadAll(request.Body) // CGI takes no chunked request
		if err != nil {
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		request.ContentLength = int64(len(body))
		request.TransferEncoding = nil
		if hook := r.onPush.Load(); hook != nil && strings.HasSuffix(request.URL.Path, "/git-receive-pack") {
			if done := (*hook)(string(body)); done != nil {
				defer done()
			}
		}
		// Buffered, since net/http/cgi kills git, locks and all, when its client has gone.
		reply := httptest.NewRecorder()
		backend.ServeHTTP(reply, request)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/" + filepath.Base(repo.Dir)
	return r
}

func (r *remote) intercept(hook func(request string) (done func())) { r.onPush.Store(&hook) }
