package runner

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

const (
	theDoD        = "the definition of done"
	evidenceBytes = 2000
)

// sceneOf describes the sandbox of a job's checks.
func (e *execution) sceneOf(job admission, task *worktree.Task) lack.Scene {
	c, box := job.contract, e.runner.box
	temporary, exports := job.verifier.Temporary()
	variables := map[string]string{}
	maps.Copy(variables, c.Job.Env)
	maps.Copy(variables, exports)
	return lack.Scene{
		Source: c.Source, Root: e.source.Root(), Objects: e.source.Mirror().Objects, Commit: c.Start.Commit,
		Isolated: box.Isolated(), Online: c.Job.Network == proto.NetworkAll,
		Hidden: c.Hidden, HidesFiles: len(task.HiddenFiles()) > 0, Present: task.Present,
		Stranded: job.verifier.Stranded(), Temporary: temporary, Variables: variables,
		Sees: func(hostPath string) bool { return box.Sees(hostPath, true) }, // blind_paths are withheld on purpose
		HasVariable: func(name string) bool {
			_, given := c.Job.Env[name]
			return given || slices.Contains(e.runner.host.Config.Sandbox.PassEnv, name)
		},
		Settings: settingsOf(c.Job), Prompt: c.Job.Prompt, Allow: c.Allow, Writable: writableTexts(task, c.Source.Dir),
	}
}

func settingsOf(job proto.Job) string {
	texts := append(slices.Sorted(maps.Values(job.Env)), job.Setup)
	if done := job.DefinitionOfDone; done != nil {
		texts = append(texts, done.Command)
	}
	return strings.Join(texts, "\n")
}

// writableTexts yields the first of the files that a task may write. dir is its folder.
func writableTexts(task *worktree.Task, dir string) iter.Seq2[string, string] {
	const mostFiles = 2000
	return func(yield func(name, content string) bool) {
		read := 0
		for name := range task.Writable() {
			content, err := task.Read(name)
			read++
			if read > mostFiles || err == nil && !yield(path.Join(dir, name), string(content)) {
				return
			}
		}
	}
}
