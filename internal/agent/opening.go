package agent

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/briefing"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/repomap"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// The sizes of an opening and its parts, in bytes. Each part shrinks with the model's window.
const (
	// leanOpening leaves the rest of a 16,000-byte request to the system prompt, the tools
	// and the wire format. The job's read_context comes on top.
	leanOpening = 13_000
	// minFiles is what the files get even when a long task has used up the rest.
	minFiles = 4000
	// typicalTask is the most of a task that the guides make room for.
	typicalTask = 2000
	// The guides shrink towards minGuides to leave the files theirs.
	minGuides, maxGuides = 1500, 3500
	maxMap               = 900
	maxEarlier           = 3000
	maxAllowlist         = 1000
)

// patternMarks are the characters that make an entry of an allowlist more than a path.
const patternMarks = "!*?[{"

// opening is what opening.txt is filled in from.
type opening struct {
	Job        *proto.Job
	Failure    failure
	Regression string
	Earlier    string // the change that the job's feedback is about
	Sandbox    sandboxFacts
	Allowlist  string
	NoneExists bool // of the files that may be written

	Context, Files, Guides []tools.Page
	InPart                 bool     // some of Context and Files are parts of files
	Places                 []string // what an outside agent gets in place of Files
	Map                    string

	Tried, Changed []string
	Interrupted    bool
	Note, Strategy string
	Cue            *cue
}

// sandboxFacts is what the model is told of where its commands run.
type sandboxFacts struct {
	Isolated, Online bool
	Services         []string
	OneCommand       bool // the model's whole turn is one command, as an outside agent's is
}

func sandboxOf(o Options, task *worktree.Task) sandboxFacts {
	return sandboxFacts{Isolated: task.Isolated(), Online: o.Job.Network == proto.NetworkAll, Services: o.Config.Sandbox.Services}
}

// openingPrompt holds all that a model needs to start from the files as they are.
func (c change) openingPrompt(s loop.Situation) string {
	repo := repositoryOf(c.workspace)
	o := opening{
		Job: c.job, Failure: failureOf(c.latest(s.Best), s.Room), Sandbox: c.sandbox, NoneExists: len(repo.Writable) == 0,
		Tried: tried(s), Changed: shortList(c.goal.Task.Changed()), Interrupted: s.Interrupted != nil, Note: c.goal.Note, Strategy: s.Strategy,
	}
	o.Earlier = c.earlierChange(s.Room)
	o.Sandbox.OneCommand = s.Format == loop.External
	if check := c.job.RegressionCheck; check != nil && !check.Off {
		o.Regression = check.Command
	}
	o = o.withFiles(repo, briefing.New(repo, c.clues(s)), s.Room)

	*c.told = o.Failure
	*c.workspace.Shown = tools.Shown{PlainText: s.Format == loop.PlainText}
	c.workspace.NoteShown(slices.Concat(o.Files, o.Context, o.Guides)...)
	o.Cue = c.cue(s.Format)
	if s.Format == loop.External { // it reads the files for itself
		o.Places = headings(o.Files)
		o.Files = nil
		o.Allowlist = strings.Join(c.job.Allowlist, ", ") // no tool of ours tells it which writes are refused
		o.InPart = slices.ContainsFunc(o.Context, tools.Page.IsPart)
		return render("opening.txt", o) + c.externalRules(s)
	}
	o.InPart = slices.ContainsFunc(slices.Concat(o.Context, o.Files), tools.Page.IsPart)
	return render("opening.txt", o)
}

// clues takes more of the failure than the prompt shows.
func (c change) clues(s loop.Situation) briefing.Clues {
	clues := briefing.Clues{Task: c.job.Prompt + "\n" + c.feedback() + "\n" + c.goal.Note, Allowlist: c.job.Allowlist, Command: c.job.DefinitionOfDone.Command, Changed: c.goal.Task.Changed()}
	if verdict := c.latest(s.Best); !verdict.Passed {
		clues.Failure = text.Failure(verdict.Output, 4*maxFailure)
		clues.Failing = verdict.Failing
	}
	return clues
}

func (c change) feedback() string {
	if c.job.Retry == nil {
		return ""
	}
	return c.job.Retry.Feedback
}

