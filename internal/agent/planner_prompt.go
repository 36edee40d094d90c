package agent

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/briefing"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/repomap"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/proposal"
	"github.com/coderunner/code-runner/proto"
)

// maxPlanMap is larger than maxMap, since a planner finds its own way to the files.
const maxPlanMap = 4000

// planPrompt is what plan_opening.txt and plan_follow_up.txt are filled in from.
type planPrompt struct {
	Task, Map     string
	Files, Guides []tools.Page
	MaxTasks      int
	MustRead      bool
	HasTools      bool

	Trouble string
	Faults  []string // of the last proposal
}

func (p planner) openingPrompt(s loop.Situation) string {
	repo := repositoryOf(p.workspace)
	o := p.afterLastRound(s)
	o.Task, o.MaxTasks = p.job.Prompt, proposal.MaxTasks
	o.MustRead = p.job.PlanRules != nil && p.job.PlanRules.MustRead
	o.Files = append(o.Files, repo.Excerpts(p.job.ReadContext, s.Room/3)...)
	if s.Format == loop.PlainText { // it cannot ask for a file
		repo.Writable = repo.Files
		survey := briefing.New(repo, briefing.Clues{Task: p.job.Prompt, Allowlist: []string{"."}})
		o.Files = append(o.Files, survey.Pages(min(maxCode, s.Room/4), o.Files)...)
	}
	shown := pathsOf(o.Files)
	o.Map = strings.TrimSpace(repomap.Draw(repo.Files, shown, min(s.Room/8, maxPlanMap)))
	o.Guides = repo.Guides(append(shown, "*"), min(maxGuides, s.Room/6))

	p.noteRead()
	*p.workspace.Shown = tools.Shown{}
	p.noteShown(slices.Concat(o.Files, o.Guides))
	opening := render("plan_opening.txt", o)
	if s.Format == loop.External { // it gets no system prompt
		return render("plan_system.txt", nil) + "\n\n" + opening
	}
	return opening
}

func (p planner) followUpPrompt(s loop.Situation) string {
	o := p.afterLastRound(s)
	p.noteShown(o.Files)
	return render("plan_follow_up.txt", o)
}

// afterLastRound has the faults of the last proposal. A model that has none of our tools is shown what it should have read.
func (p planner) afterLastRound(s loop.Situation) planPrompt {
	o := planPrompt{HasTools: s.Format == loop.ToolCalls}
	last := s.Last()
	if last == nil {
		return o
	}
	found := planFindingOn(last.State)
	o.Trouble, o.Faults = last.Trouble, found.faults
	if !o.HasTools {
		var wanted []proto.Excerpt
		for _, name := range found.unread {
			wanted = append(wanted, proto.Excerpt{Path: name})
		}
		o.Files = repositoryOf(p.workspace).Excerpts(wanted, s.Room/3)
	}
	return o
}

// noteShown leaves out a page that only names its file.
func (p planner) noteShown(pages []tools.Page) {
	p.workspace.NoteShown(slices.DeleteFunc(slices.Clone(pages), func(page tools.Page) bool { return page.Extent == briefing.NotShown })...)
}
