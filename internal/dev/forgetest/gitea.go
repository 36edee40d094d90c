// Package forgetest gives tests forges on loopback: a real Gitea, and stand-ins for
// GitHub and GitLab that are written from the descriptions of their APIs.
package forgetest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/retry"
)

// Owner is the account that has every repository. On Gitea it is an administrator.
const Owner = "alice"

const password = "a-password-for-tests"

// Gitea is a running server. Its repositories are private.
type Gitea struct {
	URL      string
	Token    string // the owner's, with every scope
	TokenEnv string // a variable of this process that holds Token

	program, dir string
	server       *exec.Cmd
	lifeline     io.Closer
	names        atomic.Int64
}

var shared struct {
	once  sync.Once
	gitea *Gitea
	err   error
}

// SharedGitea returns the one Gitea of this test binary, and starts it on first use. It
// skips the test if none is installed. TestMain must call [StopGitea].
func SharedGitea(t testing.TB) *Gitea {
	t.Helper()
	testenv.Slow(t)
	program := GiteaProgram()
	if program == "" {
		t.Skip("gitea is not installed; set CODE_RUNNER_TEST_GITEA to the program, or let .ci/run install it")
	}
	shared.once.Do(func() { shared.gitea, shared.err = StartGitea(program) })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.gitea
}

// StopGitea ends the shared server, if one was started.
func StopGitea() {
	if shared.gitea != nil {
		shared.gitea.Stop()
	}
}

// GiteaProgram returns the program that CODE_RUNNER_TEST_GITEA names, or else one that .ci/run has installed, or "".
func GiteaProgram() string {
	home, _ := os.UserHomeDir()
	installed, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "code-runner-ci/gitea-*/bin/gitea"))
	return cmp.Or(os.Getenv("CODE_RUNNER_TEST_GITEA"), cmp.Or(installed...))
}

const settings = `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = warn
`

// StartGitea starts a server with its own folder, which lasts until [Gitea.Stop].
func StartGitea(program string) (*Gitea, error) {
	dir, err := os.MkdirTemp("", "gitea-")
	if err != nil {
		return nil, err
	}
	g := &Gitea{program: program, dir: dir}
	if err := g.start(); err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log.txt"))
		g.Stop()
		return nil, fmt.Errorf("start Gitea: %w\n%s", err, log)
	}
	return g, nil
}

func (g *Gitea) start() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	defer listener.Close() // it keeps the port from others while the database is made
	g.URL = fmt.Sprintf("http://127.0.0.1:%d", port)
	g.TokenEnv = fmt.Sprintf("FORGE_TOKEN_%d", port)
	if err := os.WriteFile(filepath.Join(g.dir, "app.ini"), fmt.Appendf(nil, settings, port, g.URL), 0o600); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", Owner, "--password", password, "--email", Owner + "@example.com", "--must-change-password=false"},
	} {
		if out, err := g.command(`exec "$@"`, args...).CombinedOutput(); err != nil {
			return fmt.Errorf("gitea %s: %w: %s", args[0], err, out)
		}
	}

	// The shell ends the server once its input closes, so a test that panics leaves none behind.
	server := g.command(`"$@" >log.txt 2>&1 & read -r _; kill -9 $!; wait`, "web")
	g.lifeline, err = server.StdinPipe()
	if err != nil {
		return err
	}
	hangUp, err := testenv.HoldPort(listener) // until Gitea listens
	if err != nil {
		return err
	}
	defer hangUp()
	listener.Close()
	if err := server.Start(); err != nil {
		return err
	}
	g.server = server
	err = retry.Policy{First: 50 * time.Millisecond, Longest: 200 * time.Millisecond, Within: 2 * time.Minute}.Do(context.Background(), func() (err error) {
		g.Token, err = g.newToken(Owner, "all")
		return err
	})
	return errors.Join(err, os.Setenv(g.TokenEnv, g.Token))
}