// earlierChange returns the patch that a person gave feedback on. The files hold it, but once it has landed git shows no trace of it.
func (c change) earlierChange(room int) string {
	if c.feedback() == "" || len(c.job.Retry.Patches) == 0 || !strings.Contains(c.job.Retry.Patches[0], "\n") { // which would be a path
		return ""
	}
	return text.Fit(strings.TrimSpace(gitHeader.ReplaceAllString(c.job.Retry.Patches[0], "")), min(maxEarlier, room/6))
}

var gitHeader = lazyregexp.New(`(?m)^(diff --git|index) .*\n`)

// withFiles adds all that comes from the repository, within room. The map and the guides
// depend on which files are shown, so the files are chosen again in what those leave.
func (o opening) withFiles(repo briefing.Repository, survey *briefing.Survey, room int) opening {
	room -= len(o.Failure.Output)
	context := repo.Excerpts(o.Job.ReadContext, room*3/5)
	for _, page := range context {
		room -= len(page.Text)
	}
	likely := pathsOf(slices.Concat(survey.Pages(min(leanOpening*2/3, room), context), context))
	o.Allowlist = allowlistInShort(o.Job.Allowlist, likely)
	o.Map = strings.TrimSpace(repomap.Draw(repo.Files, likely, min(room/8, maxMap)))
	room -= len(o.Map)
	spare := o.leanRoom() - minFiles + max(briefing.Size(o.Job.Prompt)-typicalTask, 0)
	o.Guides = repo.Guides(guidedPaths(repo, o.Job.Allowlist, likely), min(max(spare, minGuides), maxGuides, room/4))
	for _, page := range o.Guides {
		room -= len(page.Text)
	}

	lean := o.leanRoom()
	o.Context = context
	o.Files = survey.Pages(min(max(lean, minFiles), room), slices.Concat(context, o.Guides))
	shown := pathsOf(slices.Concat(o.Files, o.Context, o.Guides))
	if !slices.ContainsFunc(repo.Files, func(name string) bool { return !slices.Contains(shown, name) }) {
		o.Map = "" // it would tell of nothing new
	}
	return o
}

// leanRoom is how much more a lean opening can hold. It is negative if this one is too long already.
func (o opening) leanRoom() int {
	const framing = 200 // the heading of the files, and the sentence on parts
	return leanOpening - framing - briefing.Size(render("opening.txt", o))
}

// allowlistInShort counts the entries that do not fit. Of a long allowlist, it names
// first the patterns and the files that are shown.
func allowlistInShort(allowlist, shown []string) string {
	if whole := strings.Join(allowlist, ", "); len(whole) <= maxAllowlist {
		return whole
	}
	var first, rest []string
	for _, entry := range allowlist {
		if strings.ContainsAny(entry, patternMarks) || slices.Contains(shown, path.Clean(entry)) {
			first = append(first, entry)
		} else {
			rest = append(rest, entry)
		}
	}
	entries := slices.Concat(first, rest)
	fitting := strings.Count(text.Fit(strings.Join(entries, "\n"), maxAllowlist), "\n")
	return text.ListFirst(max(fitting, 1), entries, func(entry string) string { return entry })
}

// guidedPaths returns paths in the folders whose guides apply, the likeliest first: the writable
// files that are shown, what the allowlist names, and all the writable files if they are few.
func guidedPaths(repo briefing.Repository, allowlist, shown []string) (paths []string) {
	const few = 20
	for _, name := range shown {
		if slices.Contains(repo.Writable, name) {
			paths = append(paths, name)
		}
	}
	for _, pattern := range allowlist {
		if end := strings.IndexAny(pattern, patternMarks); end >= 0 {
			paths = append(paths, pattern[:end]+"*")
		} else {
			paths = append(paths, pattern+"/*")
		}
	}
	if len(repo.Writable) <= few {
		paths = append(paths, repo.Writable...)
	}
	return paths
}

func pathsOf(pages []tools.Page) (paths []string) {
	for _, page := range pages {
		paths = append(paths, page.Path)
	}
	return paths
}

// headings says where pages are, without their text.
func headings(pages []tools.Page) (lines []string) {
	for _, page := range pages {
		page.Text = ""
		lines = append(lines, page.String())
	}
	return lines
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
