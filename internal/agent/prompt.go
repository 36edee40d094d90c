package agent

import (
	"cmp"
	"embed"
	"strings"
	"text/template"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/proto"
)

// The bytes that a prompt may spend on files and output. The job's own words are never cut.
const (
	defaultRoom = 64 << 10
	minRoom     = 512
	maxFailure  = 6 << 10
)

//go:embed prompts/*.txt
var promptFiles embed.FS

var prompts = template.Must(template.New("").Funcs(template.FuncMap{"fenced": fenced, "join": strings.Join}).ParseFS(promptFiles, "prompts/*.txt"))

// render fills in a prompt. The templates are ours, so a failure is a bug.
func render(name string, data any) string {
	var text strings.Builder
	if err := prompts.ExecuteTemplate(&text, name, data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}

// fenced puts text in a code block that nothing in it can close.
func fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "```"
	}
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// promptRoom leaves two thirds of a known window for the conversation.
func promptRoom(b backend) int {
	if b.ContextTokens == 0 {
		return defaultRoom
	}
	return min(b.ContextTokens*model.BytesPerToken/3, defaultRoom)
}

// failure is a verdict as the model sees it.
type failure struct {
	Passed      bool
	Why, Output string
	Failing     []string
}

func failureOf(v dod.Verdict, room int) failure {
	if v.Passed {
		return failure{Passed: true}
	}
	return failure{Why: v.Why, Failing: shortList(v.Failing), Output: strings.TrimSpace(v.Excerpt(min(room/3, maxFailure)))}
}

// cue ends each prompt in the text format. Without it, small models lose sight
// of the task, and reply with a copy of the prompt or of the file.
type cue struct {
	Task   string // if it is short
	File   string // if it is short, and the only one that may be written
	Exists bool
}

func (d *dialogue) cue() *cue {
	if !d.plainText() || cmp.Or(d.job.Edits, proto.EditsRequired) != proto.EditsRequired {
		return nil
	}
	const longestTask, longestFile = 600, 4 << 10
	c := &cue{}
	if len(d.job.Prompt) <= longestTask {
		c.Task = strings.TrimSpace(d.job.Prompt)
	}
	if reader := d.textReader(); reader.closed && len(reader.files) == 1 {
		if text, err := reader.read(reader.files[0]); len(text) <= longestFile {
			c.File, c.Exists = reader.files[0], err == nil
		}
	}
	return c
}

// openingPrompt holds all that a model needs to start from the files as they
// are. interrupted is the round in which an earlier conversation ended, or nil.
func (a *attempt) openingPrompt(room int, withWritable bool, interrupted *round, end *cue) string {
	now := failureOf(a.best.verdict, room)
	shelf := &shelf{task: a.Task, room: room - len(now.Output), seen: map[string]bool{}}
	writable, more := firstWritable(a.Task, min(room/256, maxListed)+1)
	data := map[string]any{
		"Job": a.job, "Note": a.Note, "Failure": now, "Strategy": a.strategy, "Cue": end,
		"Changed": shortList(a.Task.Changed()), "Interrupted": interrupted != nil,
		"Guides": shelf.guides(writable), "Context": shelf.excerpts(a.job.ReadContext),
	}
	mentioned := mentionedPaths(a.job.Prompt+"\n"+a.check.Command()+"\n"+now.Output, writable)
	data["Paths"], data["MorePaths"] = writable, more
	if withWritable {
		data["Writable"], data["Related"] = shelf.files(a.Task.Changed(), mentioned, writable)
	}
	var tried []string
	for _, r := range a.rounds[max(len(a.rounds)-5, 0):] {
		tried = append(tried, head(r.summary(), 300))
	}
	if interrupted != nil && len(interrupted.calls) > 0 {
		tried = append(tried, "this round, so far: "+head(strings.Join(interrupted.calls[max(len(interrupted.calls)-10, 0):], "; "), room/4))
	}
	data["Tried"] = tried
	return render("opening.txt", data)
}

// followUpPrompt tells the model how its last round went.
func (a *attempt) followUpPrompt(room int, end *cue) string {
	last := a.last()
	return render("follow_up.txt", map[string]any{
		"Status": last.status, "Trouble": last.trouble, "Denied": shortList(last.denied), "Strategy": a.strategy,
		"Failure": failureOf(last.verdict, room), "Kept": shortList(a.best.changed), "Note": a.Note, "Cue": end,
	})
}
