package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/rivals"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// overtime is how long an agent may outlive the time limit: enough to start, and to
// finish the command that it is running. It gets no reply from the model in that time.
const overtime = 3 * time.Minute

// agent is one of the programs that are compared.
type agent struct {
	name, version string
	// givesVerdict is false for an agent that never says whether its work is done.
	givesVerdict bool
	// atLimit is the server that answers its calls past a limit. Without one they are refused.
	atLimit string
	work    func(context.Context, assignment) (delivery, error)
}

// assignment is one agent's turn at one task.
type assignment struct {
	task     task
	repo     string
	records  string // a folder for transcripts
	modelURL string
}

// delivery is what an agent left.
type delivery struct {
	files    rivals.Files
	saidDone bool
	ending   string // a few words
}

func (l *lab) chooseAgents() error {
	l.agents = []agent{{name: "code-runner", version: version, givesVerdict: true, atLimit: l.closing.URL(), work: l.runJob}}
	for _, named := range []struct {
		rival         rivals.Rival
		flag, program string
	}{{rivals.Mini, "--mini", l.options.mini}, {rivals.Aider, "--aider", l.options.aider}} {
		install := named.rival.HowToInstall(named.flag)
		if named.program == "" {
			l.absent = append(l.absent, fmt.Sprintf("Without %s. To compare with it: %s", named.rival.Name, install))
			continue
		}
		rival, err := named.rival.At(named.program)
		switch {
		case err != nil:
			return fmt.Errorf("%w; run %s", err, install)
		case l.server.API != config.APIOpenAIChat:
			return fmt.Errorf("%s needs a backend whose api is %s, not %s", named.flag, config.APIOpenAIChat, l.server.API)
		case l.cfg.Sandbox.Mode == config.ModeNone:
			return fmt.Errorf("%s runs a model's commands, so it needs sandbox.mode: %s", named.flag, config.ModeNamespaces)
		}
		l.agents = append(l.agents, l.rivalAgent(rival))
	}
	return nil
}

func (l *lab) rivalAgent(rival rivals.Rival) agent {
	work := func(ctx context.Context, a assignment) (delivery, error) {
		done, err := l.host.Run(ctx, rival, rivals.Turn{
			Task: a.task.Task, Repo: a.repo, Model: l.server.Model, URL: a.modelURL, Timeout: l.options.limits.Time + overtime,
		})
		saveErr := os.WriteFile(filepath.Join(a.records, "output.txt"), []byte(done.Combined), 0o644)
		return delivery{files: done.Files, saidDone: done.SaidDone, ending: fmt.Sprintf("exit status %d", done.ExitCode)}, errors.Join(err, saveErr)
	}
	return agent{name: rival.Name, version: rival.Version, givesVerdict: rival.GivesVerdict(), work: work}
}

// runJob is code-runner's work: a job that lands. It has no blind test, since the
// eval scores every agent in the same way afterwards.
func (l *lab) runJob(ctx context.Context, a assignment) (delivery, error) {
	jobs, err := service.OpenLocal(l.jobConfig(a.modelURL), nil)
	if err != nil {
		return delivery{}, err
	}
	text, err := json.Marshal(proto.Job{
		TaskID: a.task.name, Prompt: a.task.Prompt, Cwd: a.repo, Allowlist: a.task.Allowlist,
		DefinitionOfDone: &proto.Check{Command: a.task.Check}, ApplyToSource: true, AllowNoBlindTests: true,
		MaxRounds: l.options.rounds, TimeoutSeconds: int((l.options.limits.Time + overtime).Seconds()), OutputDir: a.records,
	})
	if err != nil {
		return delivery{}, err
	}
	outcome, err := jobs.Run(ctx, service.Job{Text: text}, nil)
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return delivery{}, err
	}
	// The relay knows whose fault an unavailable backend is.
	if outcome.Status == proto.StatusError && outcome.Reason != proto.ReasonBackendUnavailable {
		return delivery{}, fmt.Errorf("%s: %s", outcome.Reason, outcome.Error)
	}
	files, err := rivals.ReadFiles(a.repo)
	ending := fmt.Sprintf("%s in round %d", cmp.Or(string(outcome.Reason), "landed"), outcome.Rounds)
	return delivery{files: files, saidDone: outcome.Status == proto.StatusPass, ending: ending}, err
}

// jobConfig has one backend, which leads to the relay. The key and the retries are the relay's.
func (l *lab) jobConfig(relayURL string) *config.Config {
	backend := l.backend
	backend.BaseURL = relayURL
	backend.APIKeyEnv = ""
	backend.Headers = nil
	backend.IdleTimeout = patience
	cfg := *l.cfg
	cfg.Backends = map[string]config.Backend{"eval": backend}
	cfg.DefaultBackend = "eval"
	cfg.StateDir = filepath.Join(l.scratch, "state")
	return &cfg
}
