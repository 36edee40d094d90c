package worktree

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/statedir"
)

// cEndings are those of the files that cgo's code may include.
var cEndings = strings.Fields(".c .cc .cpp .cxx .h .hh .hpp .hxx .inc .def")

func isC(file string) bool { return slices.Contains(cEndings, path.Ext(file)) }

// findCSources notes the base's visible C and C++ files, if the job is in a Go module or workspace.
func (t *Task) findCSources(context.Context) error {
	isGo := func(dir string) bool {
		return t.base().at(path.Join(dir, "go.mod")).exists() || t.base().at(path.Join(dir, "go.work")).exists()
	}
	dir := t.cwd()
	for dir != "" && !isGo(dir) {
		dir = parent(dir)
	}
	if !isGo(dir) {
		return nil
	}
	files, err := t.source.mirror.Objects.Diff(git.EmptyTree, t.baseTree)
	if err != nil {
		return err
	}
	t.cSources = map[string]string{}
	for _, file := range files {
		if isC(file.Path) && !t.spec.Hidden.Allows(file.Path) {
			t.cSources[file.Path] = file.New.Hash.String()
		}
	}
	return nil
}

// cgoFlag returns a compiler option that differs with the task's C and C++ files, or "" if it has none.
// Go's build cache misses a change to one that lies outside the package, but not to an option.
func (t *Task) cgoFlag() string {
	if len(t.cSources) == 0 {
		return ""
	}
	sources := maps.Clone(t.cSources)
	for name, edit := range t.edits {
		if isC(name) {
			sources[name] = edit.hash().String()
		}
	}
	return "-DCODE_RUNNER_SOURCES_" + statedir.Key(fmt.Sprint(sources))
}
