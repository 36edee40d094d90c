package execute

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/worktree"
)

// base is what a task starts from: a branch, and the changes that have not landed on it.
type base struct {
	cwd, repo, branch string
	patches           []string // each a file or a patch's text
	// key identifies all the patches that the task rests on, landed since or not.
	key string
}

// baseOf gathers the changes of the tasks that t follows in the same repository.
func (r *run) baseOf(ctx context.Context, t *plan.Task) base {
	b := base{cwd: r.cwd(t), repo: r.repo(t), branch: t.Job.Branch}
	for _, earlier := range r.graph.Ancestors(t) {
		rec, patches := r.record(earlier.ID), r.patchesOf(earlier)
		diverted := earlier.Job.TargetBranch != "" && len(rec.Commits) > 0 && earlier.Job.Branch == t.Job.Branch
		if (len(patches) > 0 || diverted) && r.source(ctx, earlier) == r.source(ctx, t) {
			if b.patches = append(b.patches, patches...); diverted {
				b.branch = rec.Branch
			}
		}
	}
	if b.patches = text.Unique(append(b.patches, r.declaredPatches(t)...)); len(b.patches) > 0 {
		b.key, b.patches = statedir.Key(b.patches...), r.unlanded(b.patches)
	}
	return b
}

// patchesOf returns what a task that has passed hands on.
func (r *run) patchesOf(t *plan.Task) []string {
	patches := r.declaredPatches(t)
	if rec := r.record(t.ID); rec.Status == Passed && rec.Patch != "" && rec.Digest == r.digest(t) {
		patches = append(patches, rec.Patch)
	}
	return patches
}

func (r *run) declaredPatches(t *plan.Task) (patches []string) {
	for _, patch := range t.Job.BasePatches {
		if !isText(patch) {
			patch = absolute(r.cwd(t), patch)
		}
		patches = append(patches, patch)
	}
	return patches
}

func isText(patch string) bool { return strings.Contains(patch, "\n") }

// unlanded leaves out the patches that have landed along with a later task.
func (r *run) unlanded(patches []string) []string {
	carried := map[string]bool{}
	for _, rec := range r.all() {
		for _, key := range rec.Carried {
			carried[key] = true
		}
	}
	return slices.DeleteFunc(patches, func(patch string) bool { return carried[statedir.Key(patch)] })
}

// source names a task's repository, whichever of its folders the task works in.
func (r *run) source(ctx context.Context, t *plan.Task) string {
	at := [2]string{r.cwd(t), r.repo(t)}
	if name, known := r.sources.Load(at); known {
		return name.(string)
	}
	name, err := worktree.SourceName(context.WithoutCancel(ctx), worktree.Location{Cwd: at[0], Repo: at[1]})
	if err != nil { // a job will say why, unless only the workers have it
		return cmp.Or(at[1], at[0])
	}
	r.sources.Store(at, name)
	return name
}

// standing returns a task's evidence, if that still holds for the task as it is now.
func (r *run) standing(ctx context.Context, t *plan.Task) Evidence {
	rec := r.record(t.ID)
	holds := rec.Digest == r.digest(t)
	if holds && rec.Status == Passed && len(rec.Commits) == 0 {
		carried := rec.Patch != "" && len(r.unlanded([]string{rec.Patch})) == 0
		mustLand := rec.Patch != "" && r.lands(t)
		holds = carried || !mustLand && rec.Basis == r.baseOf(ctx, t).key
	}
	switch {
	case holds && (!t.Done || rec.Status == Passed || r.ran[t.ID]):
		return rec.Evidence
	case t.Done:
		return Evidence{Status: Passed, Notes: []string{"the plan marks it as done"}}
	}
	return Evidence{Status: Pending}
}

func (r *run) lands(t *plan.Task) bool {
	return t.Recipe == nil && !t.Runner.OnHost() && !t.Review && (r.Apply || t.Job.ApplyToSource)
}

// open applies a base's patches. The caller closes the series.
func (b base) open(ctx context.Context, stateDir string) (*worktree.Series, error) {
	var patches [][]byte
	for _, patch := range b.patches {
		if isText(patch) {
			patches = append(patches, []byte(patch))
			continue
		}
		data, err := os.ReadFile(patch)
		if err != nil {
			return nil, fmt.Errorf("read a patch: %w", err)
		}
		patches = append(patches, data)
	}
	state, err := statedir.Open(stateDir)
	if err != nil {
		return nil, err
	}
	return worktree.NewStore(state, nil).OpenSeries(ctx, worktree.Location{Cwd: b.cwd, Repo: b.repo}, b.branch, patches)
}

// combine writes, for each repository, one patch of all that passed and has not landed.
func (r *run) combine(ctx context.Context, c *Closure) {
	var sources []string
	bases := map[string]base{}
	for _, t := range r.graph.Order {
		patches := r.patchesOf(t)
		if len(patches) == 0 || c.Evidence[t.ID].Status != Passed {
			continue
		}
		if patches = r.unlanded(patches); len(patches) > 0 {
			source, b := r.source(ctx, t), r.baseOf(ctx, t)
			if _, seen := bases[source]; !seen {
				sources = append(sources, source)
			}
			b.patches = text.Unique(slices.Concat(bases[source].patches, b.patches, patches))
			bases[source] = b
		}
	}
	_ = os.Remove(r.product("combined.patch")) // an older one must not pass for this run's
	for i, source := range sources {
		path := r.product("combined.patch")
		if i > 0 {
			path = r.product(fmt.Sprintf("combined-%d.patch", i+1))
		}
		switch written, err := r.writeCombined(ctx, bases[source], path); {
		case err != nil:
			c.Warnings = append(c.Warnings, fmt.Sprintf("the patches for %s could not be combined (%v); make the tasks that change the same lines "+
				"depend on each other, or take each task's patch from its evidence", source, err))
		case written:
			c.CombinedPatch, c.Patches = cmp.Or(c.CombinedPatch, path), append(c.Patches, Patch{Source: source, Path: path})
		}
	}
}

func (r *run) writeCombined(ctx context.Context, b base, path string) (written bool, err error) {
	series, err := b.open(ctx, r.Config.StateDir)
	if err != nil {
		return false, err
	}
	defer series.Close()
	patch, err := series.Squashed(ctx)
	if err != nil || len(patch) == 0 {
		return false, err
	}
	return true, writeFile(path, patch)
}
