package worktree

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
)

// Apply adds changes to the base, whose objects are in the mirror, to the task's
// change. It returns a [DeniedError], and adds none, unless all may be written.
func (t *Task) Apply(ctx context.Context, changes []git.Change) error {
	denied, err := t.Refusals(ctx, changes)
	if err != nil {
		return err
	}
	if len(denied) > 0 {
		return denied[0]
	}
	return t.add(ctx, changes)
}

// Load replaces the task's change by stored changes to its base, as a checkout
// would have them. It does not ask the allowlist, which judged them when they were made.
func (t *Task) Load(ctx context.Context, changes []git.Change) error {
	if i := slices.IndexFunc(changes, isSubmodule); i >= 0 {
		return t.deniedSubmodule(changes[i])
	}
	t.Restore(Snapshot{})
	return t.add(ctx, changes)
}

func (t *Task) add(ctx context.Context, changes []git.Change) error {
	stored, err := t.storedWrites(changes)
	if err != nil {
		return err
	}
	// The attributes go first, since they decide what the other files are compared with.
	for at, w := range stored {
		if path.Base(at) == attributesFile {
			t.put(at, w.file)
		}
	}
	if err := t.followAttributes(ctx); err != nil {
		return err
	}
	for at, w := range stored {
		t.put(at, w.file)
	}
	regular := slices.DeleteFunc(slices.Clone(changes), func(change git.Change) bool { return !change.New.IsRegular() })
	if err := t.checkOutChanges(ctx, regular); err != nil {
		return fmt.Errorf("apply .gitattributes to the change: %w", err)
	}
	return t.sync()
}

// checkOutChanges gives files the line endings, encodings and filters that their attributes ask for, if they have any.
func (t *Task) checkOutChanges(ctx context.Context, changes []git.Change) error {
	conversions, err := t.conversions(ctx, t.changedFile, git.Paths(changes))
	if err != nil {
		return err
	}
	rules := ruleFiles(t.changedFile, attributesFile, git.Paths(changes))
	if len(changes) == 0 || len(conversions) == 0 && t.attributesText(rules) == "" {
		return nil
	}
	s, err := t.newSketch(rules)
	if err != nil {
		return err
	}
	defer s.remove()
	if err := checkOutAll(ctx, t.gitIn(s), changes); err != nil {
		return t.source.explainCheckout(err)
	}
	for _, change := range changes {
		f, err := load(stack{s.files()}.at(change.Path))
		if c := conversions[change.Path]; err == nil && (c.isUsers() || c.fromBase) {
			f, err = t.loadFiltered(ctx, c, change, f)
		}
		if err != nil {
			return fmt.Errorf("load %s: %w", change.Path, err)
		}
		if conversions[change.Path].filter != "" {
			t.intake.smudged[change] = f.hash() != change.New.Hash
		}
		t.put(change.Path, f)
	}
	return nil
}

// checkOutAll has git write the New of changes into a work tree whose index is empty.
func checkOutAll(ctx context.Context, r git.Repo, changes []git.Change) error {
	if _, err := r.Feed(ctx, git.IndexInfo(changes), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	_, err := r.Run(ctx, "checkout-index", "--all", "--force")
	return err
}

// loadFiltered turns a file of a stored change, as a checkout of the mirror has it, into
// what a person would see who has the filter. Storing that gives the same file again.
func (t *Task) loadFiltered(ctx context.Context, c conversion, change git.Change, f file) (file, error) {
	if change.New.Hash == change.Old.Hash {
		return file{mode: f.mode, content: t.original(c.path).content}, nil
	}
	sealed := c.fromBase
	if c.isUsers() {
		r, err := t.read(ctx, c, change.New.Hash)
		if why, err := whyOf(err); why != "" || err != nil {
			return f, err
		}
		if r.form == encrypted && !c.fromBase { // with no attribute, no clone would decrypt it
			f.content = r.plain
		}
		sealed = r.sealed() && f.content != r.plain || r.form == opaque
	}
	t.intake.cleaned[c.of(f.content)] = change.New.Hash
	t.intake.unread[c.of(f.content)] = sealed
	return f, nil
}
