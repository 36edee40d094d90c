package worktree

import (
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// stack is a folder as overlayfs would merge it from its layers, top first. It
// lets the worker see what a command sees without mounting anything. It never
// follows a link.
type stack []string

// node is what a stack holds at one path. The zero node is nothing.
type node struct {
	mode fs.FileMode
	size int64
	from stack // where a file is, or all the parts of a folder
}

func (n node) exists() bool { return len(n.from) > 0 }
func (n node) isDir() bool  { return n.exists() && n.mode.IsDir() }
func (n node) isFile() bool { return n.exists() && !n.mode.IsDir() }
func (n node) isLink() bool { return n.mode&fs.ModeSymlink != 0 }

// at returns what is at a path; "" is the stack itself.
func (s stack) at(file string) node {
	n := node{mode: fs.ModeDir, from: s}
	if file == "" {
		return n
	}
	for name := range strings.SplitSeq(file, "/") {
		n = n.child(name)
	}
	return n
}

func (n node) child(name string) node {
	var child node
	if !n.isDir() {
		return child
	}
	for _, layer := range n.from {
		host := layer + "/" + name
		info, err := os.Lstat(host)
		switch {
		case err != nil:
			continue
		case info.IsDir():
			child = node{mode: fs.ModeDir, from: append(child.from, host)}
			if !isOpaque(host) {
				continue
			}
		case !child.exists() && !isWhiteout(info.Mode()):
			return node{mode: info.Mode(), size: info.Size(), from: stack{host}}
		}
		break
	}
	return child
}

// names lists a folder's entries in all its layers, whiteouts included.
func (n node) names() []string {
	var names []string
	if !n.isDir() {
		return nil
	}
	for _, layer := range n.from {
		entries, _ := os.ReadDir(layer)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// namedNode is an entry of a folder.
type namedNode struct {
	node
	name string
}

// children lists what a folder holds, in order, but for .git. A file's node
// may have no size and no permissions, which spares a call to the kernel for each.
func (n node) children() []namedNode {
	if !n.isDir() {
		return nil
	}
	type found struct {
		fs.DirEntry
		layer string
	}
	var all []found
	for _, layer := range n.from {
		entries, _ := os.ReadDir(layer)
		for _, entry := range entries {
			all = append(all, found{entry, layer})
		}
	}
	slices.SortStableFunc(all, func(a, b found) int { return strings.Compare(a.Name(), b.Name()) })
	topmost := slices.CompactFunc(all, func(a, b found) bool { return a.Name() == b.Name() })
	children := make([]namedNode, 0, len(topmost))
	for _, entry := range topmost {
		name := entry.Name()
		switch {
		case name == ".git", isWhiteout(entry.Type()):
		case entry.IsDir():
			children = append(children, namedNode{n.child(name), name})
		default:
			children = append(children, namedNode{node{mode: entry.Type(), from: stack{entry.layer + "/" + name}}, name})
		}
	}
	return children
}

// files yields the paths of the files and links at or below n, whose own path is
// at, in order. It passes over .git.
func (n node) files(at string) iter.Seq[string] {
	return func(yield func(string) bool) { n.walk(at, yield) }
}

func (n node) walk(at string, yield func(string) bool) bool {
	if n.isFile() {
		return yield(at)
	}
	for _, child := range n.children() {
		if !child.walk(path.Join(at, child.name), yield) {
			return false
		}
	}
	return true
}

// isWhiteout reports whether an entry marks a deletion. Overlayfs uses a device.
// Without the sandbox a named pipe serves, which anyone may make on any system.
// Git can store neither, nor a socket.
func isWhiteout(mode fs.FileMode) bool {
	return !mode.IsRegular() && !mode.IsDir() && mode&fs.ModeSymlink == 0
}

// isOpaque reports whether a folder hides those of its name below it.
func isOpaque(dir string) bool {
	value := make([]byte, 1)
	n, err := unix.Lgetxattr(dir, "user.overlay.opaque", value)
	return err == nil && n == 1 && value[0] == 'y'
}

func makeWhiteout(host string, overlay bool) error {
	if err := os.MkdirAll(filepath.Dir(host), 0o755); err != nil {
		return err
	}
	if overlay {
		return os.NewSyscallError("mknod", unix.Mknod(host, unix.S_IFCHR, 0))
	}
	return os.NewSyscallError("mkfifo", unix.Mkfifo(host, 0o600))
}

// copyFile copies a regular file, and its permissions, to a new path.
func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	if _, err := io.Copy(out, in); err != nil {
		_ = out.Close()
		return err
	}
	return out.Close()
}
