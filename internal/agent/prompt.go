package agent

import (
	"embed"
	"slices"
	"strings"
	"text/template"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/briefing"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// maxFailure bounds the output of a check in a prompt. The job's own words are never cut.
const maxFailure = 3 << 10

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
	Failing     string
	Regressed   bool // the definition of done passes, and the rest is of the regression check
	Repeated    bool // the model has just seen this output
}

func failureOf(v dod.Verdict, room int) failure {
	if v.Passed {
		return failure{Passed: true}
	}
	room = min(room/3, maxFailure)
	unescaped := text.Failure(v.Output, room)
	cut := func(limit int) string { return strings.TrimSpace(text.Excerpt(unescaped, limit)) }
	output := cut(briefing.LimitFor(room, cut))
	f := failure{Why: v.Why, Output: output, Regressed: v.DoDPassed()}
	isNews := func(id string) bool { return !strings.Contains(v.Why, id) }
	if f.Regressed || slices.ContainsFunc(v.Failing, isNews) {
		f.Failing = firstTests(v.Failing)
	}
	return f
}

// firstTests names a few tests, and counts the rest.
func firstTests(ids []string) string {
	const most, longest = 8, 160
	return text.ListFirst(most, ids, func(id string) string { return text.Fit(id, longest) })
}

// timing matches how long a test took, as runners print it. [loop.Stable] drops more,
// such as any decimal, which may be the very value that a test got wrong.
var timing = lazyregexp.New(`(?m)(\(\d+(\.\d+)? ?m?s\)|(\t| in )\d+\.\d+s( =+)?|duration_ms:? [\d.]+)$`)

// printsAs reports whether two failures have the same output, but for their timings.
func (f failure) printsAs(other failure) bool {
	return f.Output != "" && timing.ReplaceAllString(f.Output, "") == timing.ReplaceAllString(other.Output, "")
}

// cue ends each prompt in the text format. Without it, small models lose sight
// of the task, and reply with a copy of the prompt or of the file.
type cue struct {
	Task     string // if it is short
	File     string // if it is short, and the only one that may be written
	Exists   bool
	InPart   bool // of the files that were shown, the first that may be written was not shown whole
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
	likely := c.workspace.LikelyFiles()
	shown := c.workspace.Shown.Files()
	if i := slices.IndexFunc(shown, func(name string) bool { return slices.Contains(likely, name) }); i >= 0 {
		end.InPart = !c.workspace.Shown.Whole(shown[i])
	}
	if name := c.workspace.OnlyFile(); name != "" && !end.Optional && !end.InPart {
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

// followUpPrompt tells the model how its last round went. It does not repeat output that the model has just seen.
func (c change) followUpPrompt(s loop.Situation) string {
	last := s.Last()
	now := failureOf(c.latest(last.State), s.Room)
	now.Repeated = now.printsAs(*c.told)
	*c.told = now
	return render("follow_up.txt", map[string]any{
		"Status": last.Status, "Trouble": last.Trouble, "Denied": shortList(last.Denied), "Strategy": s.Strategy,
		"Failure": now, "Kept": shortList(s.Best.Changed), "Note": c.goal.Note, "Cue": c.cue(s.Format),
	})
}
