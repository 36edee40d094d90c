// Package hostpath expands and resolves paths on this host, and says whether one
// contains another.
package hostpath

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// Home is the user's home folder. It has an answer even for a service that was
// started without HOME.
func Home() string {
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		return home
	}
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
		return account.HomeDir
	}
	return "/nonexistent"
}

// Expand replaces a leading ~ or $HOME.
func Expand(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if first == "~" || first == "$HOME" || first == "${HOME}" {
		return filepath.Join(Home(), rest)
	}
	return path
}

// From expands a path that a person wrote, and takes a relative one to start at dir.
func From(dir, path string) string {
	path = Expand(path)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Real makes a path absolute and follows its links. The path need not exist.
func Real(path string) string {
	resolved, _ := Follow(path)
	return resolved
}

// Follow is [Real], and also returns the text of each link on the way, by the
// link's own real path.
func Follow(path string) (resolved string, links map[string]string) {
	const mostLinks = 40
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(path) // it fails only if the current folder has gone
	}
	resolved = "/"
	links = map[string]string{}
	rest := strings.Split(path, "/")
	for followed := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || followed == mostLinks {
			resolved = next
			continue
		}
		followed++
		links[next] = target
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, links
}

// Within reports whether path is dir or lies below it. It compares names only, so
// both must be clean. Among paths from a repository's root, "" is that root.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "" || dir == "/")
}

// WithinAny reports whether path is [Within] one of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// Below returns an absolute name's path from dir, if it is dir or lies inside it.
func Below(dir, name string) (string, bool) {
	rel, err := filepath.Rel(dir, name)
	return rel, err == nil && filepath.IsAbs(dir) && filepath.IsLocal(rel)
}

// Glob returns the paths below dir that match a pattern. The name of dir is not a pattern.
func Glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // only a malformed pattern fails
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

// Exists reports whether there is anything at the joined path, even a broken link.
func Exists(parts ...string) bool {
	_, err := os.Lstat(filepath.Join(parts...))
	return err == nil
}
