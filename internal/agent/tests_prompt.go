package agent

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/briefing"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/repomap"
	"github.com/coderunner/code-runner/internal/agent/tools"
)

// The sizes, in bytes, of the code and of the example of a test in an opening.
const (
	maxCode    = 6000
	maxExample = 2500
)

// testsOpening is what tests_opening.txt is filled in from.
type testsOpening struct {
	Task, Suite     string
	Blind, HasTools bool
	Sandbox         sandboxFacts
	Allowlist       string

	Files, Example, Guides []tools.Page
	Map                    string

	Tried, Changed []string
	Refusal        *failure
}

func (w testWriter) systemPrompt(f loop.Format) string {
	if f == loop.PlainText {
		return systemPrompt(f)
	}
	return render("tests_system.txt", nil)
}

func (w testWriter) openingPrompt(s loop.Situation) string {
	repo := repositoryOf(w.workspace)
	tests := repo.Writable
	repo.Writable = repo.Files // so that the survey looks for the code that the task is about
	o := testsOpening{
		Task: w.job.Prompt, Blind: w.isBlind(), HasTools: s.Format == loop.ToolCalls, Sandbox: w.sandbox,
		Allowlist: allowlistInShort(w.job.Allowlist, nil), Tried: tried(s), Changed: shortList(w.goal.Task.Changed()),
	}
	o.Sandbox.OneCommand = s.Format == loop.External
	if check := w.job.RegressionCheck; check != nil && !check.Off {
		o.Suite = check.Command
	}
	if last := s.Last(); last != nil {
		o.Refusal = new(refusalOf(last, s.Room))
	}

	context := repo.Excerpts(w.job.ReadContext, s.Room/3)
	survey := briefing.New(repo, briefing.Clues{Task: w.job.Prompt, Allowlist: []string{"."}, Changed: w.goal.Task.Changed()})
	o.Files = append(context, survey.Pages(min(maxCode, s.Room/3), context)...)
	shown := pathsOf(o.Files)
	o.Example = repo.Excerpts(repo.ExampleTest(tests, shown, w.job.Prompt), min(maxExample, s.Room/6))
	shown = append(shown, pathsOf(o.Example)...)
	o.Map = strings.TrimSpace(repomap.Draw(repo.Files, shown, min(s.Room/8, maxMap)))
	o.Guides = repo.Guides(append(shown, "*"), min(minGuides, s.Room/6))

	*w.workspace.Shown = tools.Shown{PlainText: s.Format == loop.PlainText}
	w.workspace.NoteShown(slices.Concat(o.Files, o.Example, o.Guides)...)
	return render("tests_opening.txt", o)
}

// refusalOf words the finding on a round as the model sees it.
func refusalOf(r *loop.Round, room int) failure {
	found := findingOn(r.State)
	run := found.Run
	run.Passed, run.Failing, run.Why = false, nil, found.Why+"."
	return failureOf(run, room)
}

func (w testWriter) followUpPrompt(s loop.Situation) string {
	last := s.Last()
	return render("tests_follow_up.txt", map[string]any{
		"Status": last.Status, "Trouble": last.Trouble, "Denied": shortList(last.Denied), "Refusal": refusalOf(last, s.Room),
		"Kept": shortList(s.Best.Changed), "Blind": w.isBlind(), "HasTools": s.Format == loop.ToolCalls,
	})
}
