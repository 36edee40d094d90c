package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/proto"
)

// PatchError is a patch that does not apply.
type PatchError struct {
	Index int // which of the patches
	Why   string
}

func (e *PatchError) Error() string {
	return fmt.Sprintf("patch %d does not apply: %s", e.Index+1, e.Why)
}

// Patch returns what git apply needs to turn one commit or tree into another.
func (m *Mirror) Patch(ctx context.Context, from, to string) ([]byte, proto.Diffstat, error) {
	out, err := m.Git().Feed(ctx, nil, "diff-tree", "-r", "--numstat", "--patch", "--binary", "--full-index", from, to)
	if err != nil {
		return nil, proto.Diffstat{}, err
	}
	counts, patch, _ := bytes.Cut(out, []byte("\n\n"))
	var stat proto.Diffstat
	for line := range strings.Lines(string(counts)) {
		fields := strings.Fields(line)
		added, _ := strconv.Atoi(fields[0]) // "-" for a binary file
		deleted, _ := strconv.Atoi(fields[1])
		stat.Files, stat.Insertions, stat.Deletions = stat.Files+1, stat.Insertions+added, stat.Deletions+deleted
	}
	return patch, stat, nil
}

// Patched returns a commit that holds base plus patches. It is the same commit
// each time, so jobs on it share a worktree. A patch that base already holds is
// passed over.
func (m *Mirror) Patched(ctx context.Context, base string, patches [][]byte) (string, error) {
	if len(patches) == 0 {
		return base, nil
	}
	dir, err := os.MkdirTemp(m.dir, "patch-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	index := m.WorkTree(dir, filepath.Join(dir, "index"))
	if _, err := index.Run(ctx, "read-tree", base); err != nil {
		return "", err
	}
	for i, patch := range patches {
		err := applyPatch(ctx, index, patch)
		if failed, ok := errors.AsType[*git.Error](err); ok {
			return "", &PatchError{Index: i, Why: failed.Output}
		} else if err != nil {
			return "", err
		}
	}
	tree, err := index.Run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return m.WriteCommit(git.Commit{Tree: tree, Parent: base, Message: "Apply patches\n"}, workerSignature(time.Unix(0, 0).UTC()))
}

func applyPatch(ctx context.Context, index git.Repo, patch []byte) error {
	if len(bytes.TrimSpace(patch)) == 0 {
		return nil
	}
	if header, _, _ := bytes.Cut(patch, []byte("\n")); bytes.HasSuffix(header, []byte("\r")) { // saved on Windows
		patch = bytes.ReplaceAll(patch, []byte("\r\n"), []byte("\n"))
	}
	if !bytes.HasSuffix(patch, []byte("\n")) { // as YAML's |- leaves it
		patch = append(bytes.Clone(patch), '\n')
	}
	apply := func(options ...string) error {
		_, err := index.Feed(ctx, patch, append([]string{"apply", "--cached", "--whitespace=nowarn"}, options...)...)
		return err
	}
	if apply("--check") != nil && apply("--check", "--reverse") == nil {
		return nil
	}
	return apply("--3way")
}
