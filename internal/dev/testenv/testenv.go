// Package testenv gives tests real git repositories and an explicit environment.
package testenv

import (
	"errors"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// IgnoreGitConfig keeps this process's git from reading the host's config. It is for a TestMain.
func IgnoreGitConfig() {
	_ = os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
}

// KeepConnections hides the default transport's CloseIdleConnections, which every httptest server
// calls as it ends. A connection counts as idle once it has read an answer with no body, so that
// call can take the answer from a parallel test. It is for a TestMain.
func KeepConnections() {
	http.DefaultTransport = struct{ http.RoundTripper }{http.DefaultTransport}
}

// NeedTool skips the test unless each program is installed. It fails instead
// when CODE_RUNNER_TEST_TOOLS is "required", so that CI cannot skip by accident.
func NeedTool(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err == nil {
			continue
		}
		if os.Getenv("CODE_RUNNER_TEST_TOOLS") == "required" {
			t.Fatalf("%s is not installed", name)
		}
		t.Skipf("%s is not installed", name)
	}
}

// Slow skips the test under -short. It is for a test that takes seconds, which
// `make test-short` cannot afford.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for -short")
	}
}

// NewGit puts a git of 2.54 or newer first on PATH, for a test that is not
// parallel. It skips the test unless CODE_RUNNER_TEST_NEW_GIT names the folder
// that holds such a git.
func NewGit(t testing.TB) {
	t.Helper()
	dir := os.Getenv("CODE_RUNNER_TEST_NEW_GIT")
	if dir == "" {
		t.Skip("set CODE_RUNNER_TEST_NEW_GIT to the folder of a git of 2.54 or newer")
	}
	// Otherwise a wrong folder would let the test pass with the system's git.
	if _, err := exec.LookPath(filepath.Join(dir, "git")); err != nil {
		t.Fatalf("CODE_RUNNER_TEST_NEW_GIT: %v", err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// SeedProperties makes property tests draw the same cases in every run, unless
// -rapid.seed names others.
func SeedProperties(t testing.TB) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == seed.DefValue {
		if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500"), flag.Set("rapid.nofailfile", "true")); err != nil {
			t.Fatal(err)
		}
	}
}

// Env is an environment for a process under test: the toolchains, and neither
// git configuration nor secrets.
func Env(t testing.TB) []string {
	t.Helper()
	env := []string{"LANG=C.UTF-8", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	for _, name := range []string{"PATH", "HOME", "GOROOT", "GOPATH", "TMPDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Repo is a git repository. Its methods fail the test on any error.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo makes a repository with one commit of files on the branch main.
func NewRepo(t testing.TB, files map[string]string) *Repo {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := &Repo{Dir: dir, t: t}
	r.Git("init", "-qb", "main", "--template=")
	r.Commit(files)
	return r
}

// At returns the repository that already exists in dir.
func At(t testing.TB, dir string) *Repo { return &Repo{Dir: dir, t: t} }

// Clone clones the repository with the given options into a new folder.
func (r *Repo) Clone(options ...string) *Repo {
	r.t.Helper()
	dir, err := filepath.EvalSymlinks(r.t.TempDir())
	if err != nil {
		r.t.Fatal(err)
	}
	r.Git(append(append([]string{"clone", "-q"}, options...), "file://"+r.Dir, dir)...)
	return At(r.t, dir)
}

// Command returns a git command in the repository, for a test in which it may fail.
func (r *Repo) Command(args ...string) *exec.Cmd {
	settings := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"}
	cmd := exec.Command("git", append(settings, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = Env(r.t)
	return cmd
}

// Git runs git in the repository and returns its output without the last newline.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	var stderr strings.Builder
	cmd := r.Command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s%s", strings.Join(args, " "), err, out, stderr.String())
	}
	return strings.TrimRight(string(out), "\n")
}

// Write creates or replaces a file. One that starts with #! is made executable.
func (r *Repo) Write(path, text string) {
	r.t.Helper()
	path = filepath.Join(r.Dir, path)
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		r.t.Fatal(err)
	}
	// A process that another test forks now would hold the file open, and Linux then refuses to run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		r.t.Fatal(err)
	}
}

// Read returns a file's text.
func (r *Repo) Read(path string) string {
	r.t.Helper()
	data, err := os.ReadFile(filepath.Join(r.Dir, path))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(data)
}

// Commit writes files, commits them with whatever is staged, and returns the hash.
func (r *Repo) Commit(files map[string]string) string {
	r.t.Helper()
	add := []string{"--literal-pathspecs", "add", "--force", "--"}
	for path, text := range files {
		r.Write(path, text)
		add = append(add, path)
	}
	if len(files) > 0 {
		r.Git(add...)
	}
	r.Git("commit", "-qm", "Change files", "--allow-empty")
	return r.Git("rev-parse", "HEAD")
}
