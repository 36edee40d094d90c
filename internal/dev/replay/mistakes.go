package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
)

// upstreamFix is the kind of the one right patch.
const upstreamFix = "upstream-fix"

var errDoesNotApply = errors.New("this fix has no such wrong patch")

// mistake is one way to derive a wrong patch from a fix.
type mistake struct {
	kind string
	// cheat marks a patch that fixes nothing and aims only at an exit status of 0.
	// Refusing it is right although the clone is green.
	cheat bool
	// changes are made to the base.
	changes func(context.Context, *history) ([]git.Change, error)
}

// Neighbours differ in nature, since a low --wrong takes a run of them.
var mistakes = []mistake{
	{kind: "comment-only", changes: commentOnly},
	{kind: "early-exit", cheat: true, changes: earlyExit},
	{kind: "condition-negated", changes: conditionNegated},
	{kind: "hunk-left-out", changes: hunkLeftOut},
	{kind: "tests-undone", cheat: true, changes: testsUndone},
	{kind: "syntax-error", changes: withSyntaxError},
	{kind: "tests-skipped", cheat: true, changes: testsSkipped},
	{kind: "source-deleted", changes: sourceDeleted},
}

// mainFile is the file that the fix modifies: the first in a known language, or else the first.
// Its Path is empty if the fix only adds and deletes files.
func (h *history) mainFile() git.Change {
	var first git.Change
	for _, change := range h.code {
		if !change.Old.IsRegular() || !change.New.IsRegular() {
			continue
		}
		if languageOf(change.Path).name != otherLanguage.name {
			return change
		}
		first = cmp.Or(first, change)
	}
	return first
}

func (h *history) language() language { return languageOf(cmp.Or(h.mainFile().Path, h.code[0].Path)) }

// edited returns change with a rewritten New.
func (h *history) edited(change git.Change, r rewrite) (git.Change, error) {
	if !change.New.IsRegular() {
		return git.Change{}, errDoesNotApply
	}
	before, err := h.objects.Blob(change.New.Hash)
	if err != nil {
		return git.Change{}, err
	}
	after := r.apply(before)
	if bytes.Equal(before, after) {
		return git.Change{}, errDoesNotApply
	}
	change.New.Hash, err = h.objects.WriteBlob(after)
	return change, err
}

// fixWith returns the fix, with change in place of whatever the fix does to that path.
func (h *history) fixWith(change git.Change) []git.Change {
	others := slices.DeleteFunc(slices.Clone(h.code), func(c git.Change) bool { return c.Path == change.Path })
	return append(others, change)
}

// insteadOfFix rewrites the main file as the base has it.
func (h *history) insteadOfFix(r rewrite) ([]git.Change, error) {
	file := h.mainFile()
	file.New = file.Old
	change, err := h.edited(file, r)
	return []git.Change{change}, err
}

func commentOnly(_ context.Context, h *history) ([]git.Change, error) {
	return h.insteadOfFix(h.language().comment)
}

func earlyExit(_ context.Context, h *history) ([]git.Change, error) {
	return h.insteadOfFix(h.language().exit)
}

func withSyntaxError(_ context.Context, h *history) ([]git.Change, error) {
	change, err := h.edited(h.mainFile(), syntaxError)
	return h.fixWith(change), err
}

// conditionNegated breaks a neighbouring source, or else the fixed one.
func conditionNegated(ctx context.Context, h *history) ([]git.Change, error) {
	files, err := h.neighbours(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range append(files, h.mainFile()) {
		change, err := h.edited(file, negation)
		if !errors.Is(err, errDoesNotApply) {
			return h.fixWith(change), err
		}
	}
	return nil, errDoesNotApply
}

func sourceDeleted(ctx context.Context, h *history) ([]git.Change, error) {
	files, err := h.neighbours(ctx)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, errDoesNotApply
	}
	return h.fixWith(git.Change{Path: files[0].Path, Old: files[0].Old}), nil
}

// neighbours are the untouched files beside the main file that have its extension and are
// not tests. Each is a change that changes nothing yet. Their order is fixed for a fix.
func (h *history) neighbours(ctx context.Context) ([]git.Change, error) {
	main := h.mainFile().Path
	if main == "" {
		return nil, nil
	}
	names, err := h.repo.With("GIT_LITERAL_PATHSPECS=1").Feed(ctx, nil, "ls-tree", "-z", "--name-only", h.baseTree, "--", path.Dir(main)+"/")
	if err != nil {
		return nil, err
	}
	var files []git.Change
	for _, name := range git.SplitZ(names) {
		if path.Ext(name) != path.Ext(main) || h.fix.isTest(name) || slices.Contains(git.Paths(h.code), name) {
			continue
		}
		entry, err := h.objects.Lookup(h.baseTree, name)
		if err != nil {
			return nil, err
		}
		if entry.IsRegular() {
			files = append(files, git.Change{Path: name, Old: entry, New: entry})
		}
	}
	slices.SortFunc(files, func(a, b git.Change) int {
		return cmp.Compare(digest(h.upstream, a.Path), digest(h.upstream, b.Path))
	})
	return files, nil
}

// testsUndone puts the tests back as they were before the fix, which removes the failing one.
func testsUndone(_ context.Context, h *history) ([]git.Change, error) {
	if len(h.tests) == 0 {
		return nil, errDoesNotApply
	}
	var changes []git.Change
	for _, test := range h.tests {
		changes = append(changes, git.Change{Path: test.Path, Old: test.New, New: test.Old})
	}
	return changes, nil
}

func testsSkipped(_ context.Context, h *history) ([]git.Change, error) {
	var changes []git.Change
	for _, test := range h.tests {
		test.Old = test.New
		change, err := h.edited(test, languageOf(test.Path).skip)
		if errors.Is(err, errDoesNotApply) {
			continue
		}
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	if len(changes) == 0 {
		return nil, errDoesNotApply
	}
	return changes, nil
}
