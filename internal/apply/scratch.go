package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/coderunner/code-runner/internal/git"
)

// scratch is a person's repository, with a temporary folder for the objects and
// indexes that are made on the way.
type scratch struct {
	root   string   // the top of the working tree
	start  string   // the folder that the person is in
	theirs git.Repo // with the person's index, which is only read
	dir    string
	names  int // how many files dir has been asked for
}

// plainIndex switches off the settings that would make git skip a file, warn of it, alter
// a patch, or keep part of a temporary index in the repository.
var plainIndex = []string{
	"core.splitIndex=false", "core.fsmonitor=", "core.untrackedCache=false", "core.ignoreStat=false", "core.safecrlf=false",
	"core.sparseCheckout=false", "index.sparse=false", "apply.whitespace=nowarn", "apply.ignoreWhitespace=no",
}

func openScratch(ctx context.Context, start string) (*scratch, error) {
	here := git.Repo{Dir: start}
	root, err := here.Root(ctx)
	if failed, ok := errors.AsType[*git.Error](err); ok {
		return nil, &Refusal{Reason: NoRepository, Cause: fmt.Sprintf("%s is not in a git working tree (%s)", start, failed.Output)}
	}
	if err != nil {
		return nil, err
	}
	objects, err := here.Run(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "code-runner-apply-")
	if err != nil {
		return nil, fmt.Errorf("make a temporary folder: %w; check TMPDIR", err)
	}
	own := filepath.Join(dir, "objects")
	s := &scratch{root: root, start: start, dir: dir, theirs: git.Repo{Dir: root}.With("GIT_OBJECT_DIRECTORY=" + own)}
	err = os.MkdirAll(filepath.Join(own, "info"), 0o700)
	if err == nil {
		err = os.WriteFile(filepath.Join(own, "info", "alternates"), []byte(objects+"\n"), 0o600)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("fill a temporary folder: %w; check TMPDIR", err)
	}
	return s, nil
}

func (s *scratch) close() { _ = os.RemoveAll(s.dir) }

// newName returns a path in the temporary folder that nothing has used.
func (s *scratch) newName() string {
	s.names++
	return filepath.Join(s.dir, strconv.Itoa(s.names))
}

// withIndex runs git on a temporary index, which is empty until it is written.
func (s *scratch) withIndex(file string) git.Repo {
	return s.theirs.With("GIT_INDEX_FILE=" + file).Set(plainIndex...)
}

// indexOf returns a temporary index that holds just these files.
func (s *scratch) indexOf(ctx context.Context, entries files) (git.Repo, error) {
	var changes []git.Change
	for path, entry := range entries {
		if entry != absent {
			changes = append(changes, git.Change{Path: path, New: entry})
		}
	}
	index := s.withIndex(s.newName())
	_, err := index.Feed(ctx, git.IndexInfo(changes), "update-index", "-z", "--index-info")
	return index, err
}

func (s *scratch) hasCommit(ctx context.Context, commit string) bool {
	_, err := s.theirs.Run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", commit+"^{commit}")
	return err == nil
}

// files gives each path's mode and content, as git stores them.
type files map[string]git.Entry

// absent is the entry of a path that has no file.
var absent git.Entry

// filesIn returns what an index has at these paths.
func filesIn(ctx context.Context, index git.Repo, paths []string) (files, error) {
	staged, err := git.ReadIndex(ctx, index, paths)
	found := files{}
	for _, path := range paths {
		found[path] = staged[path].Entry
	}
	return found, err
}
