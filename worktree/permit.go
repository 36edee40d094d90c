package worktree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
)

// DeniedError is a write that cannot be part of the task's change.
type DeniedError struct {
	Path, Why string

	// Widenable means that a wider allowlist would let the write through.
	Widenable bool

	// ByProduct means that the file is one that commits leave out, such as an ignored
	// one. To write it is no breach of the contract.
	ByProduct bool
}

func (e *DeniedError) Error() string { return fmt.Sprintf("cannot write %s: %s", e.Path, e.Why) }

func (t *Task) deny(path, why string) *DeniedError {
	return &DeniedError{Path: t.relative(path), Why: why}
}

func (t *Task) byProduct(path, why string) *DeniedError {
	return &DeniedError{Path: t.relative(path), Why: why, ByProduct: true}
}

// Refusals says which of a stored change's files the task could not have written, in their order.
func (t *Task) Refusals(ctx context.Context, changes []git.Change) ([]*DeniedError, error) {
	writes, err := t.storedWrites(changes)
	if err != nil {
		return nil, err
	}
	// The change is judged by itself, whatever a model has in hand.
	defer t.Restore(t.Snapshot())
	t.Restore(Snapshot{})
	refusals, err := t.refusePaths(ctx, writes)
	if err != nil {
		return nil, err
	}
	conversions, err := t.conversions(ctx, t.treeWith(writes), git.Paths(changes))
	if err != nil {
		return nil, err
	}
	var denied []*DeniedError
	for _, change := range changes {
		refusal := refusals[change.Path]
		if isSubmodule(change) {
			refusal = t.deniedSubmodule(change)
		} else if refusal == nil || refusal.Widenable {
			why, err := t.whyNotStored(ctx, conversions[change.Path], change)
			if err != nil {
				return nil, err
			}
			if why != "" {
				refusal = t.deny(change.Path, why)
			}
		}
		if refusal != nil {
			denied = append(denied, refusal)
		}
	}
	return denied, nil
}

// storedWrites reads changes from the mirror, as they are stored.
func (t *Task) storedWrites(changes []git.Change) (writes, error) {
	all := writes{}
	for _, change := range changes {
		f := file{mode: change.New.Mode}
		if f.mode == filemode.Deprecated {
			f.mode = filemode.Regular
		}
		if change.New.Exists() && !isSubmodule(change) {
			content, err := t.source.mirror.Objects.Blob(change.New.Hash)
			if err != nil {
				return nil, fmt.Errorf("load %s: %w", change.Path, err)
			}
			f.content = string(content)
		}
		all[change.Path] = write{file: f}
	}
	return all, nil
}

func isSubmodule(change git.Change) bool {
	return change.New.Mode == filemode.Submodule || change.Old.Mode == filemode.Submodule
}

func (t *Task) deniedSubmodule(change git.Change) *DeniedError {
	return t.deny(change.Path, "it is a submodule")
}

// refusePaths says which of some writes may not be made because of their paths or a link's target, and why.
// It is the one place that decides, for file tools, commands and patches alike.
func (t *Task) refusePaths(ctx context.Context, all writes) (map[string]*DeniedError, error) {
	refusals := map[string]*DeniedError{}
	var untracked, links []string
	for path, w := range all {
		_, edited := t.edits[path]
		if refusal := t.unreachable(path); refusal != nil {
			refusals[path] = refusal
		} else if !t.base().at(path).isFile() && (!w.deletes() || !edited) {
			untracked = append(untracked, path)
			if w.isLink() {
				links = append(links, path)
			}
		}
	}
	// A link stands for a folder as often as not, and a rule for folders misses it.
	ignored, err := t.ignored(ctx, all, untracked, links)
	if err != nil {
		return nil, fmt.Errorf("ask git which paths it ignores: %w", err)
	}
	for _, path := range ignored {
		refusals[path] = t.byProduct(path, whyIgnored)
	}
	for path, w := range all {
		if refusals[path] != nil {
			continue
		}
		if refusal := cmp.Or(t.forbidden(path), t.refuseAnchoredLink(path, w)); refusal != nil {
			refusals[path] = refusal
		}
	}
	return refusals, nil
}

const whyIgnored = "git ignores it"

// unreachable refuses a path that no change of this task could have, ignored or not.
func (t *Task) unreachable(path string) *DeniedError {
	dependency, _ := t.dependencyAt(path)
	switch {
	case !storable(path):
		return t.deny(path, "git cannot store a file of that name")
	case t.spec.Hidden.Allows(path):
		return t.deny(path, "the job reserves that path")
	case t.inSubmodule(path):
		return t.deny(path, "it belongs to a submodule, which only a job in that submodule's own repository can change")
	case dependency != nil:
		return t.byProduct(path, "it is in a folder of dependencies, which git ignores")
	}
	return nil
}

// forbidden refuses a path that the repository or the job does not let this task write.
func (t *Task) forbidden(path string) *DeniedError {
	if t.spec.Protected.Allows(path) {
		return t.deny(path, "no job may write .code-runner.yaml, or what protect names there")
	}
	if slices.Contains(t.spec.NewTests, path) {
		return t.deny(path, "it holds the tests that the change must pass")
	}
	if t.spec.NeverWrite.Allows(path) {
		return t.deny(path, "the job's never_write covers it, whatever the allowlist says")
	}
	// A checkout runs its filters as it follows a commit, so the change's own code would run on the host.
	if filter := t.source.mirror.FilterThatRuns(path); filter != "" {
		return t.deny(path, fmt.Sprintf("the git filter %q would run it outside the sandbox", filter))
	}
	if !t.spec.Allow.Allows(path) {
		refusal := t.deny(path, "it is outside the allowlist ("+t.spec.Allow.String()+")")
		refusal.Widenable = true
		return refusal
	}
	return nil
}

// Locked reports whether a path from the repository's root holds the job's new tests, or is in its never_write.
func (t *Task) Locked(path string) bool {
	return slices.Contains(t.spec.NewTests, path) || t.spec.NeverWrite.Allows(path)
}

// writable reports whether the contract lets the task write a path.
func (t *Task) writable(path string) bool {
	return t.unreachable(path) == nil && t.forbidden(path) == nil
}

// storable reports whether git would check out path on every system. A commit
// with one that it refuses would make the branch unusable.
func storable(path string) bool {
	const longestName, longestPath = 255, 2048
	for _, name := range strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		plain, _, _ := strings.Cut(strings.ToLower(name), ":")
		plain = strings.TrimRight(plain, ". ")
		if plain == ".git" || plain == "git~1" || len(name) > longestName {
			return false
		}
	}
	return path != "" && len(path) <= longestPath && !strings.ContainsRune(path, 0)
}
