package runner_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// remote makes the fixture's repository bare, and returns the fields that name it.
func (f *fixture) remote() fields {
	f.Repo = f.Clone("--bare")
	return fields{"cwd": nil, "repo": f.Dir}
}

// httpBackend serves the fixture's repository over git's HTTP protocol.
func (f *fixture) httpBackend() http.Handler {
	f.Git("config", "http.receivepack", "true")
	program, _ := exec.LookPath("git")
	return &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + f.Dir, "GIT_HTTP_EXPORT_ALL=1"}}
}

func TestHTTPSWithTheHostsCredentials(t *testing.T) {
	const password = "hunter2-canary"
	f := newFixture(t, nil)
	source := f.remote()
	backend := f.httpBackend()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	home := testenv.At(t, t.TempDir())
	withPassword := strings.Replace(server.URL, "//", "//bot:"+password+"@", 1)
	home.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	t.Setenv("GIT_SSL_CAINFO", home.Dir+"/ca.pem")

	source["repo"] = server.URL
	r := f.run(f.job(source, fix), proto.ReasonSourceUnavailable)
	contains(t, "with no credentials", r.Error, "credentials")

	source["repo"] = withPassword
	seen := asJSON(f.run(f.job(source, fake), proto.ReasonBlindTestsFailed))

	home.Write("credentials", withPassword+"\n")
	home.Write("config", "[credential]\nhelper = store --file="+home.Dir+"/credentials\n")
	t.Setenv("GIT_CONFIG_GLOBAL", home.Dir+"/config")
	f.worker, f.config.Repos, source["repo"] = true, []string{server.URL}, server.URL
	j := f.job(source, scripted.Do(scripted.Shell("env; git config -l; git remote -v; cat "+home.Dir+"/*; pwd"), scripted.Write("add.sh", fixed)))
	seen += asJSON(f.run(j, "")) + j.Seen()
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"; Fix add`)

	_ = filepath.WalkDir(f.config.StateDir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		seen += string(content)
		return nil
	})
	equal(t, "the password is in a result, a prompt or the state directory", strings.Contains(seen, password), false)
}

// serveSSH starts an sshd for each connection to the address that it returns. It keeps the
// port itself, since another process could take one that was released for sshd to bind.
func serveSSH(t *testing.T, options ...string) (address string) {
	t.Helper()
	program, _ := exec.LookPath("sshd")
	if out, err := exec.Command(program, append([]string{"-t"}, options...)...).CombinedOutput(); err != nil {
		if os.Getenv("CODE_RUNNER_TEST_TOOLS") == "required" {
			t.Fatalf("sshd does not start: %v: %s", err, out)
		}
		t.Skipf("sshd does not start here: %v: %s", err, out)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				socket, err := conn.(*net.TCPConn).File()
				if err != nil {
					t.Error(err)
					return
				}
				defer socket.Close()
				sshd := exec.CommandContext(t.Context(), program, append([]string{"-i"}, options...)...)
				sshd.Stdin, sshd.Stdout, sshd.Stderr = socket, socket, t.Output()
				_ = sshd.Run() // its status is 255 even after a session that went well
			})
		}
	})
	return listener.Addr().String()
}

func TestSSHWithTheHostsKey(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	testenv.NeedTool(t, "ssh", "sshd", "ssh-keygen")
	f := newFixture(t, nil)
	source, dir := f.remote(), t.TempDir()
	for _, key := range []string{"host", "user"} {
		if out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/"+key).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	address := serveSSH(t, "-e", "-f", os.DevNull, "-h", dir+"/host",
		"-oAuthorizedKeysFile="+dir+"/user.pub", "-oStrictModes=no", "-oPasswordAuthentication=no", "-oSetEnv=HOME="+dir)

	me, _ := user.Current()
	t.Setenv("GIT_SSH_COMMAND", "ssh -F none -i "+dir+"/user -oIdentitiesOnly=yes -oIdentityAgent=none -oStrictHostKeyChecking=no -oUserKnownHostsFile="+dir+"/known")
	source["repo"] = fmt.Sprintf("ssh://%s@%s%s", me.Username, address, f.Dir)
	r := f.run(f.job(source, fix), "")
	equal(t, "tip", f.Git("rev-parse", "main"), r.SourceCommit)
}