// command runs the program through a shell script. Gitea is not to be run as root, so
// root runs it as an ordinary user in a user namespace.
func (g *Gitea) command(script string, args ...string) *exec.Cmd {
	argv := append([]string{"sh", "-c", script, "sh", g.program, "--work-path", g.dir, "--config", filepath.Join(g.dir, "app.ini")}, args...)
	if os.Geteuid() == 0 {
		argv = append([]string{"unshare", "--user", "--map-user=65534", "--map-group=65534"}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = g.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.dir, "USER=git", "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

// Stop ends the server and deletes its files.
func (g *Gitea) Stop() {
	if g.server != nil {
		_ = g.lifeline.Close()
		_ = g.server.Wait()
	}
	_ = os.RemoveAll(g.dir)
}

// Config is the server's entry in a config's forges.
func (g *Gitea) Config() config.Forge {
	return config.Forge{Kind: config.ForgeGitea, URL: g.URL, TokenEnv: g.TokenEnv}
}

// Call makes a request to a path below /api/v1 as the owner, and fails the test unless it
// succeeds. Both body and answer may be nil.
func (g *Gitea) Call(t testing.TB, method, path string, body, answer any) {
	t.Helper()
	if err := g.Try(method, path, body, answer); err != nil {
		t.Fatal(err)
	}
}

// Try is Call for a request that may fail.
func (g *Gitea) Try(method, path string, body, answer any) error {
	return g.send(Owner, g.Token, method, path, body, answer)
}

func (g *Gitea) send(user, secret, method, path string, body, answer any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, g.URL+"/api/v1"+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.SetBasicAuth(user, secret)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 != 2:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, data)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(data, answer)
}

func (g *Gitea) newName(prefix string) string { return fmt.Sprint(prefix, g.names.Add(1)) }

func (g *Gitea) newToken(user string, scopes ...string) (string, error) {
	var token struct{ SHA1 string }
	err := g.send(user, password, http.MethodPost, "/users/"+user+"/tokens", map[string]any{"name": g.newName("token"), "scopes": scopes}, &token)
	return token.SHA1, err
}

// NewToken returns a token of an account's, with scopes such as read:repository.
func (g *Gitea) NewToken(t testing.TB, user string, scopes ...string) string {
	t.Helper()
	token, err := g.newToken(user, scopes...)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

// NewReader makes an account that may read a repository, and returns its name.
func (g *Gitea) NewReader(t testing.TB, repository string) string {
	t.Helper()
	name := g.newName("reader")
	g.Call(t, http.MethodPost, "/admin/users", map[string]any{"username": name, "password": password, "email": name + "@example.com", "must_change_password": false}, nil)
	g.Call(t, http.MethodPut, "/repos/"+repository+"/collaborators/"+name, map[string]any{"permission": "read"}, nil)
	return name
}

// Publish makes a repository with a checkout's branch main, and makes that the checkout's
// origin, with no credentials. It returns the repository's owner/name.
func (g *Gitea) Publish(t testing.TB, checkout *testenv.Repo) string {
	t.Helper()
	name := g.newName("project")
	g.Call(t, http.MethodPost, "/user/repos", map[string]any{"name": name, "private": true, "default_branch": "main"}, nil)
	repository := Owner + "/" + name
	checkout.Git("push", "-q", g.LoginURL(repository), "main")
	checkout.Git("remote", "add", "origin", g.URL+"/"+repository+".git")
	err := retry.Policy{First: 20 * time.Millisecond, Longest: 200 * time.Millisecond, Within: time.Minute}.Do(t.Context(), func() error {
		return g.Try(http.MethodGet, "/repos/"+repository+"/pulls", nil, nil) // it answers 404 until it has seen to the first push
	})
	if err != nil {
		t.Fatal(err)
	}
	return repository
}

// LoginURL is a repository's URL with the owner's credentials, for what a test does as a person.
func (g *Gitea) LoginURL(repository string) string {
	return strings.Replace(g.URL, "//", "//"+Owner+":"+g.Token+"@", 1) + "/" + repository + ".git"
}

// Pulls lists a repository's first 50 pull requests, oldest first.
func (g *Gitea) Pulls(t testing.TB, repository string) []Pull {
	t.Helper()
	var listed []struct {
		Number             int
		Title, Body, State string
		Head, Base         struct{ Label string }
	}
	g.Call(t, http.MethodGet, "/repos/"+repository+"/pulls?state=all&sort=oldest&limit=50", nil, &listed)
	var pulls []Pull
	for _, p := range listed {
		pulls = append(pulls, Pull{Number: p.Number, Title: p.Title, Body: p.Body, Head: p.Head.Label, Base: p.Base.Label, Closed: p.State != "open"})
	}
	return pulls
}
