// Package doctor checks that a host can run jobs, and says how to fix what it lacks.
package doctor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// answerTimeout is how long a program or a server has to answer. A model has its backend's idle_timeout.
const answerTimeout = 15 * time.Second

// Status is how one check came out.
type Status string

// The statuses. A Warning limits what jobs can do; Failed stops them.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Finding is one check, as `doctor --json` prints it. Fix is empty when all is
// well, or when Detail holds it.
type Finding struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func healthy(name, detail string) Finding { return Finding{Name: name, Status: OK, Detail: detail} }

func warning(name string, p *problem.Problem) Finding {
	return Finding{Name: name, Status: Warning, Detail: p.Cause, Fix: p.Fix}
}

func failed(name string, p *problem.Problem) Finding {
	return Finding{Name: name, Status: Failed, Detail: p.Cause, Fix: p.Fix}
}

// Report is every finding, in a fixed order. OK means that none failed.
type Report struct {
	SchemaVersion int       `json:"schema_version"`
	OK            bool      `json:"ok"`
	Findings      []Finding `json:"findings"`
}

// Options are what the command line adds to the config.
type Options struct {
	NATSURL  string
	NoTokens bool // leaves out the checks that call a model
}

// Examine runs the checks side by side. It contacts only the servers that cfg or o name.
func Examine(ctx context.Context, cfg *config.Config, o Options) Report {
	checks := []func() []Finding{
		func() []Finding { return []Finding{checkGit(ctx), checkLFS(ctx), checkBash(ctx)} },
		func() []Finding { return checkStateAndSandbox(ctx, cfg) },
		func() []Finding { return checkDefaultBackend(cfg) },
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Backends)) {
		checks = append(checks, func() []Finding { return checkBackend(ctx, name, cfg.Backends[name], o.NoTokens) })
	}
	for _, entry := range cfg.Forges {
		checks = append(checks, func() []Finding { return []Finding{checkForge(ctx, entry)} })
	}
	checks = append(checks, func() []Finding { return checkNATS(ctx, cfg, o.NATSURL) })

	found := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { found[i] = check() })
	}
	running.Wait()
	findings := slices.Concat(found...)
	anyFailed := slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Failed })
	return Report{SchemaVersion: proto.SchemaVersion, OK: !anyFailed, Findings: findings}
}
