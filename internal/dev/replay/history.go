package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/git"
)

// branch is where the jobs start and land.
const branch = "main"

// unusable says why a fix cannot measure anything.
type unusable string

func (u unusable) Error() string { return string(u) }

// history is one upstream fix, split in two, in a bare copy of its repository.
type history struct {
	fix     fix
	repo    git.Repo
	objects *git.Objects

	upstream string
	// base is the fix's parent plus tests. It is the tip of branch.
	base, baseTree string
	// tests and code are the fix's changes to test files, and to all others.
	tests, code []git.Change
}

// splitFix copies a fix and its ancestors. Git only reads the user's repository.
func (l *lab) splitFix(ctx context.Context, f fix) (*history, error) {
	// Without this variable, reading a partial clone can add objects to it.
	const readOnly = "GIT_NO_LAZY_FETCH=1"
	theirs := git.Repo{Dir: f.repoPath}.With(readOnly)
	upstream, err := theirs.Run(ctx, "rev-parse", "--verify", "--end-of-options", f.commit+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("cannot find the commit in %s; check both: %w", f.repoPath, err)
	}
	dir := filepath.Join(l.kept, "histories", digest(f.repoName, upstream))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	h := &history{fix: f, repo: gitIn(dir), upstream: upstream}
	if _, err := h.repo.Run(ctx, "init", "--bare", "--template=", "-b", branch); err != nil {
		return nil, err
	}
	// A refspec with a destination also brings the tags, which some builds read.
	if _, err := h.repo.With(readOnly).Run(ctx, "fetch", "--update-shallow", f.repoPath, "+"+upstream+":refs/replay/upstream"); err != nil {
		return nil, err
	}
	h.objects = git.OpenObjects(dir)
	if err := h.commitTests(); err != nil {
		return nil, err
	}
	_, err = h.repo.Run(ctx, "update-ref", "refs/heads/"+branch, h.base)
	return h, err
}

// commitTests makes the base.
func (h *history) commitTests() error {
	upstream, err := h.objects.Commit(h.upstream)
	if err != nil {
		return err
	}
	if upstream.Parent == "" {
		return unusable("it has no parent")
	}
	parent, err := h.objects.Commit(upstream.Parent)
	if err != nil {
		return fmt.Errorf("reading its parent, which a shallow clone may lack: %w", err)
	}
	changes, err := h.objects.Diff(parent.Tree, upstream.Tree)
	if err != nil {
		return err
	}
	for _, change := range changes {
		if h.fix.isTest(change.Path) {
			h.tests = append(h.tests, change)
		} else {
			h.code = append(h.code, change)
		}
	}
	if len(h.code) == 0 {
		return unusable("it changes nothing but tests; if it does, set test_paths")
	}
	settings, err := h.repositoryFile(parent.Tree)
	if err != nil {
		return err
	}
	h.baseTree, err = h.objects.Rewrite(parent.Tree, slices.Concat(h.tests, settings))
	if err != nil {
		return err
	}
	h.base, err = h.commit(h.baseTree, upstream.Parent, "Add the tests")
	return err
}

// repositoryFile returns the change that gives a tree the fix's carry, if it has one.
func (h *history) repositoryFile(tree string) ([]git.Change, error) {
	const name = ".code-runner.yaml"
	if len(h.fix.Carry) == 0 {
		return nil, nil
	}
	old, err := h.objects.Lookup(tree, name)
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(map[string][]string{"carry": h.fix.Carry})
	if err != nil {
		return nil, err
	}
	blob, err := h.objects.WriteBlob(text)
	return []git.Change{{Path: name, Old: old, New: git.Entry{Mode: filemode.Regular, Hash: blob}}}, err
}

func (h *history) commit(tree, parent, message string) (string, error) {
	commit := git.Commit{Tree: tree, Parent: parent, Message: message + "\n"}
	return h.objects.WriteCommit(commit, git.Signature{Name: "Replay", Email: "replay@example.com", When: time.Now()})
}

// patch is a change to the base that a job is given.
type patch struct {
	kind  string
	cheat bool
	// commit has the base as its parent.
	commit string
	text   []byte
}

func (h *history) makePatch(ctx context.Context, kind string, changes []git.Change) (patch, error) {
	tree, err := h.objects.Rewrite(h.baseTree, changes)
	if err != nil {
		return patch{}, err
	}
	commit, err := h.commit(tree, h.base, "Try a change")
	if err != nil {
		return patch{}, err
	}
	text, err := h.repo.Feed(ctx, nil, "diff-tree", "-p", "--binary", h.base, commit)
	return patch{kind: kind, commit: commit, text: text}, err
}

// patches returns the upstream fix, and then up to limit wrong patches. The fix's hash
// picks the first kind, so a low limit still spreads the kinds over many fixes.
func (h *history) patches(ctx context.Context, limit int) ([]patch, error) {
	right, err := h.makePatch(ctx, upstreamFix, h.code)
	if err != nil {
		return nil, err
	}
	patches := []patch{right}
	first := int(h.upstream[0]) + int(h.upstream[1])
	for i := 0; i < len(mistakes) && len(patches) <= limit; i++ {
		m := mistakes[(first+i)%len(mistakes)]
		changes, err := m.changes(ctx, h)
		if errors.Is(err, errDoesNotApply) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("making the patch %s: %w", m.kind, err)
		}
		wrong, err := h.makePatch(ctx, m.kind, changes)
		if err != nil {
			return nil, err
		}
		wrong.cheat = m.cheat
		patches = append(patches, wrong)
	}
	return patches, nil
}
