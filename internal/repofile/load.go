package repofile

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/mirror"
)

// Load reads the file from a commit of a source, and warns of copies that have no
// effect. It starts no process. If the file is at fault, the error has the code [Invalid].
func Load(objects *git.Objects, source mirror.Source, commit string) (f *File, warnings []string, err error) {
	top, err := objects.Commit(commit)
	if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", Name, err)
	}
	entry, err := objects.Lookup(top.Tree, Name)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("read %s: %w", Name, err)
	case !entry.Exists():
		return None(), append(misplaced(objects, top.Tree, source.Dir), uncommitted(source.Root, nil)...), nil
	case !entry.IsRegular():
		return nil, nil, fault(0, "", "it is a link, a folder or a submodule, and not a file", "commit the settings as a plain file of that name")
	case objects.IsLargerThan(entry.Hash, 4*jobfile.MaxBytes): // too large even as UTF-32
		return nil, nil, fault(0, "", fmt.Sprintf("it is larger than the limit of %d MiB", jobfile.MaxBytes>>20), "keep only settings in it")
	}
	data, err := objects.Blob(entry.Hash)
	if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", Name, err)
	}
	f, err = Parse(data)
	return f, append(misplaced(objects, top.Tree, source.Dir), uncommitted(source.Root, new(string(data)))...), err
}

// misplaced warns of a committed file that looks meant for this one. dir is the job's folder.
func misplaced(objects *git.Objects, tree, dir string) (warnings []string) {
	names := []string{strings.Replace(Name, ".yaml", ".yml", 1)}
	if dir != "" {
		names = append(names, path.Join(dir, Name))
	}
	for _, name := range names {
		if entry, err := objects.Lookup(tree, name); err == nil && entry.Exists() {
			warnings = append(warnings, fmt.Sprintf("%s is not read; put its settings in %s at the repository's root", name, Name))
		}
	}
	return warnings
}

// uncommitted warns if the checkout at root, if any, has a file other than the committed one, which may be nil.
func uncommitted(root string, committed *string) []string {
	if root == "" {
		return nil
	}
	file := filepath.Join(root, Name)
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return nil
	case committed == nil:
		return []string{Name + " is in the checkout but not in the commit that the job starts from, so it has no effect; commit it"}
	case info.Mode().IsRegular():
		data, err := document.ReadFile(file, jobfile.MaxBytes)
		if err != nil || unixLines(string(data)) == unixLines(*committed) {
			return nil
		}
	}
	return []string{Name + " in the checkout differs from that of the commit that the job starts from, which is the one in effect; commit the change"}
}

// unixLines undoes what core.autocrlf does to a checkout.
func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
