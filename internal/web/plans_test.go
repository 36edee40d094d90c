package web_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/background"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/service"
)

func writePlan(r *Rig, plan Object) (path string) {
	path = filepath.Join(r.T.TempDir(), "plan.json")
	Check(r.T, os.WriteFile(path, Must(json.Marshal(plan)), 0o600))
	return path
}

func runPlan(r *Rig, path string, change ...func(*execute.Options)) *execute.Closure {
	o := execute.Options{Config: r.Config, Cwd: r.Repo.Dir, Local: Must(service.OpenLocal(r.Config, nil))}
	for _, f := range change {
		f(&o)
	}
	p := Must(planfile.Load(path, planfile.Options{}.WithTestsOf(r.T.Context(), r.Repo.Dir)))
	return Must(execute.Run(r.T.Context(), p, o))
}

func codeTask(id string, after ...string) Object {
	return Object{"id": id, "prompt": "Write <" + id + ">", "allowlist": id, "definition_of_done": "test -s " + id, "max_rounds": 1, "depends_on": after}
}

// onlyPlan returns the path of the one plan's page.
func (v *visitor) onlyPlan() string {
	v.t.Helper()
	links := v.get("/plans").all(`href="(/plans/[^"]*)"`)
	if len(links) != 1 {
		v.t.Fatalf("the plans are %v", links)
	}
	return links[0]
}

func (p page) questions() []string { return p.all(`name="question" value="([^"]*)"`) }

func (v *visitor) answer(plan, question, choice, typed string) page {
	return v.post(plan+"/answer", url.Values{"question": {question}, "choice": {choice}, "text": {typed}})
}

func TestARunningPlansTasksLeadToTheirJobs(t *testing.T) {
	r := RigWithoutServer(t)
	gate := NewGate()
	r.Script("a", nil)
	r.Script("b", gate.Wait)
	r.Script("c", nil)
	file := writePlan(r, Object{"metadata": Object{"title": "Three letters"}, "tasks": []Object{codeTask("a"), codeTask("b", "a"), codeTask("c", "a", "b")}})
	elsewhere := t.TempDir()
	t.Cleanup(background.Start(t.Context(), func(context.Context) { runPlan(r, file, func(o *execute.Options) { o.RunDir = elsewhere }) }))
	Receive(t, "the second task", gate.Reached)

	v := visit(t, r.Config)
	plan := v.onlyPlan()
	p := v.get(plan).says("Three letters Running 1 of 3 tasks passed", "Graph", "Passed · task a", "Running · task b", "Pending · task c", "Round 1").lacks("Closure")
	v.get(p.all(`id="node-b" href="([^"]*)"`)[0]).says("Plan: Three letters", "Write <b> Running")
	v.get("/").says("Running 2", "Plan Three letters")
	v.answer(plan, "any", "skip", "").is(http.StatusConflict).says("Another process is running this plan")

	close(gate.Open)
	v.await(plan, "Achieved").says("3 of 3 tasks passed", "Closure", "goal_achieved")
	v.get("/").says("Nothing needs you").lacks("Three letters")

	Check(t, os.Remove(file))
	v.get(plan).says("The plan cannot be read as it is now")
}

func TestAPlansQuestionsAreAnsweredInPlace(t *testing.T) {
	r := RigWithoutServer(t)
	model := r.Model.Script("", scripted.Do(scripted.Write("a", "")), scripted.Do(scripted.Write("a", "text\n")))
	made := filepath.Join(t.TempDir(), "made")
	file := writePlan(r, Object{
		"questions_blockers": []string{"Which database?"},
		"tasks":              []Object{codeTask("a"), {"id": "host", "origin": "model", "command": "echo first >" + made}},
	})
	applying := func(o *execute.Options) { o.Apply = true }
	runPlan(r, file, applying)
	v := visit(t, r.Config)
	plan := v.onlyPlan()
	v.get("/").says("Needs you 1", "Asks you", "Which database?")
	blocker := v.get(plan).questions()[0]
	v.answer(plan, blocker, "", " ").is(http.StatusConflict).says("the answer is empty")
	v.answer(plan, blocker, "", "SQLite, for now").is(http.StatusOK).says("Your answers are on record", "SQLite, for now", "plan run "+file, "--apply")
	v.get("/").says("Answered").lacks("Which database?")

	// The lists too know that an answer lapses with its question's words, and with no other edit.
	written := string(Must(os.ReadFile(file)))
	Check(t, os.WriteFile(file, []byte(strings.Replace(written, "Which database?", "Which queue?", 1)), 0o600))
	v.get("/").says("Asks you")
	v.get("/plans").says("Asks you")
	Check(t, os.WriteFile(file, []byte(written), 0o600))
	v.get("/").says("Answered")

	runPlan(r, file, applying)
	asked := v.get(plan).says("Task a failed", "May task host run this on the host", "echo first").lacks("Your answers").questions()
	v.answer(plan, asked[0], "skip", "Some words").is(http.StatusConflict).says("Only a retry")
	v.answer(plan, asked[0], "retry", "Write some text").is(http.StatusOK).lacks("Task a failed")
	v.answer(plan, asked[0], "skip", "").is(http.StatusConflict).says("has been answered")

	// An approval is for the words that were on the page.
	Check(t, os.WriteFile(file, []byte(strings.Replace(string(Must(os.ReadFile(file))), "echo first", "echo other", 1)), 0o600))
	v.answer(plan, asked[1], "approve", "").is(http.StatusConflict).says("question has changed")
	v.answer(plan, v.get(plan).says("echo other").questions()[0], "approve", "").is(http.StatusOK)

	if c := runPlan(r, file, applying); c.Outcome != execute.GoalAchieved || string(Must(os.ReadFile(made))) != "other\n" {
		t.Errorf("the plan ended as %+v", c)
	}
	if seen := model.Seen(); !strings.Contains(seen, "SQLite, for now") || !strings.Contains(seen, "Write some text") {
		t.Errorf("the model was not told the answers:\n%s", seen)
	}

	r.Repo.Git("reset", "--hard", "HEAD~")
	visit(t, r.Config).get(plan).lacks("Achieved", "goal_achieved")
}

