package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// Builds run git, so commands get a stand-in for .git: the base commit marked
// shallow, its trees and its index. It has no other commit, and no file's content
// but what lend adds, so neither history nor a hidden file can be read from it.
const standInConfig = `[core]
	repositoryformatversion = 0
	checkStat = minimal
	trustCtime = false
[gc]
	auto = 0
[user]
	name = code-runner
	email = code-runner@localhost
`

// newStandIn empties a slot's stand-in, but for the index, and points it at commit.
func newStandIn(in *slot, commit string) error {
	dir := filepath.Join(in.standIn(), ".git")
	if err := os.RemoveAll(filepath.Join(dir, "objects")); err != nil {
		return err
	}
	for _, folder := range []string{"objects/pack", "refs/heads"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o755); err != nil {
			return err
		}
	}
	for name, text := range map[string]string{"HEAD": commit + "\n", "shallow": commit + "\n", "config": standInConfig} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) packTrees(ctx context.Context, in *slot, commit string) error {
	top, err := s.mirror.Objects.Commit(commit)
	if err != nil {
		return err
	}
	listing, err := s.mirror.Git().Feed(ctx, nil, "ls-tree", "-r", "-d", "-z", top.Tree)
	if err != nil {
		return err
	}
	objects := []string{commit, top.Tree}
	for _, record := range git.SplitZ(listing) {
		if fields := strings.Fields(record); fields[1] == "tree" {
			objects = append(objects, fields[2])
		}
	}
	return s.pack(ctx, in.standIn(), objects)
}

// pack copies objects from the mirror to the .git of a layer.
func (s *Source) pack(ctx context.Context, layer string, objects []string) error {
	dir := filepath.Join(layer, ".git", "objects", "pack")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	_, err := s.mirror.Git().Set("core.fsync=none").Feed(ctx, []byte(strings.Join(objects, "\n")+"\n"),
		"pack-objects", "--quiet", "--window=0", "--compression=1", filepath.Join(dir, "pack"))
	if err != nil {
		return fmt.Errorf("copy objects to the stand-in for .git: %w", err)
	}
	return nil
}

// missingBlob is how git complains of content that the stand-in lacks.
var missingBlob = regexp.MustCompile(`(unable to read|bad object) [^\n]*[0-9a-f]{40}`)

// lend adds the base's content of visible files to the task's stand-in, which
// git diff needs of any file that was touched. It reports whether any was new.
func (t *Task) lend(ctx context.Context, paths []string) (bool, error) {
	var blobs []string
	for _, path := range paths {
		if t.lent[path] || t.spec.Hidden.Allows(path) || !hostpath.Exists(filepath.Join(t.slot.files(), path)) {
			continue
		}
		t.lent[path] = true
		entry, err := t.source.mirror.Objects.Lookup(t.baseTree, path)
		if err != nil {
			return false, err
		}
		if entry.Exists() && !entry.IsDir() && !slices.Contains(t.slot.Submodules, path) {
			blobs = append(blobs, entry.Hash.String())
		}
	}
	if len(blobs) == 0 {
		return false, nil
	}
	return true, t.source.pack(ctx, t.layer(supportLayer), blobs)
}

// skipInIndex gives the masking layer an index in which the hidden files do not
// count as deleted.
func (t *Task) skipInIndex(ctx context.Context, hidden []string) error {
	index := filepath.Join(t.layer(maskLayer), ".git", "index")
	original, err := os.Stat(t.slot.index())
	if err != nil {
		return err
	}
	if err := copyFile(t.slot.index(), index); err != nil {
		return err
	}
	_, err = standalone(filepath.Dir(t.slot.index()), t.slot.files()).With("GIT_INDEX_FILE="+index).
		Feed(ctx, git.JoinZ(hidden), "update-index", "--skip-worktree", "-z", "--stdin")
	if err != nil {
		return err
	}
	// Git looks into files that are as new as the index, so its age must not change.
	return os.Chtimes(index, original.ModTime(), original.ModTime())
}