func TestAPushWhoseAnswerIsLostIsNotMadeTwice(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	source := f.remote()
	backend := f.httpBackend()
	var deaf atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if deaf.Load() && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			backend.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	source["repo"] = server.URL
	deaf.Store(true)
	f.run(f.job(source, fake), proto.ReasonBlindTestsFailed)
	f.run(f.job(source, fix), "")
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"; Fix add`)
	equal(t, "refs", f.Git("for-each-ref", "refs/code-runner"), "")
}

func TestAProtectedBranch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	source := f.remote()
	f.Write("hooks/pre-receive", "#!/bin/sh\n! grep -q refs/heads/main || { echo main needs a review; exit 1; }\n")
	r := f.run(f.job(source, fix), proto.ReasonPushRejected)
	contains(t, "the error", r.Error, "main needs a review", "target_branch")
	equal(t, "the field to amend", r.CourseCorrection.Errors[0].Field, "target_branch")
	equal(t, "commit", r.SourceCommit, "")
	equal(t, "refs", f.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")

	source["target_branch"] = "review/add"
	f.run(f.job(source, fix), "")
	equal(t, "the target", f.subjects("review/add"), "Fix add")
}

func TestARevertThatTheRemoteRejects(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	source := f.remote()
	lockDown := at(proto.StageBlindTests, func() { f.Write("hooks/pre-receive", "#!/bin/sh\necho frozen; exit 1\n") })
	r := f.deliver(t.Context(), runner.Request{Job: f.job(source, fake).text, Events: lockDown}, proto.ReasonRevertFailed)
	contains(t, "the error", r.Error, "frozen", f.Git("rev-parse", "main"))
}

// As when a token expires during the blind tests. The turn ref still calls the
// commit pending, so the next job would revert it.
func TestAPassThatTheRemoteCannotRecordIsNoOutcome(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	j, record := f.job(f.remote(), fix), &memoryJournal{}
	lockDown := at(proto.StageBlindTests, func() { f.Write("hooks/pre-receive", "#!/bin/sh\nexit 1\n") })
	r, err := f.runner().Run(t.Context(), runner.Request{Job: j.text, JobID: "j", Journal: record, Events: lockDown})
	if err == nil {
		t.Fatalf("the job ended: %s", asJSON(r))
	}
	contains(t, "the error", err.Error(), "refs/code-runner/turn/*")

	f.Write("hooks/pre-receive", "#!/bin/sh\n")
	f.deliver(t.Context(), runner.Request{Job: j.text, JobID: "j", Journal: record, Resume: record.last}, "")
	equal(t, "history", f.subjects("main"), "Fix add")
	equal(t, "refs", f.Git("for-each-ref", "refs/code-runner"), "")
}

func TestADeadTurnThatTheRemoteWillNotLetGo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	source := f.remote()
	f.die(runner.Request{Job: f.job(source, fake).text, Journal: &memoryJournal{}, Events: at(proto.StageBlindTests, runtime.Goexit)})
	f.Write("hooks/pre-receive", "#!/bin/sh\n! grep -q refs/code-runner\n")
	f.run(f.job(source, fake), proto.ReasonBlindTestsFailed)
	f.run(f.job(source, fix), "")
	equal(t, "history", f.subjects("main"), strings.Repeat(`Fix add; Revert "Fix add"; `, 2)+"Fix add")
}

func TestRemotesThatLimitTurnRefs(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		hook, config string
		warns        bool
	}{
		"only branches": {hook: "! grep -q refs/code-runner", warns: true},
		"no deletions":  {hook: "! grep -q ' 0000000000* '"},
		"not atomic":    {hook: "true", config: "receive.advertiseAtomic", warns: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			source := f.remote()
			f.Write("hooks/pre-receive", "#!/bin/sh\n"+test.hook+"\n")
			if test.config != "" {
				f.Git("config", test.config, "false")
			}
			f.run(f.job(source, fake), proto.ReasonBlindTestsFailed)
			r := f.anotherHost().run(f.job(source, fix), "")
			equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"; Fix add`)
			equal(t, "warned", strings.Contains(asJSON(r.Warnings), "only the lease"), test.warns)
		})
	}
}

