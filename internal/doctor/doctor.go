// Package doctor checks that a host can run jobs, and says how to fix what it lacks.
package doctor

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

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

// Examine runs the checks side by side. It contacts only the servers that cfg or
// natsURL name, and spends no tokens.
func Examine(ctx context.Context, cfg *config.Config, natsURL string) Report {
	checks := []func() []Finding{
		func() []Finding { return []Finding{checkGit(ctx), checkLFS(ctx), checkBash(ctx)} },
		func() []Finding { return checkStateAndSandbox(ctx, cfg) },
		func() []Finding { return checkDefaultBackend(cfg) },
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Backends)) {
		checks = append(checks, func() []Finding { return []Finding{checkBackend(ctx, name, cfg.Backends[name])} })
	}
	checks = append(checks, func() []Finding { return checkNATS(ctx, cfg, natsURL) })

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
