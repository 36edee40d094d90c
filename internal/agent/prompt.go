package agent

import (
	"embed"
	"strings"
	"text/template"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// maxFailure bounds the output of a check in a prompt. The job's own words are never cut.
const maxFailure = 6 << 10

//go:embed prompts/*.txt
var promptFiles embed.FS

var prompts = template.Must(template.New("").Funcs(template.FuncMap{"fenced": text.Fenced, "join": strings.Join}).ParseFS(promptFiles, "prompts/*.txt"))

// render fills in a prompt. The templates are ours, so a failure is a bug.
func render(name string, data any) string {
	var prompt strings.Builder
	if err := prompts.ExecuteTemplate(&prompt, name, data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(prompt.String())
}

// failure is a verdict as the model sees it.
type failure struct {
	Passed      bool
	Why, Output string
	Failing     []string
	Regressed   bool // the definition of done passes, and the rest is of the regression check
}

func failureOf(v dod.Verdict, room int) failure {
	if v.Passed {
		return failure{Passed: true}
	}
	return failure{Why: v.Why, Failing: shortList(v.Failing), Output: strings.TrimSpace(v.Excerpt(min(room/3, maxFailure))), Regressed: v.DoDPassed()}
}

// cue ends each prompt in the text format. Without it, small models lose sight
// of the task, and reply with a copy of the prompt or of the file.
type cue struct {
	Task     string // if it is short
	File     string // if it is short, and the only one that may be written
	Exists   bool
	Optional bool // the task may need no change
}

func (c change) cue(f loop.Format) *cue {
	if f != loop.PlainText || c.job.Edits == proto.EditsNone {
		return nil
	}
	const longestTask, longestFile = 600, 4 << 10
	end := &cue{Optional: c.job.Edits == proto.EditsOptional}
	if len(c.job.Prompt) <= longestTask {
		end.Task = strings.TrimSpace(c.job.Prompt)
	}
	if name := c.workspace.OnlyFile(); name != "" && !end.Optional {
		if content, err := c.workspace.Read(name); len(content) <= longestFile {
			end.File = name
			end.Exists = err == nil
		}
	}
	return end
}

func systemPrompt(f loop.Format) string {
	if f == loop.PlainText {
		return render("system_text.txt", nil)
	}
	return render("system.txt", nil)
}

// openingPrompt holds all that a model needs to start from the files as they are.
func (c change) openingPrompt(s loop.Situation) string {
	now := failureOf(c.latest(s.Best), s.Room)
	changed := c.goal.Task.Changed()
	writable, more := c.workspace.Writable(min(s.Room/256, maxListed) + 1)
	data := map[string]any{
		"Job": c.job, "Note": c.goal.Note, "Failure": now, "Strategy": s.Strategy, "Cue": c.cue(s.Format),
		"Changed": shortList(changed), "Interrupted": s.Interrupted != nil, "Tried": tried(s),
		"Paths": writable, "MorePaths": more, "Regression": "",
	}
	if check := c.job.RegressionCheck; check != nil && !check.Off {
		data["Regression"] = check.Command
	}
	// Each choice of files takes room from those after it.
	pick := &picker{workspace: c.workspace, room: s.Room - len(now.Output), seen: map[string]bool{}}
	data["Guides"] = pick.guides(writable)
	data["Context"] = pick.excerpts(c.job.ReadContext)
	if s.Format == loop.External { // it reads the files for itself
		return render("opening.txt", data) + c.externalRules(s)
	}
	mentioned := mentionedPaths(c.job.Prompt+"\n"+c.job.DefinitionOfDone.Command+"\n"+now.Output, writable)
	data["Writable"], data["Related"] = pick.files(changed, mentioned, writable)
	return render("opening.txt", data)
}

// tried sums up the last few rounds, and the last calls of one that was interrupted.
func tried(s loop.Situation) []string {
	var lines []string
	for _, r := range s.Rounds[max(len(s.Rounds)-5, 0):] {
		lines = append(lines, text.Fit(r.Summary(), 300))
	}
	if s.Interrupted != nil && len(s.Interrupted.Calls) > 0 {
		calls := s.Interrupted.Calls
		lines = append(lines, "this round, so far: "+text.Fit(strings.Join(calls[max(len(calls)-10, 0):], "; "), s.Room/4))
	}
	return lines
}

// externalRules ends an outside agent's opening, as it gets no system prompt and no follow-up.
func (c change) externalRules(s loop.Situation) string {
	rules := "\n\n" + render("external.txt", nil) + "\n"
	if last := s.Last(); last != nil && last.Status == loop.StatusRegressed {
		rules += "\n" + render("undone.txt", failureOf(c.latest(last.State), s.Room)) + "\n"
	}
	return rules
}

// followUpPrompt tells the model how its last round went.
func (c change) followUpPrompt(s loop.Situation) string {
	last := s.Last()
	return render("follow_up.txt", map[string]any{
		"Status": last.Status, "Trouble": last.Trouble, "Denied": shortList(last.Denied), "Strategy": s.Strategy,
		"Failure": failureOf(c.latest(last.State), s.Room), "Kept": shortList(s.Best.Changed), "Note": c.goal.Note, "Cue": c.cue(s.Format),
	})
}
