package preflight

import (
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// checkHost compares what the job asks for with what this host offers.
func (r *Report) checkHost(cfg *config.Config) {
	if r.job.Network != proto.NetworkNone && !cfg.Sandbox.AllowNetwork {
		r.refuse(proto.ReasonInvalidJob, "network", fmt.Sprintf("the job asks for network: %s, which this host does not allow", r.job.Network),
			"set sandbox.allow_network: true in the host's config, or remove network from the job")
	}
	if !r.checkBackend(cfg, "backend", cfg.BackendNameFor(r.job)) {
		return
	}
	if r.job.Role == proto.RoleTests { // the jobs that follow it would be refused only once it was paid for
		for _, role := range []proto.Role{proto.RoleBlindTests, proto.RoleChange} {
			r.checkBackend(cfg, "backend", cfg.BackendNameFor(&proto.Job{Role: role, Backend: r.job.Backend}))
		}
	}
	for i, name := range r.job.EscalationChain {
		r.checkBackend(cfg, fmt.Sprintf("escalation_chain[%d]", i), name)
	}
}

// checkBackend reports whether the host has any backend at all.
func (r *Report) checkBackend(cfg *config.Config, field, name string) bool {
	canonical, backend, err := cfg.Backend(name)
	noBackend := errors.Is(err, config.ErrNoBackend)
	switch {
	case noBackend && r.job.Patch != "":
		r.warn("backend", "", "no model backend is configured, so the job can pass only by its patch")
	case err != nil:
		fault := problem.From(err)
		f := r.refusalAt(proto.ReasonInvalidJob, field, fault.Cause, fault.Fix)
		f.noModel = true
		if _, _, err := cfg.Backend(""); err == nil && field == "backend" {
			r.mend(f, "backend", nil)
		} else {
			r.add(f)
		}
	case r.job.MaxCostUSD > 0 && backend.Price == nil:
		r.refuse(proto.ReasonInvalidJob, "max_cost_usd", fmt.Sprintf("the backend %s has no price, so a cost limit cannot be enforced", canonical),
			"give the backend a price in the host's config, or use max_tokens instead")
	}
	return !noBackend
}
