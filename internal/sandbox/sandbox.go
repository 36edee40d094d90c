// Package sandbox runs a job's commands, and owns everything that they see
// apart from the worktree's layers: files, toolchains, caches, environment,
// network and limits.
//
// On Linux each command gets new namespaces, whose first process is a copy of
// the calling program (see package pid1). Importing this package is all that a
// program or a test needs for that.
package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// ErrUnavailable marks a failure of the sandbox, as opposed to the command.
var ErrUnavailable = errors.New("the sandbox cannot start")

// Sandbox is one host's policy for commands. It is safe for concurrent use.
type Sandbox struct {
	cfg      config.Sandbox
	private  []string
	services []Forward
	host     func() *host
}

// New returns a sandbox whose commands never see the private host paths. It
// starts no process, and looks for toolchains only when they are first needed.
func New(cfg config.Sandbox, private []string) (*Sandbox, error) {
	if !slices.Contains([]string{"", config.ModeNamespaces, config.ModeNone}, cfg.Mode) {
		return nil, fmt.Errorf("sandbox.mode: %q is not a mode; use %s or %s", cfg.Mode, config.ModeNamespaces, config.ModeNone)
	}
	box := &Sandbox{cfg: cfg, private: realPaths(private)}
	for _, address := range cfg.Services {
		service, err := forwardTo(address)
		if err != nil {
			return nil, err
		}
		box.services = append(box.services, service)
	}
	env := parseEnv(os.Environ())
	box.host = sync.OnceValue(func() *host { return discover(env) })
	return box, nil
}

// ExpectCommands looks for the toolchains while the caller goes on.
func (s *Sandbox) ExpectCommands() { go s.host() }

// Isolated reports whether commands run in namespaces.
func (s *Sandbox) Isolated() bool { return s.cfg.Mode != config.ModeNone }

// Contains reports whether a command can affect nothing but its own layers, so
// that it does no harm to stop it and start it again.
func (s *Sandbox) Contains(cmd Command) bool {
	return s.Isolated() && !cmd.Network && len(cmd.Forward) == 0 && len(s.services) == 0
}

// Withholds reports whether a resolved host path is one that the model's commands
// may not see, whatever else they are shown.
func (s *Sandbox) Withholds(hostPath string) bool {
	return hostpath.WithinAny(hostPath, s.view(false).private)
}

// HasProgram reports whether a command would find name on its PATH.
func (s *Sandbox) HasProgram(name string) bool {
	if filepath.IsAbs(name) {
		return isProgram(name) && s.Sees(name, false)
	}
	return slices.ContainsFunc(s.host().path, func(folder string) bool { return s.HasProgram(filepath.Join(folder, name)) })
}

// Sees reports whether a command, or a blind test, would be shown hostPath.
// The path need not exist.
func (s *Sandbox) Sees(hostPath string, blind bool) bool {
	return !s.Isolated() || s.view(blind).shows(hostpath.Real(s.host().expand(hostPath)))
}

// view is the part of the host that every command, or every blind test, sees.
func (s *Sandbox) view(blind bool) *view {
	h := s.host()
	v := h.view.clone()
	v.private = slices.Clone(s.private)
	for _, path := range s.cfg.ReadPaths {
		v.grant(h.expand(path))
	}
	for _, path := range s.cfg.BlindPaths {
		if blind {
			v.grant(h.expand(path))
		} else {
			v.private = append(v.private, hostpath.Real(h.expand(path)))
		}
	}
	return v
}

// serviceNames are the host names that lead to loopback while the network is off.
func (s *Sandbox) serviceNames() []string {
	var names []string
	for _, address := range s.cfg.Services {
		if name, _, _ := net.SplitHostPort(address); net.ParseIP(name) == nil && name != "localhost" {
			names = append(names, name)
		}
	}
	return names
}
