package sandbox

import (
	"maps"
	"os"
	"slices"

	"github.com/coderunner/code-runner/internal/hostpath"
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
		if !reachable(path) {
			continue
		}
		resolved, links := hostpath.Follow(path)
		v.addLinks(links)
		if resolved != "/" && !hostpath.WithinAny(resolved, v.shown) {
			v.shown = append(v.shown, resolved)
		}
	}
}

// grant shows a path that the operator named.
func (v *view) grant(path string) {
	v.show(path)
	resolved := hostpath.Real(path)
	v.secrets = slices.DeleteFunc(v.secrets, func(secret string) bool { return secret == resolved })
	if reachable(resolved) && hostpath.WithinAny(resolved, v.secrets) {
		v.named = append(v.named, resolved)
	}
}

// conceal marks those of paths that exist as secrets.
func (v *view) conceal(paths ...string) {
	for _, path := range paths {
		if reachable(path) {
			v.secrets = append(v.secrets, hostpath.Real(path))
		}
	}
}

func (v *view) hides(path string) bool {
	return hostpath.WithinAny(path, v.private) || hostpath.WithinAny(path, v.secrets) && !hostpath.WithinAny(path, v.named)
}

func (v *view) shows(path string) bool { return hostpath.WithinAny(path, v.shown) && !v.hides(path) }

// roots are the paths to mount.
func (v *view) roots() []string {
	visible := func(paths []string) []string { return outermost(slices.DeleteFunc(slices.Clone(paths), v.hides)) }
	roots := append(visible(v.shown), visible(v.named)...)
	slices.Sort(roots)
	return slices.Compact(roots)
}

// masks are the hidden paths that lie inside root.
func (v *view) masks(root string) []string {
	return outermost(slices.DeleteFunc(slices.Concat(v.private, v.secrets), func(path string) bool { return !hostpath.Within(path, root) }))
}

// outermost sorts paths, and drops those that lie in another.
func outermost(paths []string) []string {
	slices.Sort(paths)
	var kept []string
	for _, path := range paths {
		if !hostpath.WithinAny(path, kept) {
			kept = append(kept, path)
		}
	}
	return kept
}

// realPaths resolves those of paths that are not empty.
func realPaths(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if path != "" {
			resolved = append(resolved, hostpath.Real(path))
		}
	}
	return resolved
}

// reachable reports whether a path leads to something. A broken link does not.
func reachable(path string) bool {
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
