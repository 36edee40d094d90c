package worktree

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
)

// The files of a tree that give git its rules.
const (
	ignoreFile     = ".gitignore"
	attributesFile = ".gitattributes"
)

// tree gives the file at a path, or the zero file.
type tree func(path string) file

// baseFile is the base as a tree.
func (t *Task) baseFile(path string) file {
	f, _ := load(t.base().at(path)) // git too passes over rules that it cannot read
	return f
}

// changedFile is the base plus the change, as a tree.
func (t *Task) changedFile(path string) file {
	if f, edited := t.edits[path]; edited {
		return f
	}
	return t.baseFile(path)
}

// treeWith is the base plus the change, and those of some writes that the contract allows.
func (t *Task) treeWith(all writes) tree {
	return func(path string) file {
		if w, written := all[path]; written && t.writable(path) {
			f, _ := w.load()
			return f
		}
		return t.changedFile(path)
	}
}

// ruleFiles returns a tree's files of one name that bear on paths.
func ruleFiles(in tree, name string, paths []string) map[string]file {
	files := map[string]file{}
	for _, at := range git.RuleFiles(name, paths) {
		if f := in(at); f.isRegular() { // git follows no link to its rules
			files[at] = f
		}
	}
	return files
}

// sketch is a work tree with only a few files, in which git can apply their rules.
type sketch struct{ dir string }

// newSketch writes files to a sketch, which the caller removes.
func (t *Task) newSketch(files map[string]file) (sketch, error) {
	dir, err := os.MkdirTemp(t.dir, "sketch-")
	if err != nil {
		return sketch{}, err
	}
	s := sketch{dir: dir}
	if err := os.Mkdir(s.files(), 0o755); err != nil {
		return sketch{}, err
	}
	for path, f := range files {
		if underFile(path, files) {
			continue
		}
		if err := f.store(filepath.Join(s.files(), path)); err != nil {
			s.remove()
			return sketch{}, fmt.Errorf("copy %s: %w", path, err)
		}
	}
	return s, nil
}

func underFile(path string, files map[string]file) bool {
	for dir := parent(path); dir != ""; dir = parent(dir) {
		if !files[dir].deleted() {
			return true
		}
	}
	return false
}

func (s sketch) files() string { return filepath.Join(s.dir, "files") }
func (s sketch) index() string { return filepath.Join(s.dir, "index") }
func (s sketch) remove()       { _ = os.RemoveAll(s.dir) }

// gitIn runs git in a sketch, with no filter but that of Git LFS.
func (t *Task) gitIn(s sketch) git.Repo { return t.source.mirror.WorkTree(s.files(), s.index()) }

// changesRules reports whether a write that may last is to a file of that name.
func (t *Task) changesRules(all writes, name string) bool {
	for at := range all {
		if path.Base(at) == name && t.writable(at) {
			return true
		}
	}
	return false
}

// conversion is what git does to a file's content, other than to its line ends.
type conversion struct {
	path             string
	filter, encoding string
	rules            map[string]file // the .gitattributes files that say so
	fromBase         bool            // the change has taken the filter away, but it still counts
}

// conversions returns those of paths that have a filter or an encoding in a tree. A path
// that is filtered on the base keeps that filter.
func (t *Task) conversions(ctx context.Context, in tree, paths []string) (map[string]conversion, error) {
	rules, baseRules := ruleFiles(in, attributesFile, paths), ruleFiles(t.baseFile, attributesFile, paths)
	found, err := t.askAttributes(ctx, rules, paths)
	if err != nil || maps.Equal(rules, baseRules) {
		return found, err
	}
	before, err := t.askAttributes(ctx, baseRules, paths)
	for path, c := range before {
		if c.filter != "" && c.filter != found[path].filter {
			c.fromBase = true
			found[path] = c
		}
	}
	return found, err
}

// attributesText joins files of attributes with the user's own.
func (t *Task) attributesText(rules map[string]file) string {
	var all strings.Builder
	for _, at := range slices.Sorted(maps.Keys(rules)) {
		all.WriteString(at + "\x00" + rules[at].content + "\x00")
	}
	return all.String() + t.source.mirror.OwnAttributes()
}

// askAttributes starts git only if the rules speak of filters or encodings, and once for each path.
func (t *Task) askAttributes(ctx context.Context, rules map[string]file, paths []string) (map[string]conversion, error) {
	found, key := map[string]conversion{}, t.attributesText(rules)
	if !strings.Contains(key, "filter=") && !strings.Contains(key, "working-tree-encoding=") {
		return found, nil
	}
	known := t.intake.attributes[key]
	if known == nil {
		known = map[string][]string{}
		t.intake.attributes[key] = known
	}
	if unknown := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return known[path] != nil }); len(unknown) > 0 {
		s, err := t.newSketch(rules)
		if err != nil {
			return nil, err
		}
		defer s.remove()
		values, err := git.Attributes(ctx, t.gitIn(s), unknown, "filter", "working-tree-encoding")
		if err != nil {
			return nil, fmt.Errorf("ask git for the files' attributes: %w", err)
		}
		maps.Copy(known, values)
	}
	for _, path := range paths {
		if values := known[path]; len(values) == 2 && values[0]+values[1] != "" {
			found[path] = conversion{path: path, filter: values[0], encoding: values[1], rules: rules}
		}
	}
	return found, nil
}
