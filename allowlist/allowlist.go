// Package allowlist decides which paths of a repository a list of patterns
// covers. It looks only at names, never at the disk.
//
// A pattern is a file, a folder (which covers everything in it) or a doublestar
// glob. One that starts with "!" is an exclusion, and wins wherever it stands in
// the list. Nothing inside a .git folder is ever covered.
package allowlist

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/problem"
)

// List is a set of paths. It is safe for concurrent use, and a nil *List is empty.
type List struct {
	include, exclude []pattern
	typed            []string
}

// New reads patterns that are relative to dir, itself a slash-separated path
// from the repository root ("" at the root). The error names every bad pattern
// and its fix.
func New(dir string, patterns []string) (*List, error) {
	dir = path.Clean(dir)
	if dir == "." {
		dir = ""
	} else if !ordinary(dir) {
		return nil, badPattern("give its path from the repository root", "folder %q is not inside the repository", dir)
	}
	list := &List{typed: slices.Clone(patterns)}
	var errs []error
	for _, text := range patterns {
		p, fault := parsePattern(dir, text)
		switch {
		case fault != nil:
			errs = append(errs, badPattern(fault.Fix, "pattern %q %s", text, fault.Cause))
		case p.excludes:
			list.exclude = append(list.exclude, p)
		default:
			list.include = append(list.include, p)
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	if len(list.include) == 0 && len(list.exclude) > 0 {
		return nil, badPattern(`add what is covered, such as "."`, "pattern %q has nothing to exclude from", patterns[0])
	}
	return list, nil
}

func badPattern(fix, format string, args ...any) *problem.Problem {
	p := problem.New("bad_pattern", fix, format, args...)
	p.Separator = ": "
	return p
}

// Allows reports whether the list covers a slash-separated path from the
// repository root. A path that is absolute or leads out is never covered.
func (l *List) Allows(name string) bool {
	name = path.Clean(name)
	if l == nil || !ordinary(name) {
		return false
	}
	return anyCovers(l.include, name) && !anyCovers(l.exclude, name)
}

// Excludes reports whether a pattern that starts with "!" covers a slash-separated
// path from the repository root. No other pattern can make the list allow such a path.
func (l *List) Excludes(name string) bool {
	return l != nil && anyCovers(l.exclude, path.Clean(name))
}

func anyCovers(patterns []pattern, name string) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.covers(name) })
}

// Roots returns the files and folders outside which nothing is covered, sorted
// and with none inside another. "" stands for the whole repository.
func (l *List) Roots() []string {
	if l == nil {
		return nil
	}
	var all, roots []string
	for _, p := range l.include {
		all = append(all, p.root)
	}
	slices.Sort(all)
	for _, root := range all {
		if !hostpath.WithinAny(root, roots) {
			roots = append(roots, root)
		}
	}
	return roots
}

// Named returns the paths that the list covers and that one of its patterns spells
// out whole, from the repository root. Any of them may be a folder, or not exist.
func (l *List) Named() []string {
	if l == nil {
		return nil
	}
	var named []string
	for _, p := range l.include {
		spelled := len(p.globs) == 0 || p.literal != "" && !strings.ContainsAny(p.literal, "*?")
		if name := path.Join(p.root, p.literal); spelled && l.Allows(name) {
			named = append(named, name)
		}
	}
	return named
}

// String returns the patterns as they were typed, separated by commas.
func (l *List) String() string {
	if l == nil {
		return ""
	}
	return strings.Join(l.typed, ", ")
}

// ordinary reports whether a clean path lies inside the repository and outside .git.
func ordinary(name string) bool {
	if strings.ContainsRune(name, 0) {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || isGitDir(part) {
			return false
		}
	}
	return true
}

// isGitDir also knows the spellings that macOS and Windows file systems take for .git.
func isGitDir(part string) bool {
	part = strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, part)
	part = strings.TrimRight(part, ". ")
	return strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1")
}
