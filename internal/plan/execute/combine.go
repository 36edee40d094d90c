package execute

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/coderunner/code-runner/internal/text"
)

// combine writes, for each repository, one patch of all that passed and has not landed.
func (r *run) combine(ctx context.Context, c *Closure) {
	var sources []string
	bases := map[string]base{}
	for _, t := range r.graph.Order {
		patches := r.patchesOf(t)
		if len(patches) == 0 || c.Evidence[t.ID].Status != Passed {
			continue
		}
		patches = r.unlanded(patches)
		if len(patches) == 0 {
			continue
		}
		source := r.source(ctx, t)
		if _, seen := bases[source]; !seen {
			sources = append(sources, source)
		}
		b := r.baseOf(ctx, t)
		b.patches = text.Unique(slices.Concat(bases[source].patches, b.patches, patches))
		bases[source] = b
	}
	_ = os.Remove(r.progress.product("combined.patch")) // an older one must not pass for this run's
	for i, source := range sources {
		path := r.progress.product("combined.patch")
		if i > 0 {
			path = r.progress.product(fmt.Sprintf("combined-%d.patch", i+1))
		}
		written, err := r.writeCombined(ctx, bases[source], path)
		switch {
		case err != nil:
			c.Warnings = append(c.Warnings, fmt.Sprintf("the patches for %s could not be combined (%v); make the tasks that change the same lines "+
				"depend on each other, or take each task's patch from its evidence", source, err))
		case written:
			c.CombinedPatch = cmp.Or(c.CombinedPatch, path)
			c.Patches = append(c.Patches, Patch{Source: source, Path: path})
		}
	}
}

func (r *run) writeCombined(ctx context.Context, b base, path string) (written bool, err error) {
	series, err := b.open(ctx, r.options.Config.StateDir)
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
