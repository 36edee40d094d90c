package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// view is the part of the host that a command may read. It holds only real
// paths, each shown at its own place, plus the links that lead to them. So a
// file has one place to hide, however it was spelt.
type view struct {
	shown []string
	links map[string]string
	// secrets are hidden, apart from the paths in them that the operator named.
	secrets, named []string
	// private paths are hidden whatever else is said.
	private []string
}

func (v *view) clone() *view {
	return &view{slices.Clone(v.shown), maps.Clone(v.links), slices.Clone(v.secrets), slices.Clone(v.named), slices.Clone(v.private)}
}

func (v *view) merge(other *view) {
	v.shown = append(v.shown, other.shown...)
	v.secrets = append(v.secrets, other.secrets...)
	v.addLinks(other.links)
}

func (v *view) addLinks(links map[string]string) {
	if v.links == nil {
		v.links = map[string]string{}
	}
	maps.Copy(v.links, links)
}

// show adds those of paths that exist.
func (v *view) show(paths ...string) {
	for _, path := range paths {
		if !exists(path) {
			continue
		}
		resolved, links := resolve(path)
		v.addLinks(links)
		if resolved != "/" && !withinAny(resolved, v.shown) {
			v.shown = append(v.shown, resolved)
		}
	}
}

// grant shows a path that the operator named.
func (v *view) grant(path string) {
	v.show(path)
	resolved := realPath(path)
	v.secrets = slices.DeleteFunc(v.secrets, func(secret string) bool { return secret == resolved })
	if exists(resolved) && withinAny(resolved, v.secrets) {
		v.named = append(v.named, resolved)
	}
}

// conceal marks those of paths that exist as secrets.
func (v *view) conceal(paths ...string) {
	for _, path := range paths {
		if exists(path) {
			v.secrets = append(v.secrets, realPath(path))
		}
	}
}

func (v *view) hides(path string) bool {
	return withinAny(path, v.private) || withinAny(path, v.secrets) && !withinAny(path, v.named)
}

func (v *view) shows(path string) bool { return withinAny(path, v.shown) && !v.hides(path) }

// roots are the paths to mount.
func (v *view) roots() []string {
	visible := func(paths []string) []string { return outermost(slices.DeleteFunc(slices.Clone(paths), v.hides)) }
	roots := append(visible(v.shown), visible(v.named)...)
	slices.Sort(roots)
	return slices.Compact(roots)
}

// masks are the hidden paths that lie inside root.
func (v *view) masks(root string) []string {
	return outermost(slices.DeleteFunc(slices.Concat(v.private, v.secrets), func(path string) bool { return !within(path, root) }))
}

// outermost sorts paths, and drops those that lie in another.
func outermost(paths []string) []string {
	slices.Sort(paths)
	var kept []string
	for _, path := range paths {
		if !withinAny(path, kept) {
			kept = append(kept, path)
		}
	}
	return kept
}

// within reports whether path is folder or lies in it. Both must be clean.
func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}

// resolve follows the links in path, which need not exist. It returns where
// they lead, and each link's text by its own real path.
func resolve(path string) (string, map[string]string) {
	const maxLinks = 40
	if absolute, err := filepath.Abs(path); err == nil && !filepath.IsAbs(path) {
		path = absolute
	}
	resolved, links := "/", map[string]string{}
	for rest, followed := strings.Split(path, "/"), 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		text, err := os.Readlink(next)
		if err != nil || followed == maxLinks {
			resolved = next
			continue
		}
		followed++
		links[next] = text
		if filepath.IsAbs(text) {
			resolved = "/"
		}
		rest = append(strings.Split(text, "/"), rest...)
	}
	return resolved, links
}

func realPath(path string) string {
	resolved, _ := resolve(path)
	return resolved
}

// realPaths resolves those of paths that are not empty.
func realPaths(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if path != "" {
			resolved = append(resolved, realPath(path))
		}
	}
	return resolved
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
