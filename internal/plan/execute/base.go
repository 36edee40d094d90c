package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/hostpath"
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
	b := base{cwd: r.cwd(t), repo: r.repo(t), branch: cmp.Or(t.Job.Branch, r.progress.branches()[r.source(ctx, t)])}
	for _, earlier := range r.graph.Ancestors(t) {
		rec := r.progress.record(earlier.ID)
		patches := r.patchesOf(earlier)
		// A task that landed on its target_branch takes those that follow it there.
		diverted := hasTarget(earlier) && len(rec.Commits) > 0 && earlier.Job.Branch == t.Job.Branch
		if len(patches) == 0 && !diverted || r.source(ctx, earlier) != r.source(ctx, t) {
			continue
		}
		b.patches = append(b.patches, patches...)
		if diverted {
			b.branch = rec.Branch
		}
	}
	b.patches = text.Unique(append(b.patches, r.declaredPatches(t)...))
	if len(b.patches) > 0 {
		b.key = statedir.Key(b.patches...)
		b.patches = r.unlanded(b.patches)
	}
	return b
}

// patchesOf returns what a task that has passed hands on.
func (r *run) patchesOf(t *plan.Task) []string {
	patches := r.declaredPatches(t)
	if rec := r.progress.record(t.ID); rec.Status == Passed && rec.Patch != "" && rec.Digest == r.digest(t) {
		patches = append(patches, rec.Patch)
	}
	return patches
}

func (r *run) declaredPatches(t *plan.Task) (patches []string) {
	for _, patch := range t.Job.BasePatches {
		if !isText(patch) {
			patch = hostpath.From(r.cwd(t), patch)
		}
		patches = append(patches, patch)
	}
	return patches
}

func isText(patch string) bool { return strings.Contains(patch, "\n") }

// unlanded leaves out the patches that have landed with a later task, or that a person has committed.
func (r *run) unlanded(patches []string) []string {
	return slices.DeleteFunc(patches, r.hasLanded)
}

func (r *run) hasLanded(patch string) bool { return r.progress.commitWith(patch) != "" }

// source names a task's repository, whichever of its folders the task works in.
func (r *run) source(ctx context.Context, t *plan.Task) string {
	at := [2]string{r.cwd(t), r.repo(t)}
	if name, known := r.sources.Load(at); known {
		return name.(string)
	}
	name, err := worktree.SourceName(context.WithoutCancel(ctx), worktree.Location{Cwd: at[0], Repo: at[1]})
	if err != nil { // a job will say why, or else only the workers can reach it
		name = cmp.Or(at[1], at[0])
	}
	r.sources.Store(at, name)
	return name
}

// readPatches returns the content of patches, each of which is a file or a text.
func readPatches(names []string) (patches [][]byte, err error) {
	for _, name := range names {
		data := []byte(name)
		if !isText(name) {
			data, err = contract.ReadPatchFile(name, contract.MaxPatchesBytes)
		}
		if err != nil {
			return nil, fmt.Errorf("read a patch: %w", err)
		}
		patches = append(patches, data)
	}
	return patches, nil
}

// open applies a base's patches. The caller closes the series.
func (b base) open(ctx context.Context, stateDir string) (*worktree.Series, error) {
	patches, err := readPatches(b.patches)
	if err != nil {
		return nil, err
	}
	state, err := statedir.Open(stateDir)
	if err != nil {
		return nil, err
	}
	return worktree.NewStore(state, nil).OpenSeries(ctx, worktree.Location{Cwd: b.cwd, Repo: b.repo}, b.branch, patches)
}
