// Package git owns the two ways in which a repository is reached: the git
// program, for anything that a user's configuration may affect, and go-git, for
// the objects of our own mirrors.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// Repo is where and how the git program runs. Hooks never run, and git never
// prompts. The host's credentials and configuration otherwise apply.
type Repo struct {
	Dir    string   // the working directory
	Env    []string // added to the host's environment
	Config []string // key=value, as for git -c
}

// Error is a git command that failed. Its text holds no credentials.
type Error struct {
	Command  string
	ExitCode int
	Output   string
}

func (e *Error) Error() string { return fmt.Sprintf("git %s: %s", e.Command, e.Output) }

// ExitCode returns the exit status behind err, or -1 if git did not run.
func ExitCode(err error) int {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.ExitCode
	}
	return -1
}

// With returns r with more environment variables.
func (r Repo) With(env ...string) Repo {
	r.Env = slices.Concat(r.Env, env)
	return r
}

// Set returns r with more settings, each as key=value.
func (r Repo) Set(settings ...string) Repo {
	r.Config = slices.Concat(r.Config, settings)
	return r
}

// Run runs git and returns its output without the last newline.
func (r Repo) Run(ctx context.Context, args ...string) (string, error) {
	out, err := r.Feed(ctx, nil, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// Feed runs git on stdin and returns its output, also when it fails.
func (r Repo) Feed(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	return r.start(ctx, stdin, args[0], "git", args...)
}

// Script runs git commands from one shell, so that the death of this process
// cannot come between them. The script must be a constant; args become $1, $2, ...
func (r Repo) Script(ctx context.Context, stdin []byte, name, script string, args ...string) error {
	_, err := r.start(ctx, stdin, name, "sh", append([]string{"-c", script, "sh"}, args...)...)
	return err
}

func (r Repo) start(ctx context.Context, stdin []byte, name, program string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = r.Dir
	cmd.Env = r.environ()
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if stdin != nil {
		cmd.Stdin = bytes.NewReader(stdin)
	}
	// In a session of its own, git gets no Ctrl-C and ssh no terminal to ask on.
	// SIGTERM lets git remove its lock files.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second

	began := time.Now()
	err := cmd.Run()
	if log := hclog.FromContext(ctx); log.IsTrace() {
		log.Trace("git", "args", Redact(strings.Join(args, " ")), "dir", r.Dir, "took", time.Since(began), "error", err)
	}
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a credential cache or ssh master may outlive git
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case exited:
		return stdout.Bytes(), &Error{Command: name, ExitCode: exit.ExitCode(), Output: summarize(stderr.String(), exit)}
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("%w; install git 2.32 or newer", err)
	}
	return nil, fmt.Errorf("git %s: %w", name, err)
}

// foreign matches the variables that would point git at another repository, as
// when code-runner is started from a hook, or make it log credentials.
var foreign = lazyregexp.New(`^GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|` +
	`OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|GRAFT_FILE|SHALLOW_FILE|CONFIG|` +
	`(AUTHOR|COMMITTER)_DATE|[A-Z]+_PATHSPECS|DIFF_OPTS|CURL_VERBOSE|TRACE\w*)=`)

// fixedSettings hold for every command. The hooks path does not reach the hooks
// that are set in config, so each event that our commands cause is switched off too.
var fixedSettings = []string{
	"gc.auto=0", "maintenance.auto=false", "submodule.recurse=false", "core.filesRefLockTimeout=5000",
	"core.hooksPath=" + os.DevNull, "hook.reference-transaction.enabled=false", "hook.post-index-change.enabled=false",
	"hook.post-checkout.enabled=false", "hook.pre-push.enabled=false", "hook.pre-auto-gc.enabled=false",
	"hook.pre-commit.enabled=false", "hook.prepare-commit-msg.enabled=false", "hook.commit-msg.enabled=false", "hook.post-commit.enabled=false",
}

func (r Repo) environ() []string {
	// This variable is how git -c reaches git's children. Git keeps it from a
	// remote's side, so a remote's hooks do run.
	parameters := []string{}
	for _, setting := range slices.Concat(fixedSettings, r.Config) {
		parameters = append(parameters, "'"+strings.ReplaceAll(setting, "'", `'\''`)+"'")
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") && foreign.MatchString(v) })
	env = append(env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_CONFIG_PARAMETERS="+strings.Join(parameters, " "))
	return append(env, r.Env...)
}

// summarize folds git's message into one bounded line, without its hints.
func summarize(stderr string, exit error) string {
	const limit = 2000
	var lines []string
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		if line != "" && line != "remote:" && !strings.HasPrefix(line, "hint:") {
			lines = append(lines, line)
		}
	}
	text := Redact(strings.Join(lines, "; "))
	if text == "" {
		return exit.Error()
	}
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

var userinfo = lazyregexp.New(`(?i)(https?://)[^/\s]*@|(://[^/:\s]*):[^/\s]*(@)`)

// Redact removes the credentials from every URL in text.
func Redact(text string) string { return userinfo.ReplaceAllString(text, "$1$2$3") }

// Setting is one value of git's config. Its key is in lower case, but for any subsection.
type Setting struct{ Key, Value string }

// Settings returns, in git's order, the settings whose keys match a regular expression.
func (r Repo) Settings(ctx context.Context, keys string, options ...string) ([]Setting, error) {
	out, err := r.Feed(ctx, nil, slices.Concat([]string{"config", "-z"}, options, []string{"--get-regexp", keys})...)
	if err != nil && ExitCode(err) != 1 { // which means that there are none
		return nil, err
	}
	var settings []Setting
	for _, record := range SplitZ(out) {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		settings = append(settings, Setting{Key: key, Value: value})
	}
	return settings, nil
}

// JoinZ encodes records for git's -z input.
func JoinZ(records []string) []byte {
	joined := []byte{}
	for _, record := range records {
		joined = append(append(joined, record...), 0)
	}
	return joined
}

// SplitZ decodes git's -z output.
func SplitZ(out []byte) []string {
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}
