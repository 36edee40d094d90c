package pid1

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

const (
	plainFlags = unix.MS_NOSUID | unix.MS_NODEV
	readOnly   = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
)

// builder assembles the new root while the host's files are still in reach.
type builder struct {
	stage, root string
	// unsealed mounts stay writable until every mount point in them is made.
	unsealed []int
	covers   map[string]string // files in the stage, by their text
}

// beginRoot starts on a file system. It returns descriptors for /proc and the stage.
func beginRoot(base *Base) (*builder, []int, error) {
	b := &builder{stage: base.Stage, root: filepath.Join(base.Stage, "root"), covers: map[string]string{}}
	stage, err := b.begin(base.StageBytes)
	if err != nil {
		return nil, nil, fmt.Errorf("mount the root: %w", err)
	}
	proc, err := b.mountProc(base.MaxPID)
	if err != nil {
		return nil, nil, fmt.Errorf("mount /proc: %w", err)
	}
	return b, []int{proc, stage}, b.applyAll(base.Steps)
}

// finish takes the last steps, makes the file system this process's root, and lets go of the host's.
func (b *builder) finish(steps []Step) error {
	if err := b.applyAll(steps); err != nil {
		return err
	}
	if err := b.enter(); err != nil {
		return fmt.Errorf("enter the root: %w", err)
	}
	return nil
}

func (b *builder) applyAll(steps []Step) error {
	for _, step := range steps {
		err := b.apply(step)
		excused := step.Optional && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission))
		if err != nil && !excused {
			return fmt.Errorf("mount the %s at %s: %w", step.Kind, step.Target, err)
		}
	}
	return nil
}

func (b *builder) begin(size int64) (stage int, err error) {
	unix.Umask(0o022)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return 0, err
	}
	options := "mode=755"
	if size > 0 {
		options += fmt.Sprintf(",size=%d,nr_inodes=%d", size, size/4096+1024) // empty files take memory too
	}
	if err := unix.Mount("tmpfs", b.stage, "tmpfs", plainFlags, options); err != nil {
		return 0, err
	}
	if err := os.Mkdir(b.root, 0o755); err != nil {
		return 0, err
	}
	if err := b.blank(b.root); err != nil {
		return 0, err
	}
	// Overlay options name their layers by descriptor number, from this folder.
	if err := unix.Chdir("/proc/self/fd"); err != nil {
		return 0, err
	}
	return openFolder(b.stage)
}

func (b *builder) enter() error {
	for _, fd := range b.unsealed {
		if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
			return err
		}
	}
	if err := unix.Chdir(b.root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}

func (b *builder) apply(step Step) error {
	if step.Kind == Link {
		return b.link(step)
	}
	target, err := b.resolve(step.Target)
	if err != nil {
		return err
	}
	switch step.Kind {
	case ReadOnly:
		return b.bind(unix.AT_FDCWD, step.Source, target, readOnly)
	case Device:
		// Read-only stops a chmod of the host's node, and not reads or writes.
		return b.bind(unix.AT_FDCWD, step.Source, target, readOnly&^unix.MOUNT_ATTR_NODEV)
	case Writable:
		if err := b.makeFolder(step.Source); err != nil {
			return err
		}
		return b.bind(unix.AT_FDCWD, step.Source, target, readOnly&^unix.MOUNT_ATTR_RDONLY)
	case File:
		return b.file(target, step.Source)
	case Mask:
		return b.mask(target)
	case Overlay:
		if err := b.overlay(target, step); err == nil || step.Source == "" {
			return err
		}
		return b.bind(unix.AT_FDCWD, step.Source, target, readOnly)
	case Terminals:
		if err := b.makeFolder(target); err != nil {
			return err
		}
		return unix.Mount("devpts", target, "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620")
	default:
		return errors.ErrUnsupported
	}
}

// resolve returns the place of a path in the new root. Links on the way may
// come from a repository: they must not lead out of the root.
func (b *builder) resolve(path string) (string, error) {
	if filepath.IsAbs(path) && filepath.Clean(path) == path { // most have no link, which one call can show
		fd, err := unix.Openat2(unix.AT_FDCWD, b.root+path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err == nil {
			closeFD(fd)
		}
		if err == nil || errors.Is(err, unix.ENOENT) {
			return filepath.Join(b.root, path), nil
		}
	}
	return securejoin.SecureJoin(b.root, path)
}

// link leaves alone whatever already has the name.
func (b *builder) link(step Step) error {
	folder, err := b.resolve(filepath.Dir(step.Target))
	if err != nil {
		return err
	}
	if err := b.makeFolder(folder); err != nil {
		return err
	}
	if err := os.Symlink(step.Source, filepath.Join(folder, filepath.Base(step.Target))); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// bind shows source, with every mount beneath it, at target.
func (b *builder) bind(from int, source, target string, attributes uint64) error {
	tree, err := unix.OpenTree(from, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return err
	}
	defer closeFD(tree)
	var info unix.Stat_t
	if err := unix.Fstat(tree, &info); err != nil {
		return err
	}
	if info.Mode&unix.S_IFMT == unix.S_IFDIR {
		err = b.makeFolder(target)
	} else {
		err = b.makeFile(target, "")
		if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes}); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// file writes text at target, or covers the host's file that is there.
func (b *builder) file(target, text string) error {
	if err := b.makeFile(target, text); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return b.cover(target, text)
}

// cover shows a text in the place of a file.
func (b *builder) cover(target, text string) error {
	cover, made := b.covers[text]
	if !made {
		cover = filepath.Join(b.stage, "file"+strconv.Itoa(len(b.covers)))
		if err := b.makeFile(cover, text); err != nil {
			return err
		}
		b.covers[text] = cover
	}
	return b.bind(unix.AT_FDCWD, cover, target, readOnly)
}

func (b *builder) mask(target string) error {
	info, err := os.Lstat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENOTDIR):
		return nil // out of the command's reach already
	case err != nil:
		return err
	case info.IsDir():
		return b.blank(target)
	default:
		return b.cover(target, "")
	}
}

// blank mounts an empty folder that will be read-only to the command.
func (b *builder) blank(target string) error {
	if err := unix.Mount("tmpfs", target, "tmpfs", plainFlags, "mode=755"); err != nil {
		return err
	}
	fd, err := openFolder(target)
	b.unsealed = append(b.unsealed, fd)
	return err
}

// overlay names layers by descriptor, so that a path may hold commas and
// colons, and the mount table gives none of them away.
func (b *builder) overlay(target string, step Step) error {
	for _, folder := range []string{target, step.Upper, step.Work} {
		if err := b.makeFolder(folder); err != nil {
			return err
		}
	}
	var names []string
	for _, layer := range append([]string{step.Upper, step.Work}, step.Lower...) {
		fd, err := openFolder(layer)
		if err != nil {
			return fmt.Errorf("layer %s: %w", layer, err)
		}
		defer closeFD(fd)
		names = append(names, strconv.Itoa(fd))
	}
	options := "userxattr,volatile,upperdir=" + names[0] + ",workdir=" + names[1] + ",lowerdir=" + strings.Join(names[2:], ":")
	return unix.Mount("overlay", target, "overlay", plainFlags, options)
}

func openFolder(path string) (int, error) {
	return unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}
