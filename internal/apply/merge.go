package apply

import (
	"context"
	"errors"
	"os"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coderunner/code-runner/internal/git"
)

// errClash means that both sides have changed the same part of a file.
var errClash = errors.New("the edits clash")

// merge returns ours with the step from base to theirs added, or errClash.
func (s *scratch) merge(ctx context.Context, base, ours, theirs git.Entry) (git.Entry, error) {
	if entry, ok := oneSided(base, ours, theirs); ok {
		return entry, nil
	}
	if !base.IsRegular() || !ours.IsRegular() || !theirs.IsRegular() {
		return absent, errClash
	}
	mode, _ := oneSided(base.Mode, ours.Mode, theirs.Mode) // a file has only two modes
	if hash, ok := oneSided(base.Hash, ours.Hash, theirs.Hash); ok {
		return git.Entry{Mode: mode, Hash: hash}, nil
	}
	hash, err := s.mergeText(ctx, ours.Hash, base.Hash, theirs.Hash)
	return git.Entry{Mode: mode, Hash: hash}, err
}

// oneSided merges values of which at most one has changed, or both alike.
func oneSided[T comparable](base, ours, theirs T) (T, bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

// mergeText takes three blobs in the order of git merge-file: ours, the base and theirs.
func (s *scratch) mergeText(ctx context.Context, blobs ...plumbing.Hash) (plumbing.Hash, error) {
	args := []string{"merge-file", "--stdout", "--quiet"}
	for _, blob := range blobs {
		text, err := s.theirs.Feed(ctx, nil, "cat-file", "blob", blob.String())
		if err != nil {
			return plumbing.ZeroHash, err
		}
		file := s.newName()
		if err := os.WriteFile(file, text, 0o600); err != nil {
			return plumbing.ZeroHash, err
		}
		args = append(args, file)
	}
	merged, err := s.theirs.Feed(ctx, nil, args...)
	if git.ExitCode(err) > 0 { // the number of conflicts, or a binary file
		return plumbing.ZeroHash, errClash
	}
	if err != nil {
		return plumbing.ZeroHash, err
	}
	hash, err := s.theirs.Feed(ctx, merged, "hash-object", "-w", "--no-filters", "--stdin")
	if err != nil {
		return plumbing.ZeroHash, err
	}
	return plumbing.NewHash(string(hash[:len(hash)-1])), nil
}

// holds reports whether a file has the whole step from one version to another in it.
func (s *scratch) holds(ctx context.Context, file, from, to git.Entry) bool {
	merged, err := s.merge(ctx, from, file, to)
	return err == nil && merged == file
}
