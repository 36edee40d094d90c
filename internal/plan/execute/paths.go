package execute

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
)

// Root is the folder that a plan works in: cwd, else its repo_root, else the current one.
func Root(p *plan.Plan, cwd string) (string, error) {
	if cwd == "" {
		cwd = declaredRoot(p)
	}
	root, err := filepath.Abs(cwd)
	if err != nil {
		return "", fmt.Errorf("find the current folder: %w", err)
	}
	return hostpath.Real(root), nil
}

func declaredRoot(p *plan.Plan) string {
	if p.Root == "" {
		return ""
	}
	return hostpath.From(filepath.Dir(p.Path), expand(p.Root, variables(p, nil)))
}

// cwd is a task's folder. One inside the plan's repo_root moves with --cwd.
func (r *run) cwd(t *plan.Task) string {
	dir := hostpath.From(r.root, expand(t.Job.Cwd, variables(r.plan, t)))
	if rel, err := filepath.Rel(declaredRoot(r.plan), dir); err == nil && filepath.IsLocal(rel) && !hostpath.Within(dir, r.root) {
		return filepath.Join(r.root, rel)
	}
	return dir
}

// repo is a task's repo, if it has one, with a path made absolute.
func (r *run) repo(t *plan.Task) string {
	repo := expand(t.Job.Repo, variables(r.plan, t))
	if repo == "" || strings.Contains(repo, ":") {
		return repo
	}
	return hostpath.From(r.root, repo)
}

// digest ties a record to what the task does, and to where it does that.
func (r *run) digest(t *plan.Task) string { return r.digests[t] }

// variables are the plan's and then, unless t is nil, the task's, all expanded.
func variables(p *plan.Plan, t *plan.Task) map[string]string {
	shared, all := map[string]string{}, map[string]string{}
	for name, value := range p.Env {
		shared[name] = expand(value, nil)
		all[name] = shared[name]
	}
	if t != nil {
		for name, value := range t.Job.Env {
			all[name] = expand(value, shared)
		}
	}
	return all
}

var variable = lazyregexp.New(`\$\{(\w+)(?::?-([^{}]*(?:\{[^{}]*\}[^{}]*)*))?\}|\$([A-Za-z_]\w*)`)

// expand fills in ${VAR}, ${VAR:-default} and $VAR from env and then from this
// process. No shell reads the text, and a $WORD that names no variable stays.
func expand(text string, env map[string]string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		match := variable.FindStringSubmatch(reference)
		name := cmp.Or(match[1], match[3])
		if value := cmp.Or(env[name], os.Getenv(name)); value != "" {
			return value
		}
		if match[3] != "" {
			return reference
		}
		return expand(match[2], env)
	})
}
