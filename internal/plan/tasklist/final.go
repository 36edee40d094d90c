package tasklist

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// bugCheck fails for as long as the bug is there. With no reproduction, the first unit's check stands in.
func (w *writer) bugCheck(u units) (title, command string) {
	unit := cmp.Or(u.reproduction, &u.work[0])
	return unit.Title, w.checkOf(*unit)
}

func (w *writer) reproduce(u units) phase {
	title, check := w.bugCheck(u)
	once := gate("", "Reproduce bug: "+title, "See that the bug is there, and keep the output as BEFORE", []string{shell.Not(check)})
	thrice := gate("", "Confirm that it fails 3 times of 3", "See that the bug shows each time",
		[]string{fmt.Sprintf("for i in 1 2 3; do %s || exit 1; done", shell.Not(check))})
	once.Kind, thrice.Kind = markdown.Reproduce, markdown.Reproduce
	return phase{0, "Reproduce the bug", []task{once, thrice}}
}

func (w *writer) finalTasks(u units) []task {
	var checks []string
	for _, unit := range u.work {
		if unit.Command == "" {
			checks = append(checks, w.checkOf(unit))
		}
	}
	if len(checks) == 0 {
		checks = []string{w.checkOf(u.work[0])}
	}
	checks = text.Unique(checks)
	quality := w.tooling.Quality
	if len(quality) == 0 {
		quality = checks
	}
	tasks := []task{gate("V4", "Full local CI", "Run all of the project's checks, and mend what fails", quality)}
	if w.hasRemote {
		tasks = append(tasks, gate("V5", "CI pipeline passes", "Wait for the checks of this branch's pull request, which must be open by now", []string{"gh pr checks --watch"}))
	}
	tasks = append(tasks, w.checklist(checks))
	if w.tooling.Server != "" {
		tasks = append(tasks, w.tooling.endToEnd()...)
	}
	if w.Intent == BugFix {
		_, check := w.bugCheck(u)
		goal := gate("VF", "Goal verification: the bug is gone", "Run the reproduction again, and compare its output with BEFORE", []string{check})
		goal.Kind = markdown.Goal
		tasks = append(tasks, goal)
	}
	return tasks
}

// checklist leaves each criterion to a review. That a unit cites one does not show that its check tests it.
func (w *writer) checklist(checks []string) task {
	if len(w.criteria) == 0 {
		return gate("V6", "Every unit still holds", "Run the check of each unit of the design", checks)
	}
	t := gate("V6", "AC checklist", "Run the check of each unit, and see that each criterion of requirements.md is met", checks)
	t.Kind, t.DoneWhen = markdown.Checklist, "Each command of Verify passes, and each criterion holds"
	return t
}

// serverMark is a file that is there for as long as the server runs, and is to run.
const serverMark = `"${CODE_RUNNER_RUN_DIR:?}/server.on"`

// endToEnd starts the server, tests it and stops it. Once its mark has gone, it ends its own process group,
// which a run gives to each command. A stored process id, or a port, may be someone else's by then.
func (t tooling) endToEnd() []task {
	alive := "test -e " + serverMark
	serve := fmt.Sprintf("{ %s &\n  while %s && kill -0 $!; do sleep 0.2; done\n  rm -f %s; kill 0; } &", shell.Subshell(t.Server), alive, serverMark)
	start := task{
		ID: "VE1", Kind: markdown.EndToEnd, Title: "E2E startup: start the server, and wait until it is ready", DoneWhen: "The server is running",
		Do:     []string{runStep("touch " + serverMark), runStep(serve), runStep("sleep 1")},
		Verify: []string{alive},
	}
	check := task{ID: "VE2", Kind: markdown.EndToEnd, Title: "E2E check: the server keeps running", DoneWhen: "Verify passes", Do: []string{"Only Verify has to pass"}, Verify: []string{alive}}
	stop := task{
		ID: "VE3", Kind: markdown.CleanUp, Title: "E2E cleanup: stop the server", DoneWhen: "The server has gone",
		Do: []string{runStep("rm -f " + serverMark)}, Verify: []string{"! " + alive},
	}
	if t.Address != "" {
		ask := "curl -sf -o /dev/null " + shell.Quote(t.Address)
		start.Do = append(start.Do, runStep("for i in $(seq 60); do "+ask+" && break; sleep 1; done"))
		start.Verify = []string{alive + " && " + ask}
		check.Verify = []string{ask}
		stop.Do = append(stop.Do, runStep("for i in $(seq 10); do "+ask+" || break; sleep 1; done"))
		stop.Verify = []string{"! " + ask}
	}
	if t.EndToEnd != "" {
		check.Verify = []string{t.EndToEnd}
	}
	if t.Address != "" || t.EndToEnd != "" {
		check.Title = "E2E check: use the running server"
	}
	return []task{start, check, stop}
}

// cites lists what a task traces back to.
func cites(u proto.ProposedTask) []string {
	return slices.DeleteFunc(slices.Clone(u.Requirements), func(id string) bool { return !requirementID.MatchString(id) })
}
