package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
)

// DeniedError is a write that the task's contract forbids.
type DeniedError struct {
	Path, Why string

	// Widenable means that a wider allowlist would let the write through.
	Widenable bool
}

func (e *DeniedError) Error() string { return fmt.Sprintf("cannot write %s: %s", e.Path, e.Why) }

// permit returns a DeniedError unless a path from the root may be written.
func (t *Task) permit(ctx context.Context, path string) error {
	refusals, err := t.refusals(ctx, []string{path})
	if denied := refusals[path]; denied != nil {
		return denied
	}
	return err
}

// Refusals says which of a change's files the task could not have written, in their order.
func (t *Task) Refusals(ctx context.Context, changes []git.Change) ([]*DeniedError, error) {
	refusals, err := t.refusals(ctx, git.Paths(changes))
	if err != nil {
		return nil, err
	}
	var denied []*DeniedError
	for _, change := range changes {
		if isSubmodule(change) {
			denied = append(denied, t.deniedSubmodule(change))
		} else if refusal := refusals[change.Path]; refusal != nil {
			denied = append(denied, refusal)
		}
	}
	return denied, nil
}

func isSubmodule(change git.Change) bool {
	return change.New.Mode == filemode.Submodule || change.Old.Mode == filemode.Submodule
}

func (t *Task) deniedSubmodule(change git.Change) *DeniedError {
	return &DeniedError{Path: t.relative(change.Path), Why: "it is a submodule"}
}

// refusals says which of paths may not be written, and why. It is the one
// place that decides, for file tools, commands and patches alike.
func (t *Task) refusals(ctx context.Context, paths []string) (map[string]*DeniedError, error) {
	refusals := map[string]*DeniedError{}
	refuse := func(path, why string) { refusals[path] = &DeniedError{Path: t.relative(path), Why: why} }
	var untracked []string
	for _, path := range paths {
		dependency, _ := t.dependencyAt(path)
		switch {
		case !storable(path):
			refuse(path, "git cannot store a file of that name")
		case t.spec.Hidden.Allows(path):
			refuse(path, "the job reserves that path")
		case t.inSubmodule(path):
			refuse(path, "it belongs to a submodule")
		case dependency != nil:
			refuse(path, whyIgnored)
		case !t.base().at(path).isFile():
			untracked = append(untracked, path)
		}
	}
	ignored, err := t.ignored(ctx, untracked)
	if err != nil {
		return nil, fmt.Errorf("ask git which paths it ignores: %w", err)
	}
	for _, path := range ignored {
		refuse(path, whyIgnored)
	}
	for _, path := range paths {
		if refusals[path] == nil && !t.spec.Allow.Allows(path) {
			refuse(path, "it is outside the allowlist ("+t.spec.Allow.String()+")")
			refusals[path].Widenable = true
		}
	}
	return refusals, nil
}

const whyIgnored = "git ignores it, so it could not be part of the change"

// ignored returns those of paths that the base commit's rules ignore.
func (t *Task) ignored(ctx context.Context, paths []string) ([]string, error) {
	// Git will not judge a path whose folder is a link in the base.
	paths = slices.DeleteFunc(paths, func(path string) bool {
		for dir := parent(path); dir != ""; dir = parent(dir) {
			if t.base().at(dir).isLink() {
				return true
			}
		}
		return false
	})
	return git.Ignored(ctx, t.source.git(t.slot), paths)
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
