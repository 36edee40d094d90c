package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// toolchainVariables are what the binary and the clones' commands get of the host's
// environment: where tools and packages are, and how to reach a registry.
var toolchainVariables = strings.Fields(`PATH HOME LANG TMPDIR
	GOROOT GOPATH GOCACHE GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GOTOOLCHAIN
	PYENV_ROOT JAVA_HOME CARGO_HOME RUSTUP_HOME NVM_DIR
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE
	HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy`)

var withoutGitConfig = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

// lab is what the fixes share: folders, an environment, and a model that changes nothing.
type lab struct {
	options options
	dir     string // holds the trials, which outlast the run
	kept    string // holds what a later run can use: dir if that was asked for, and else scratch
	scratch string
	env     []string
	lock    *flock.Flock
	model   *scripted.Server
}

func openLab(o options, repositories [][]fix) (*lab, error) {
	l := &lab{options: o, env: hostEnv(o.passEnv)}
	if !o.clonesOnly {
		binary, err := filepath.Abs(o.binary)
		if err != nil {
			return nil, err
		}
		l.options.binary, err = exec.LookPath(binary)
		if err != nil {
			return nil, fmt.Errorf("--binary: %w; build it with `make build`", err)
		}
	}
	dir, err := makeDir(o.dir, repositories)
	if err != nil {
		return nil, err
	}
	l.dir = dir
	l.kept = dir
	l.scratch = filepath.Join(dir, "replay-scratch")
	if o.dir == "" {
		l.kept = l.scratch
	}
	l.lock = flock.New(filepath.Join(dir, "replay.lock"))
	locked, err := l.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another replay is using %s; wait for it, or choose another --dir", dir)
	}
	if err := l.start(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// makeDir makes the folder that was asked for, or else a temporary one.
func makeDir(asked string, repositories [][]fix) (string, error) {
	dir, err := filepath.Abs(cmp.Or(asked, os.TempDir()))
	if err != nil {
		return "", err
	}
	dir = hostpath.Real(dir)
	for _, fixes := range repositories {
		if repo := fixes[0].repoPath; hostpath.Within(dir, repo) {
			return "", fmt.Errorf("%s is inside %s, which is never written to; choose a --dir outside it", dir, repo)
		}
	}
	if asked == "" {
		return os.MkdirTemp(dir, "code-runner-replay-")
	}
	return dir, os.MkdirAll(dir, 0o755)
}

func hostEnv(more []string) []string {
	env := slices.Clone(withoutGitConfig)
	for _, name := range slices.Concat(toolchainVariables, more) {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// start empties the scratch folder, starts the model and writes the binary's config.
func (l *lab) start() error {
	if err := emptyDir(l.scratch); err != nil {
		return err
	}
	model, err := scripted.Start()
	if err != nil {
		return err
	}
	l.model = model
	model.Script("", scripted.Round{Text: "I have nothing to add."})
	type object = map[string]any
	return writeJSON(l.configFile(), object{
		"backends": object{"scripted": object{"api": "openai-chat", "base_url": model.URL(), "model": "scripted"}},
		"sandbox":  object{"allow_network": true, "pass_env": l.options.passEnv},
		"git":      object{"author": "Replay <replay@example.com>"},
	})
}

func (l *lab) close() {
	if l.model != nil {
		l.model.Close()
	}
	_ = sandbox.RemoveAll(l.scratch)
	_ = l.lock.Unlock()
}

func (l *lab) configFile() string { return filepath.Join(l.scratch, "config.json") }

func (l *lab) trialsDir() string { return filepath.Join(l.dir, "trials") }

// gitIn runs git without the host's config, so that every host makes the same trees.
func gitIn(dir string) git.Repo {
	return git.Repo{Dir: dir, Env: withoutGitConfig, Config: []string{"gc.auto=0", "maintenance.auto=false"}}
}

func emptyDir(dir string) error {
	if err := sandbox.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o755)
}

func writeJSON(file string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, append(data, '\n'), 0o644)
}

// digest is a file name that differs whenever one of the texts does.
func digest(texts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}
