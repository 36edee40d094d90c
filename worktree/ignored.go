package worktree

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// Ignored files are held back in case a later rule lets them in, but not a whole build's worth.
const (
	mostHeldAtOnce = 200
	maxHeld        = 16 << 20
)

// ignoreSpecial matches what must be escaped in an ignore rule.
var ignoreSpecial = lazyregexp.New(`[\\*?\[ ]`)

// ignored returns those of files and folders that git would ignore once the writes are made.
//
// The rules are the user's own, and those of the tree that would be committed. A .gitignore
// that cannot be committed counts only if it ignores itself in a folder that the tree
// lacks, which is how tools mark their caches.
func (t *Task) ignored(ctx context.Context, all writes, files, folders []string) ([]string, error) {
	paths := slices.Concat(files, folders)
	if len(paths) == 0 {
		return nil, nil
	}
	if err := t.sync(); err != nil {
		return nil, err
	}
	var markers []string
	lasting := t.treeWith(all)
	rules := ruleFiles(func(at string) file {
		if f := lasting(at); !f.deleted() {
			return f
		}
		f := t.looseRules(all, at)
		if f.isRegular() {
			markers = append(markers, at)
		}
		return f
	}, ignoreFile, paths)

	ignored, err := t.askIgnored(ctx, rules, slices.Concat(files, markers), nil)
	if err != nil {
		return nil, err
	}
	had := len(rules)
	for _, marker := range markers {
		if !ignored[marker] {
			delete(rules, marker)
		}
	}
	if len(rules) < had {
		ignored, err = t.askIgnored(ctx, rules, files, nil)
		if err != nil {
			return nil, err
		}
	}
	asFolders, err := t.ignoredFolders(ctx, rules, folders)
	return slices.DeleteFunc(paths, func(path string) bool { return !ignored[path] && !slices.Contains(asFolders, path) }), err
}

// ignoredFolders returns those of folders that git ignores, or whose contents it does, as by dist/*.
func (t *Task) ignoredFolders(ctx context.Context, rules map[string]file, folders []string) ([]string, error) {
	const anyFile = "code-runner-probe"
	asked := slices.Clone(folders)
	for _, folder := range folders {
		asked = append(asked, path.Join(folder, anyFile), path.Join(parent(folder), anyFile))
	}
	ignored, err := t.askIgnored(ctx, rules, asked, folders)
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		// A rule that ignores such a file beside the folder too says nothing of the folder.
		return !ignored[folder] && (!ignored[path.Join(folder, anyFile)] || ignored[path.Join(parent(folder), anyFile)])
	}), err
}

// looseRules returns a .gitignore that is no part of the change, if it may mark a cache.
func (t *Task) looseRules(all writes, at string) file {
	w, written := all[at]
	held, isHeld := t.held[at]
	switch {
	case isHeld && !written:
		return held
	case t.tracked().at(parent(at)).exists():
		return file{}
	case !written:
		w = write{from: t.view().at(at)} // setup may have made it
	}
	f, _ := w.load()
	return f
}

// askIgnored asks git about paths, of which some are to be taken for folders.
func (t *Task) askIgnored(ctx context.Context, rules map[string]file, paths, folders []string) (map[string]bool, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	s, err := t.newSketch(rules)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	for _, folder := range folders {
		_ = os.MkdirAll(filepath.Join(s.files(), folder), 0o755) // a file of rules may have its place
	}
	found, err := git.Ignored(ctx, t.gitIn(s), paths)
	ignored := map[string]bool{}
	for _, path := range found {
		ignored[path] = true
	}
	return ignored, err
}

// holdBack sets the ignored writes aside, and returns those that were part of the change until now.
func (t *Task) holdBack(all writes, refusals map[string]*DeniedError) (left []string) {
	held := maps.Clone(t.held) // snapshots share the old one
	if held == nil {
		held = map[string]file{}
	}
	var ignored []string
	for at, w := range all {
		delete(held, at)
		if refusal := refusals[at]; refusal != nil && refusal.Why == whyIgnored && !w.deletes() {
			ignored = append(ignored, at)
		}
	}
	room := int64(maxHeld)
	for _, f := range held {
		room -= int64(len(f.content))
	}
	slices.Sort(ignored)
	for _, at := range ignored {
		w := all[at]
		if _, edited := t.edits[at]; edited {
			t.put(at, file{})
			left = append(left, at)
		}
		wanted := t.writable(at) && (len(ignored) <= mostHeldAtOnce || !w.from.exists())
		marksCache := path.Base(at) == ignoreFile && !t.base().at(parent(at)).exists()
		if !wanted && !marksCache || w.size() > room || compiledKind(w.head()) != "" {
			continue
		}
		if f, err := w.load(); err == nil {
			held[at] = f
			room -= w.size()
		}
	}
	t.held = held
	return left
}
