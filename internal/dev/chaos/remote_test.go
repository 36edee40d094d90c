package chaos

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// remote is a bare repository, served over git's HTTP protocol.
type remote struct {
	*testenv.Repo
	url string
	// onPush, if set, gets each push's request before git does. What it returns runs once git is done.
	onPush atomic.Pointer[func(request string) (done func())]
	down   atomic.Bool

	t        *testing.T
	outsider func() *testenv.Repo
	outside  []string // the commits that the outsider has pushed
}

func newRemote(t *testing.T) *remote {
	r := &remote{t: t, Repo: testenv.NewRepo(t, map[string]string{"README": "start\n"}).Clone("--bare")}
	r.Git("config", "http.receivepack", "true")
	r.Git("config", "core.logAllRefUpdates", "true") // the audit's list of all that the branch ever held
	r.Git("config", "receive.autogc", "false")
	program, err := exec.LookPath("git")
	check(t, err)
	backend := &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: append(testenv.Env(t), "GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT="+filepath.Dir(r.Dir)),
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
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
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
	r.url = server.URL + "/" + filepath.Base(r.Dir)
	r.outsider = sync.OnceValue(func() *testenv.Repo { return r.Clone() })
	return r
}

func (r *remote) intercept(hook func(request string) (done func())) { r.onPush.Store(&hook) }

// pushOutsideCommit is a person who knows nothing of turns.
func (r *remote) pushOutsideCommit() {
	clone := r.outsider()
	clone.Commit(map[string]string{fmt.Sprintf("outside/%d", len(r.outside)): "by hand\n"})
	eventually(r.t, "an outside push to get through", func() bool {
		clone.Git("pull", "--quiet", "--rebase")
		push := exec.Command("git", "push", "--quiet", "origin", "main")
		push.Dir, push.Env = clone.Dir, testenv.Env(r.t)
		return push.Run() == nil
	})
	r.outside = append(r.outside, clone.Git("rev-parse", "HEAD"))
}
