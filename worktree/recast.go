package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/mirror"
)

// recast holds those files of the base that a checkout writes in another form under the
// change's .gitattributes. Commands see them so, though they are no part of the change.
// It is never changed in place.
type recast struct {
	dir   string // where the files are
	paths map[string]bool
}

// checkoutAttributes are those that decide what a checkout writes. The filter comes first.
var checkoutAttributes = []string{"filter", "text", "crlf", "eol", "ident", "working-tree-encoding"}

// followAttributes makes commands see the base's files as the change's attributes would have them.
func (t *Task) followAttributes(ctx context.Context) error {
	r, err := t.recastFor(ctx, t.changedFile, t.editedPaths())
	if err != nil {
		return fmt.Errorf("apply the change's .gitattributes to the other files: %w", err)
	}
	t.useRecast(r)
	return nil
}

func (t *Task) useRecast(r recast) {
	t.stale = t.stale || r.dir != t.intake.recast.dir
	t.intake.recast = r
}

// refuseBrokenAttributes refuses writes to .gitattributes with which git could not check out the tree.
func (t *Task) refuseBrokenAttributes(ctx context.Context, accepted writes, refusals map[string]*DeniedError) error {
	_, err := t.recastFor(ctx, t.treeWith(accepted), slices.AppendSeq(t.editedPaths(), maps.Keys(accepted)))
	failed, isGits := errors.AsType[*git.Error](err)
	if !isGits {
		return err
	}
	for at := range accepted {
		if path.Base(at) == attributesFile {
			refusals[at] = t.deny(at, fmt.Sprintf("git cannot check out the other files with these attributes (%s)", failed.Output))
			delete(accepted, at)
		}
	}
	return nil
}

// recastFor returns the recast of a tree that differs from the base at most at some
// paths. It starts git only if one of those is a .gitattributes, and once for the same rules.
func (t *Task) recastFor(ctx context.Context, in tree, paths []string) (recast, error) {
	changed := map[string]file{}
	for _, at := range paths {
		if path.Base(at) == attributesFile && in(at) != t.baseFile(at) {
			changed[at] = in(at)
		}
	}
	if len(changed) == 0 {
		return recast{}, nil
	}
	key := fmt.Sprintf("%#v", changed) // fmt sorts a map's keys
	if r, known := t.intake.recasts[key]; known {
		return r, nil
	}
	files, err := t.filesUnder(ctx, changed)
	if err != nil {
		return recast{}, err
	}
	s, err := t.newSketch(ruleFiles(in, attributesFile, git.Paths(files))) // it lasts as long as the task
	if err != nil {
		return recast{}, err
	}
	files, err = t.withOtherAttributes(ctx, s, files)
	if err != nil {
		return recast{}, err
	}
	r := t.gitIn(s)
	if t.runnable(conversion{filter: mirror.LargeFiles}) != nil { // a clone made on this host would have no such filter
		r = r.Set("filter.lfs.process=", "filter.lfs.required=false")
	}
	if err := checkOutAll(ctx, r, files); err != nil {
		return recast{}, err
	}
	made := recast{dir: s.files(), paths: map[string]bool{}}
	for _, at := range git.Paths(files) {
		if _, revealed := t.intake.revealed[at]; revealed || !same(stack{made.dir}.at(at), t.base().at(at)) {
			made.paths[at] = true
		}
	}
	t.intake.recasts[key] = made
	return made, nil
}

// filesUnder lists the base's regular files on which some files of rules may bear. It leaves
// those files themselves out, since git would read their old rules from the index.
func (t *Task) filesUnder(ctx context.Context, rules map[string]file) ([]git.Change, error) {
	index, err := git.ReadIndex(ctx, t.source.git(t.slot), nil)
	if err != nil {
		return nil, err
	}
	var folders []string
	for at := range rules {
		folders = append(folders, "/"+parent(at))
	}
	var files []git.Change
	for at, staged := range index {
		if _, isRules := rules[at]; !isRules && staged.IsRegular() && hostpath.WithinAny("/"+at, folders) {
			files = append(files, git.Change{Path: at, New: staged.Entry})
		}
	}
	return files, nil
}

// withOtherAttributes keeps those of the base's files that a sketch's rules may have checked out otherwise.
func (t *Task) withOtherAttributes(ctx context.Context, s sketch, files []git.Change) ([]git.Change, error) {
	before, err := git.AttributeStates(ctx, t.source.git(t.slot), git.Paths(files), checkoutAttributes...)
	if err != nil {
		return nil, err
	}
	after, err := git.AttributeStates(ctx, t.gitIn(s), git.Paths(files), checkoutAttributes...)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(files, func(f git.Change) bool {
		was, is := before[f.Path], after[f.Path]
		if _, revealed := t.intake.revealed[f.Path]; revealed { // it stays decrypted while it has its filter
			return was[0] == is[0]
		}
		return slices.Equal(was, is)
	}), nil
}

// linkInto puts the files into a layer, but for those that have been edited.
func (r recast) linkInto(layer string, edits map[string]file) error {
	for at := range r.paths {
		if _, edited := edits[at]; edited {
			continue
		}
		host := filepath.Join(layer, at)
		if err := os.MkdirAll(filepath.Dir(host), 0o755); err != nil {
			return err
		}
		if err := os.Link(filepath.Join(r.dir, at), host); err != nil {
			return err
		}
	}
	return nil
}
