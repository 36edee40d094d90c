package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
)

// snapshotCommit is a commit and its tree.
type snapshotCommit struct{ hash, tree string }

// standInObjects is the object store of a stand-in.
type standInObjects struct {
	layers   stack
	root     string            // the commit with which history begins, and that the branches name
	replaced map[string]string // the commits that git is to read as others
}

// gatherObjects packs what one command may read. A commit that has hidden files keeps its
// hash, but git is told to read in its place a twin that lacks them. Their content is in no pack.
func (t *Task) gatherObjects(ctx context.Context, blind bool) (standInObjects, error) {
	shared, err := t.packBase(ctx)
	if err != nil {
		return standInObjects{}, err
	}
	objects := standInObjects{layers: stack{shared}, root: t.spec.Base, replaced: map[string]string{}}
	visible := t.standIn.visible
	var commits, trees []string
	if visible.hash != t.spec.Base {
		if blind {
			trees = append(trees, t.baseTree)
		} else {
			objects.replaced[t.spec.Base] = visible.hash
			commits = append(commits, visible.hash)
		}
	}
	var history []string
	if head := t.standIn.commit; head != "" {
		commit, err := t.source.mirror.Objects.Commit(head)
		if err != nil {
			return standInObjects{}, err
		}
		objects.root = commit.Parent
		history = slices.DeleteFunc([]string{head, commit.Parent}, func(hash string) bool { return hash == t.spec.Base })
	}
	for _, hash := range history {
		shown, err := t.shownAs(ctx, hash, blind)
		if err != nil {
			return standInObjects{}, err
		}
		if shown.hash != hash {
			objects.replaced[hash] = shown.hash
		}
		commits = append(commits, hash, shown.hash)
		trees = append(trees, shown.tree)
	}
	if len(commits)+len(trees) == 0 {
		return objects, nil
	}
	own := t.layer("objects-" + statedir.Key(append(commits, trees...)...))
	objects.layers = append(objects.layers, own)
	if hostpath.Exists(own) {
		return objects, nil
	}
	listed, err := t.source.listObjects(ctx, append(trees, "^"+visible.tree)...)
	if err != nil {
		return standInObjects{}, err
	}
	return objects, t.source.pack(ctx, own, append(commits, listed...))
}

// packBase returns a layer with the base commit, its trees and its visible files.
// Tasks that hide the same files of a pooled checkout share it.
func (t *Task) packBase(ctx context.Context) (layer string, err error) {
	if t.standIn.visible.hash == "" {
		t.standIn.visible, err = t.shownAs(ctx, t.spec.Base, false)
		if err != nil {
			return "", err
		}
	}
	tree := t.standIn.visible.tree
	layer = filepath.Join(t.slot.packs(), tree)
	unlock, err := statedir.Lock(ctx, layer+lockSuffix)
	if err != nil {
		return "", err
	}
	defer unlock()
	if hostpath.Exists(layer) {
		return layer, nil
	}
	objects, err := t.source.listObjects(ctx, tree)
	if err != nil {
		return "", err
	}
	if tree != t.baseTree { // for the libraries that know nothing of twins
		folders, err := t.source.listObjects(ctx, "--filter=blob:none", t.baseTree)
		if err != nil {
			return "", err
		}
		objects = append(objects, folders...)
	}
	empty, err := t.source.mirror.Objects.WriteBlob(nil) // what an intent to add stands for
	if err != nil {
		return "", err
	}
	return layer, t.source.pack(ctx, layer, append(objects, t.spec.Base, empty.String()))
}

// shownAs returns a commit itself, or its twin if it has files that must stay hidden.
func (t *Task) shownAs(ctx context.Context, hash string, blind bool) (snapshotCommit, error) {
	objects := t.source.mirror.Objects
	commit, err := objects.Commit(hash)
	if err != nil || blind {
		return snapshotCommit{hash: hash, tree: commit.Tree}, err
	}
	differing, err := objects.Diff(t.baseTree, commit.Tree)
	if err != nil {
		return snapshotCommit{}, err
	}
	var deletions []git.Change
	entries := objects.Tree(commit.Tree)
	for _, path := range text.Unique(slices.Concat(t.hidden, git.Paths(differing))) {
		if !t.spec.Hidden.Allows(path) {
			continue
		}
		entry, err := entries.Lookup(path)
		if err != nil {
			return snapshotCommit{}, err
		}
		if entry.Exists() && !entry.IsDir() { // unless it is a submodule's
			deletions = append(deletions, git.Change{Path: path, Old: entry})
		}
	}
	if len(deletions) == 0 {
		return snapshotCommit{hash: hash, tree: commit.Tree}, nil
	}
	tree, err := objects.Rewrite(commit.Tree, deletions)
	if err != nil {
		return snapshotCommit{}, err
	}
	mirror := t.source.mirror.Git()
	original, err := mirror.Feed(ctx, nil, "cat-file", "commit", hash)
	if err != nil {
		return snapshotCommit{}, err
	}
	twin, err := mirror.Feed(ctx, []byte(strings.Replace(string(original), commit.Tree, tree, 1)), "hash-object", "-w", "--literally", "-t", "commit", "--stdin")
	return snapshotCommit{hash: strings.TrimSpace(string(twin)), tree: tree}, err
}

// listObjects lists trees of the mirror with all that they hold, as git rev-list takes them.
func (s *Source) listObjects(ctx context.Context, args ...string) ([]string, error) {
	out, err := s.mirror.Git().Run(ctx, append([]string{"rev-list", "--objects", "--no-object-names"}, args...)...)
	return strings.Fields(out), err
}

// pack makes a layer whose .git holds objects of the mirror. The layer appears whole or not at all.
func (s *Source) pack(ctx context.Context, layer string, objects []string) error {
	unfinished := layer + ".new"
	dir := filepath.Join(unfinished, ".git", "objects", "pack")
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Git writes a pack among its own objects and then renames it, which fails across volumes. So it only borrows the mirror's.
	repo := s.mirror.Git()
	borrowed := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(repo.Dir, "objects"))
	repo = repo.With("GIT_OBJECT_DIRECTORY="+filepath.Dir(dir), `GIT_ALTERNATE_OBJECT_DIRECTORIES="`+borrowed+`"`)
	names, err := repo.Set("core.fsync=none").Feed(ctx, []byte(strings.Join(objects, "\n")+"\n"),
		"pack-objects", "--quiet", "--window=0", "--compression=1", filepath.Join(dir, "pack"))
	if err != nil {
		return fmt.Errorf("copy objects from the mirror: %w", err)
	}
	for _, name := range strings.Fields(string(names)) {
		// In a partial clone, this mark excuses the objects that the pack refers to and lacks.
		if err := os.WriteFile(filepath.Join(dir, "pack-"+name+".promisor"), nil, 0o644); err != nil {
			return err
		}
	}
	return os.Rename(unfinished, layer)
}
