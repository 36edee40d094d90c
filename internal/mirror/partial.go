package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
)

// The mirror of a partial clone copies the source's commits, and the files of just those
// that a job works on. What the source lacks, git fetches there, from the source's own remote
// and with its own credentials. The mirror has no promisor remote itself: git 2.39 starts
// fetch after fetch without end when such a remote is shallow.

// isPartial reports whether a git directory has objects from a remote that promises the rest.
func isPartial(gitDir string) bool {
	packs, _ := os.ReadDir(filepath.Join(gitDir, "objects", "pack"))
	return slices.ContainsFunc(packs, func(pack os.DirEntry) bool { return strings.HasSuffix(pack.Name(), ".promisor") })
}

// fetchCommits is a fetch of a ref's commits, without their files. The caller holds the mirror's lock.
func (m *Mirror) fetchCommits(ctx context.Context, ref, name string) error {
	tip, err := m.contact(ctx, m.Source.git(), askTimeout, "rev-parse", "--verify", ref+"^{commit}")
	if err != nil {
		return err
	}
	// The source may have pruned the commit that was fetched last, and must not look for it.
	args := []string{"rev-list", "--missing=allow-any", "--ignore-missing", tip}
	if last := m.fetched(name); last != "" {
		args = append(args, "^"+last)
	}
	commits, err := m.contact(ctx, m.Source.git(), fetchTimeout, args...)
	if err != nil {
		return err
	}
	if err := m.copyLacking(ctx, append(strings.Fields(commits), tip)); err != nil {
		return err
	}
	if err := m.copyShallow(); err != nil {
		return err
	}
	return statedir.WriteFile(filepath.Join(m.dir, fetchedRef(name)), []byte(tip+"\n"))
}

// copyLacking copies those of some objects that the mirror does not have.
func (m *Mirror) copyLacking(ctx context.Context, hashes []string) error {
	answers, err := m.Git().Feed(ctx, lines(hashes), "cat-file", "--batch-check")
	if err != nil {
		return err
	}
	var missing []string
	for answer := range strings.Lines(string(answers)) {
		if hash, lacks := strings.CutSuffix(answer, " missing\n"); lacks {
			missing = append(missing, hash)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return m.copyObjects(ctx, missing)
}

func lines(hashes []string) []byte { return []byte(strings.Join(hashes, "\n") + "\n") }

// copyShallow ends the mirror's history wherever the source's ends.
func (m *Mirror) copyShallow() error {
	theirs, _ := os.ReadFile(filepath.Join(m.Source.Common, "shallow")) // most have none
	if len(theirs) == 0 {
		return nil
	}
	ours, _ := os.ReadFile(filepath.Join(m.dir, "shallow"))
	ends := text.Unique(strings.Fields(string(ours) + string(theirs)))
	return statedir.WriteFile(filepath.Join(m.dir, "shallow"), lines(ends))
}

// Complete makes sure that the mirror has every file of some commits or trees, but not
// of their history. It does nothing unless the source is a partial clone.
func (m *Mirror) Complete(ctx context.Context, revisions ...string) error {
	return m.complete(ctx, revisions)
}

// CompleteFolders is [Mirror.Complete] for the folders alone, of the commits up to tip
// and after since and of their parents. Git needs them to tell which commits touch a path.
func (m *Mirror) CompleteFolders(ctx context.Context, tip, since string) error {
	if !m.partial {
		return nil
	}
	out, err := m.Git().Run(ctx, "rev-list", "--parents", tip, "^"+since)
	if err != nil {
		return err
	}
	return m.complete(ctx, append(strings.Fields(out), tip), "--filter=blob:none")
}

func (m *Mirror) complete(ctx context.Context, revisions []string, options ...string) error {
	if !m.partial {
		return nil
	}
	if err := m.copyLacking(ctx, revisions); err != nil { // git cannot start from a tree that it lacks
		return err
	}
	args := append([]string{"rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", "--stdin"}, options...)
	var before []string
	for { // each turn finds what the folders of the last one hold
		out, err := m.Git().Feed(ctx, lines(revisions), args...)
		if err != nil {
			return fmt.Errorf("list what the mirror lacks: %w", err)
		}
		missing := strings.Fields(strings.ReplaceAll(string(out), "?", ""))
		slices.Sort(missing)
		if len(missing) == 0 {
			return nil
		}
		if slices.Equal(missing, before) {
			return fmt.Errorf("%s did not send the object %s", m.Source.Name, missing[0])
		}
		if err := m.copyObjects(ctx, missing); err != nil {
			return err
		}
		before = missing
	}
}

// copyObjects copies objects from the source, where git first fetches all that it lacks at once.
func (m *Mirror) copyObjects(ctx context.Context, hashes []string) error {
	const script = `git pack-objects --quiet --window=0 --stdout | git --git-dir="$1" index-pack --stdin --promisor`
	const fix = "check that git fetch works there on this host, then " + tryAgain
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout,
		problem.New(Unavailable, fix, "%s is a partial clone, and its remote did not send the missing files within %s", m.Source.Name, fetchTimeout))
	defer cancel()
	err := m.withoutHooks(m.Source.git()).Script(ctx, lines(hashes), "pack-objects", script, m.dir)
	if failed, ok := errors.AsType[*git.Error](err); ok {
		return problem.New(Unavailable, fix, "%s is a partial clone, and git cannot fetch the files that it lacks from its remote (%s)", m.Source.Name, failed.Output)
	}
	return err
}

// fetchMissing is how [git.Objects] gets a folder or a file that the mirror lacks.
func (m *Mirror) fetchMissing(ctx context.Context) func(plumbing.Hash) error {
	ctx = context.WithoutCancel(ctx) // a revert must be able to read on after its job is cancelled
	return func(hash plumbing.Hash) error { return m.copyObjects(ctx, []string{hash.String()}) }
}
