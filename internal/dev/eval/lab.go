package main

import (
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/rivals"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// lab is what the attempts of a run share.
type lab struct {
	options options
	cfg     *config.Config
	backend config.Backend // as configured
	server  config.Backend // the same, with the wire format of an outside agent's model as its api
	agents  []agent
	absent  []string // a line on each rival that was not named
	store   *store
	scratch string
	host    *rivals.Host
	// closing ends code-runner's round at a limit. A rival's files are scored as they
	// stand then, but a job lands nothing after a refused call.
	closing *scripted.Server
}

func openLab(o options) (*lab, error) {
	closing, err := scripted.Start()
	if err != nil {
		return nil, err
	}
	closing.Script("", scripted.Round{Text: "The eval's limit is reached."})
	l := &lab{options: o, closing: closing}
	if err := l.setUp(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) setUp() (err error) {
	l.cfg, err = l.options.settings()
	if err != nil {
		return err
	}
	if err := l.chooseBackend(); err != nil {
		return err
	}
	if err := l.chooseAgents(); err != nil {
		return err
	}
	l.store, err = openStore(l.options.dir, l.conditions())
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "code-runner-eval-scratch-")
	if err != nil {
		return err
	}
	l.scratch = hostpath.Real(scratch)
	l.host, err = rivals.NewHost(l.cfg.Sandbox, filepath.Join(l.scratch, "host"))
	return err
}

func (l *lab) close() {
	l.closing.Close()
	if l.scratch != "" {
		_ = sandbox.RemoveAll(l.scratch) // only caches are left in it
	}
}

func (l *lab) chooseBackend() (err error) {
	_, l.backend, err = l.cfg.Backend(l.options.backend)
	if err != nil {
		return err
	}
	l.server = l.backend
	if l.backend.API != config.APICommand {
		return nil
	}
	program, err := l.backend.Agent.Resolve()
	l.server.API = program.Speaks
	return err
}

// conditions are the settings that results must share to be counted together.
func (l *lab) conditions() map[string]any {
	versions := map[string]string{}
	for _, a := range l.agents {
		versions[a.name] = a.version
	}
	return map[string]any{
		"agents": versions, "set": l.options.set, "rounds": l.options.rounds, "limits": l.options.limits,
		"api": l.backend.API, "model": l.backend.Model, "params": l.backend.Params,
		"edit_format": l.backend.EditFormat, "context_tokens": l.backend.ContextTokens,
	}
}
