package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
)

// Git deletes a file and then writes the new one, so on a full disk it leaves half a file.
// Unless there is ample room, the new files are therefore written aside and then renamed.

// ample is the room to spare that other writers could not use up while git is at work.
var ample = diskspace.Amount{Bytes: 256 << 20, Files: 10_000}

// hasAmpleRoom reports whether git can be left to write the changes in place.
func (m *Mirror) hasAmpleRoom(c checkout, changes []git.Change) bool {
	const block = 4 << 10
	var bytes int64
	for _, change := range changes {
		content, err := m.Objects.Text(change.New)
		if err != nil {
			return false
		}
		bytes += 2*checkedOutSize(content) + block // line ends, encodings and the copy that Git LFS keeps can double a file
	}
	need := diskspace.Amount{Bytes: ample.Bytes + bytes + c.indexSize(), Files: ample.Files + int64(len(changes))}
	spare := c.spareFolder()
	return diskspace.Check(spare, need) == nil && diskspace.Try(spare, bytes) == nil
}

// checkedOutSize is the size of a blob, or of the file for which it stands in Git LFS.
func checkedOutSize(content string) int64 {
	pointer := lfsPointer.FindString(content)
	var size int64
	if _, err := fmt.Sscanf(content[len(pointer):], "size %15d\n", &size); pointer == "" || err != nil {
		return int64(len(content))
	}
	return max(size, 0)
}

func (c checkout) indexSize() int64 {
	info, err := os.Stat(filepath.Join(c.gitDir, "index"))
	if err != nil {
		return 0
	}
	return info.Size()
}

// spareFolder is one from which a file can be renamed into the checkout, and out of the person's sight if it can be.
func (c checkout) spareFolder() string {
	var root, gitDir syscall.Stat_t
	sameDisk := syscall.Stat(c.root, &root) == nil && syscall.Stat(c.gitDir, &gitDir) == nil && root.Dev == gitDir.Dev
	// One disk can be mounted twice. Linux says so before it looks for the file, and there is none.
	trial := syscall.Rename(filepath.Join(c.gitDir, stagePrefix), filepath.Join(c.root, stagePrefix))
	if sameDisk && !errors.Is(trial, syscall.EXDEV) {
		return c.gitDir
	}
	return c.root
}

// rehearse returns a [Full] problem if the checkout has no room for the changes and a new
// index. Any other obstacle is met, and told of, once the branch has moved.
func (c checkout) rehearse(ctx context.Context, changes []git.Change) error {
	stage, err := c.stage(ctx, changes)
	defer stage.discard()
	if err == nil {
		err = diskspace.Try(c.gitDir, c.indexSize())
	}
	if diskspace.Refused(err) {
		return fullProblem(c.root, err)
	}
	return nil
}

// fullProblem does not wrap err, which could pass for a fault of the state directory's disk.
func fullProblem(name string, err error) error {
	return problem.New(Full, "make room on that disk, then "+tryAgain, "there is no room to write in %s (%s)", name, err.Error())
}

const stagePrefix = ".code-runner-stage-"

// stage is a folder of whole files that are yet to take their places in a checkout.
type stage struct {
	dir   string
	paths []string
}

// stage writes the new side of each change as git would check it out. The stage must be discarded, even after an error.
func (c checkout) stage(ctx context.Context, changes []git.Change) (stage, error) {
	written := slices.DeleteFunc(slices.Clone(changes), func(change git.Change) bool { return !change.New.Exists() })
	if len(written) == 0 {
		return stage{}, nil
	}
	spare := c.spareFolder()
	removeOld(spare, stagePrefix+"*")
	dir, err := os.MkdirTemp(spare, stagePrefix)
	if err != nil {
		return stage{}, err
	}
	s := stage{dir: dir, paths: git.Paths(written)}
	aside := c.git.With("GIT_INDEX_FILE="+filepath.Join(dir, "index")).Set("core.splitIndex=false", "core.fsmonitor=", "core.sparseCheckout=false", "index.sparse=false")
	if _, err := aside.Feed(ctx, git.IndexInfo(written), "update-index", "-z", "--index-info"); err != nil {
		return s, err
	}
	_, err = aside.Run(ctx, "checkout-index", "--all", "--prefix="+s.file("")+"/")
	return s, err
}

func (s stage) file(path string) string { return filepath.Join(s.dir, "files", path) }

// moveTo puts each file in its place below root, all at once.
func (s stage) moveTo(root string) error {
	for _, path := range s.paths {
		to := filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil { //nolint:gosec // the umask decides, as for git
			return err
		}
		removeEmptyFolders(to)
		if err := os.Rename(s.file(path), to); err != nil {
			return fmt.Errorf("put %s in its place: %w", path, err)
		}
	}
	return nil
}

// removeEmptyFolders clears a place at which there are folders and no file.
func removeEmptyFolders(dir string) {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		removeEmptyFolders(filepath.Join(dir, entry.Name()))
	}
	_ = syscall.Rmdir(dir)
}

func (s stage) discard() {
	if s.dir != "" {
		_ = os.RemoveAll(s.dir)
	}
}
