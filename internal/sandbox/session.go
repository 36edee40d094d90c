package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/hostpath"
)

const (
	exitCannotRun = 126
	exitKilled    = 137
	// maxScript is Linux's limit on one argument.
	maxScript = 128<<10 - 1
)

var errTimedOut = errors.New("the command timed out")

// ErrTripped ends a command that opened its tripwire. It has kept nothing.
var ErrTripped = errors.New("the command opened its tripwire")

// SessionSpec describes one job's use of the sandbox.
type SessionSpec struct {
	// Dir is the job's scratch folder. The caller removes it with RemoveAll.
	Dir string
	// Cache holds the build caches that jobs on one repository and hidden set
	// share. Without it they last for the session.
	Cache string
	// Private lists more host paths that are never visible.
	Private []string
	// Tools lists dependency folders, such as a .venv, whose interpreter must be visible.
	Tools []string
	// Standby, if set, has each sandbox begun before its command is known.
	Standby *Standby
}

// Session runs one job's commands. It is safe for concurrent use.
type Session struct {
	box     *Sandbox
	dir     string
	cache   string
	private []string
	tools   view
	hasVenv bool
	standby *Standby

	mu sync.Mutex
	// kept holds the layers that earlier commands left, top first, by folder in HOME.
	kept map[string][]string
}

// Open starts a session. It holds nothing but files in spec.Dir.
func (s *Sandbox) Open(spec SessionSpec) (*Session, error) {
	if spec.Dir == "" {
		return nil, fmt.Errorf("%w: the session has no scratch folder", ErrUnavailable)
	}
	session := &Session{
		box:     s,
		standby: spec.Standby,
		private: realPaths(append([]string{spec.Dir, spec.Cache}, spec.Private...)),
		kept:    map[string][]string{},
	}
	if spec.Cache != "" {
		session.cache = filepath.Join(hostpath.Real(spec.Cache), "go-build")
	}
	finder := host{home: s.host().home}
	for _, folder := range spec.Tools {
		if isVenv := finder.addInterpreter(folder); isVenv {
			session.hasVenv = true
		}
	}
	session.tools = finder.view
	if err := session.makeFolders(hostpath.Real(spec.Dir)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return session, nil
}

func (s *Session) makeFolders(parent string) error {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, "sandbox-")
	if err != nil {
		return err
	}
	s.dir = dir
	for _, folder := range []string{s.homeDir(), s.emptyDir(), s.stageDir()} {
		if err := os.Mkdir(folder, 0o755); err != nil {
			return err
		}
	}
	for name, text := range s.box.host().homeFiles {
		path := filepath.Join(s.homeDir(), name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	s.cache = cmp.Or(s.cache, filepath.Join(s.dir, "go-build"))
	if err := makeBuildCache(s.cache); err != nil {
		return err
	}
	if !s.box.Isolated() {
		return s.linkCaches()
	}
	return nil
}

func (s *Session) homeDir() string  { return filepath.Join(s.dir, "home") }
func (s *Session) emptyDir() string { return filepath.Join(s.dir, "empty") }
func (s *Session) stageDir() string { return filepath.Join(s.dir, "stage") }

// lost returns an error if one of the session's folders, or of those given, has been deleted.
// In mode none a command can do that itself, so it does not count.
func (s *Session) lost(others ...string) error {
	if !s.box.Isolated() {
		return nil
	}
	for _, folder := range append(others, s.homeDir(), s.emptyDir(), s.stageDir()) {
		if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
			return diskspace.Gone(folder)
		}
	}
	return nil
}

// Fork returns a session that starts with what this one has kept, and whose commands
// keep what they do to themselves. In mode none the two have one HOME.
func (s *Session) Fork() *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := map[string][]string{}
	for name, layers := range s.kept {
		kept[name] = slices.Clone(layers)
	}
	return &Session{box: s.box, dir: s.dir, cache: s.cache, private: s.private, tools: s.tools, hasVenv: s.hasVenv, standby: s.standby, kept: kept}
}

// Run returns once every process of the command is gone. A command that fails,
// times out or passes a limit is an Output. An error is ErrTripped, wraps
// ErrUnavailable, or is the cause of ctx's end. If the session's folders have
// been deleted, it wraps [diskspace.ErrGone] too.
func (s *Session) Run(ctx context.Context, cmd Command) (Output, error) {
	if !cmd.Observe {
		return s.run(ctx, cmd)
	}
	cmd.Script = observed(cmd.Script, s.box.Isolated())
	out, err := s.run(ctx, cmd)
	out.Exports, out.Stranded = readObservations(cmd.Reports)
	out.Temporary = readTemporary(cmd.Reports)
	return out, err
}

func (s *Session) run(ctx context.Context, cmd Command) (Output, error) {
	if ctx.Err() != nil {
		return Output{}, context.Cause(ctx)
	}
	var output capture
	if len(cmd.Script) > maxScript || strings.ContainsRune(cmd.Script, 0) {
		output.note("a command must be text of under 128 KiB, with no NUL byte; put the rest in a file")
		return output.finish(exitCannotRun), nil
	}
	scratch, err := os.MkdirTemp(s.dir, "command-")
	if err != nil {
		return Output{}, fmt.Errorf("%w: %w", ErrUnavailable, cmp.Or(s.lost(), err))
	}
	defer func() { _ = RemoveAll(scratch) }() // what stays goes with the session

	running, stop := context.WithCancel(ctx)
	defer stop()
	if cmd.Timeout > 0 {
		running, stop = context.WithTimeoutCause(running, cmd.Timeout, errTimedOut)
		defer stop()
	}
	run := s.runDirect
	if s.box.Isolated() {
		run = s.runIsolated
	}
	code, err := run(running, cmd, scratch, &output)
	err = cmp.Or(s.lost(scratch), err)

	var over *limitError
	switch {
	case ctx.Err() != nil:
		return output.finish(exitKilled), context.Cause(ctx)
	case errors.Is(err, ErrTripped):
		return Output{}, err
	case errors.Is(err, errTimedOut):
		out := output.finish(exitKilled)
		out.TimedOut = true
		return out, nil
	case errors.As(err, &over):
		output.note(over.Error())
		out := output.finish(exitKilled)
		out.Limit = over.name
		return out, nil
	case err != nil:
		return Output{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return output.finish(code), nil
}

// limitError says which limit a command went past.
type limitError struct{ name, key, value string }

func (e *limitError) Error() string {
	return fmt.Sprintf("the command went past its %s limit of %s (sandbox.limits.%s in the config)", e.name, e.value, e.key)
}
