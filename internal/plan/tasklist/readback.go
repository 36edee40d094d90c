package tasklist

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/text"
)

// readBack reads a text as a run would, and says where that is not the graph which was meant.
func readBack(file string, written []byte, phases []phase, u units) (faults []string) {
	var meant []task
	for _, p := range phases {
		meant = append(meant, p.tasks...)
	}
	read, err := markdown.Read(written, filepath.Dir(file))
	if err != nil || read.Format != plan.TasksMD || !read.ByModel || len(read.Tasks) != len(meant) || len(read.LeftOut) > 0 {
		return []string{"The task list does not read back as the tasks that were meant. Keep Markdown out of titles and commands"}
	}
	blamed := map[string]bool{} // the units, and "" for the program's own tasks, which only repeat their checks
	g := planfile.Parse(file, written, planfile.Options{}).Graph()
	for i, t := range meant {
		what := differenceOf(t, read.Tasks[i])
		for _, earlier := range meant[:i] {
			if what == "" && u.follows(t.unit.ID, earlier.unit.ID) && t.Parallel && !g.Follows(g.Task(t.ID), g.Task(earlier.ID)) {
				what = "its order"
			}
		}
		if what != "" && !blamed[t.unit.ID] {
			blamed[t.unit.ID], blamed[""] = true, true
			faults = append(faults, "In the task \""+t.Title+"\", "+what+" does not read back as it was meant. Use plain words, paths and commands")
		}
	}
	return faults
}

func differenceOf(meant task, read markdown.Task) string {
	runs := text.OneLine(read.Verify.Command)
	switch {
	case meant.ID != read.ID || meant.Kind != read.Kind || meant.Green != read.Green || meant.Parallel != read.Parallel:
		return "the title"
	case !slices.Equal(meant.Files, read.Files):
		return "the list of files"
	case meant.Kind == markdown.Work && read.MayChangeNothing:
		return "the commit's message"
	case slices.ContainsFunc(meant.Verify, func(command string) bool { return !strings.Contains(runs, text.OneLine(command)) }):
		return "the check"
	}
	return ""
}