func TestALandingMakesTwoPushes(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		gate  string
		round scripted.Round
		want  proto.Reason
		count int
	}{
		"kept":                {"after_apply", fix, "", 2},
		"reverted":            {"after_apply", fake, proto.ReasonBlindTestsFailed, 2},
		"tested first":        {"before_apply", fix, "", 2},
		"tested first, fails": {"before_apply", fake, proto.ReasonBlindTestsFailed, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			source := f.remote()
			source["blind_gate"] = test.gate
			f.Write("pushes", "")
			f.Write("hooks/pre-receive", "#!/bin/sh\necho >> pushes\n")
			f.run(f.job(source, test.round), test.want)
			equal(t, "pushes", len(f.Read("pushes")), test.count)
			equal(t, "refs", f.Git("for-each-ref", "refs/code-runner"), "")
		})
	}
}

func TestARevertIsTriedAgainAfterARefusal(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	source := f.remote()
	hiccup := func() { f.Write("hooks/pre-receive", "#!/bin/sh\necho >> tries; [ $(wc -l < tries) -gt 2 ]\n") }
	f.duringBlindTests(f.job(source, fake), hiccup, proto.ReasonBlindTestsFailed)
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"`)
}

// The host that takes over has never seen the commit that the person rewrote.
func TestADeadTurnsRewrittenCommitIsRevertedFromAnotherHost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	source := f.remote()
	server := httptest.NewServer(f.httpBackend())
	defer server.Close()
	source["repo"] = server.URL
	start := func(host *fixture) *runner.Runner {
		r, err := runner.New(runner.Options{Config: host.config, Leases: lapsedLeases{}})
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	f.dieIn(start(f), runner.Request{Job: f.job(source, fake).text, Journal: &memoryJournal{}, Events: at(proto.StageBlindTests, runtime.Goexit)})
	person := *f
	person.Repo = f.Clone()
	rewrites["amend"](&person)
	person.Git("push", "-qf")

	source["allowlist"], source["definition_of_done"], source["blind_tests"] = "new", "test -e new", "true"
	r, err := start(f.anotherHost()).Run(t.Context(), runner.Request{Job: f.job(source, scripted.Do(scripted.Write("new", "new\n"))).text})
	if err != nil || r.Status != proto.StatusPass {
		t.Fatalf("got %s, %v", asJSON(r), err)
	}
	equal(t, "files", f.Git("show", "main:add.sh", "main:notes.txt", "main:new"), broken+"mine\nnew")
}

// outage serves the fixture's repository, and turns down as many pushes as left says
// in the words of a host that is having trouble.
func (f *fixture) outage(left *atomic.Int64) string {
	packet := func(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }
	backend := f.httpBackend()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "git-receive-pack") || left.Add(-1) < 0 {
			backend.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		commands, _, _ := strings.Cut(string(body), "PACK")
		report := packet("unpack ok\n")
		for _, ref := range regexp.MustCompile(`refs/[a-z/-]*main`).FindAllString(commands, -1) {
			report += packet("ng " + ref + " Internal Server Error\n")
		}
		w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
		_, _ = io.WriteString(w, packet("\x01"+report+"0000")+"0000")
	}))
	f.t.Cleanup(server.Close)
	return server.URL
}

func TestAnOutageIsNeitherARuleNorAReasonToGoUnfenced(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFixture(t, nil)
	source := f.remote()
	var left atomic.Int64
	source["repo"] = f.outage(&left)

	left.Store(6)
	r := f.run(f.job(source, fix), proto.ReasonSourceUnavailable)
	equal(t, "retryable", r.CourseCorrection.Retryable, true)
	equal(t, "pushes", 6-left.Load(), 3)

	left.Store(2)
	r = f.duringBlindTests(f.job(source, fake), func() { left.Store(8) }, proto.ReasonBlindTestsFailed)
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"`)
	equal(t, "warnings", strings.Join(r.Warnings, ""), "")
	f.wantFreeTurn()
}