func TestAMarkdownPlanIsReadAsItsRunReadIt(t *testing.T) {
	r := RigWithoutServer(t)
	r.Repo.Commit(map[string]string{".code-runner.yaml": "regression_check: test -s README\n"})
	r.Model.Script("", scripted.Do(scripted.Write("a", "text\n")))
	file := filepath.Join(t.TempDir(), "tasks.md")
	Check(t, os.WriteFile(file, []byte("# Plan\n\n## 1. Write a\n\nWrite the file.\n"), 0o600))
	if c := runPlan(r, file); c.Outcome != execute.GoalAchieved {
		t.Fatalf("the plan ended as %+v", c)
	}
	v := visit(t, r.Config)
	v.get(v.onlyPlan()).says("Achieved", "1 of 1 task passed")
}

func TestAnApprovalGrantsOnlyWhatItsQuestionShows(t *testing.T) {
	r := RigWithoutServer(t)
	task := codeTask("a")
	task["origin"], task["apply_to_source"] = "model", true // it has no blind test, so the plan is invalid until that is allowed
	task["preconditions"] = []Object{{"type": "command_succeeds", "command": "echo on the host"}}
	runPlan(r, writePlan(r, Object{"tasks": []Object{task}}))
	v := visit(t, r.Config)
	plan := v.onlyPlan()
	first := v.get(plan).says("May task a run this on the host", "echo on the host", "Approve").lacks("be amended")
	v.answer(plan, first.questions()[0], "approve", "").is(http.StatusOK).says("it may run this on the host")
}

func TestAnAnswerLapsesWhenItsTaskIsEdited(t *testing.T) {
	r := RigWithoutServer(t)
	file := writePlan(r, Object{"tasks": []Object{{"id": "host", "origin": "model", "command": "echo first"}}})
	runPlan(r, file)
	v := visit(t, r.Config)
	plan := v.onlyPlan()
	v.answer(plan, v.get(plan).questions()[0], "approve", "").says("Your answers")
	Check(t, os.WriteFile(file, []byte(strings.Replace(string(Must(os.ReadFile(file))), "first", "other", 1)), 0o600))
	v.get(plan).says("Asks you", "echo other").lacks("Your answers")
}

func TestWhatPeopleDoAfterARunIsSeen(t *testing.T) {
	r := RigWithoutServer(t)
	r.Script("a", nil)
	file := writePlan(r, Object{"tasks": []Object{codeTask("a")}})
	runPlan(r, file, func(o *execute.Options) { o.Apply = true })
	p := Must(planfile.Load(file, planfile.Options{}))
	_, err := execute.Run(t.Context(), p, execute.Options{Config: r.Config, Cwd: r.Repo.Dir, Branch: "absent"})
	WantError(t, err, "absent")
	v := visit(t, r.Config)
	v.get("/plans").says("Achieved") // a run that was refused has changed nothing

	r.Repo.Git("revert", "--no-edit", "HEAD")
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = execute.NewCatalog(r.Config.StateDir).List()[0].Snapshot(gone, p, r.Config)
	WantIs(t, err, context.Canceled)

	plan := v.onlyPlan()
	asked := v.get(plan).says("0 of 1 task passed", "no longer holds").questions()
	v.answer(plan, asked[0], "retry", "").is(http.StatusOK).says("it will be tried again", "--apply")
}

func TestASkippedTasksJobNoLongerNeedsAPerson(t *testing.T) {
	r := RigWithoutServer(t)
	r.Script("a", nil)
	r.Model.Script("<b>", scripted.Do(scripted.Write("b", "")))
	file := writePlan(r, Object{"tasks": []Object{codeTask("a"), codeTask("b")}})
	runPlan(r, file)
	v := visit(t, r.Config)
	v.get("/").says("Needs you 2", "Asks you", "task b", "4.4k tokens", "Write <b>", "plan plan.json")
	plan := v.onlyPlan()
	v.answer(plan, v.get(plan).questions()[0], "skip", "").is(http.StatusOK)
	runPlan(r, file)
	v.get("/").says("Nothing needs you", "dealt with since", "Write <b>")
	v.get("/plans").says("Achieved", "2.2k tokens")
	v.get(plan).says("Achieved", "2.2k tokens", "git -C "+r.Repo.Dir+" apply")
}
