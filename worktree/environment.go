package worktree

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// programFolders are where a project keeps its own programs, each inside a dependency folder.
var programFolders = []string{".venv/bin", "venv/bin", "node_modules/.bin"}

// withEnvironment gives a command its variables: the job's, what setup exported, and then its own.
func (t *Task) withEnvironment(cmd sandbox.Command) sandbox.Command {
	env := map[string]string{}
	maps.Copy(env, t.spec.Env)
	exports := t.installed.Output.Exports
	maps.Copy(env, exports)

	usable, unusable := t.projectPrograms(isSetup(cmd))
	if exported, ok := exports["PATH"]; ok { // setup had them all
		kept := slices.DeleteFunc(filepath.SplitList(exported), func(folder string) bool { return slices.Contains(unusable, folder) })
		env["PATH"] = strings.Join(kept, ":")
	}
	if flag := t.cgoFlag(); flag != "" {
		env["CGO_CPPFLAGS"] = strings.TrimSpace(env["CGO_CPPFLAGS"] + " " + flag)
	}
	maps.Copy(env, cmd.Env)
	cmd.Env = env
	cmd.PathFirst = usable
	return cmd
}

// projectPrograms sorts the program folders, from the job's folder up to the root, into
// those that go on PATH and the rest. Setup may be about to make any of them. One that the
// change writes is never usable: it could put anything in the place of the test runner.
func (t *Task) projectPrograms(forSetup bool) (usable, unusable []string) {
	edited := t.editedPaths()
	for dir := t.cwd(); ; dir = parent(dir) {
		for _, folder := range programFolders {
			home := path.Join(dir, parent(folder))
			present := forSetup || t.view().at(home).exists()
			written := slices.ContainsFunc(edited, func(file string) bool { return hostpath.Within(file, home) })
			if place := path.Join(t.stage.root(), dir, folder); present && !written && !strings.Contains(place, ":") {
				usable = append(usable, place)
			} else {
				unusable = append(unusable, place)
			}
		}
		if dir == "" {
			return usable, unusable
		}
	}
}
