// Package markdown reads the three Markdown plan formats: numbered phases,
// tasks.md, and TDDAB or Step blocks. It says what a file holds and what is wrong
// with it, and ticks a task's box. It runs nothing.
package markdown

import (
	"cmp"
	"errors"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
)

// LookedFor says what marks each format.
const LookedFor = "<mission> and <block> tags (TDDAB), boxes with ids such as `- [ ] 1.1 Title` (tasks.md), " +
	"and numbered headings such as `## 1. Title` (phases)"

// ErrUnknownFormat says that a text is none of the three.
var ErrUnknownFormat = errors.New("found none of " + LookedFor)

// Plan is what a file holds. Of Phases, Tasks and Blocks, only its format's is filled.
type Plan struct {
	Format plan.Format
	Title  string
	// Context is what every step should know: the mission, or the opening text.
	Context string

	Phases []Phase
	Tasks  []Task
	Blocks []Block

	// Parts are the files that an index names, from its folder.
	Parts    []string
	LeftOut  []plan.Box
	Findings []plan.Finding
}

// Read reads a plan. folder is where its file lies, for the parts of an index.
// The error is ErrUnknownFormat or a *problem.Problem.
func Read(data []byte, folder string) (*Plan, error) {
	page, err := load(data)
	if err != nil {
		return nil, err
	}
	p := &Plan{Title: page.title()}
	boxes := page.boxes()
	switch {
	case page.hasTags():
		p.Format = plan.TDDAB
		p.readBlocks(page, folder)
	case len(page.taskHeadings()) > 0:
		p.Format = plan.TaskHeadings
		p.readTaskHeadings(page)
	case page.holdsTasks(boxes):
		p.Format = plan.TasksMD
		p.readTasks(page, boxes)
	case len(page.phaseHeadings()) > 0:
		p.Format = plan.Phases
		p.readPhases(page)
	default:
		return nil, ErrUnknownFormat
	}
	p.checkFences(page, "")
	slices.SortStableFunc(p.Findings, func(a, b plan.Finding) int {
		return cmp.Or(slices.Index(p.Parts, a.Part)-slices.Index(p.Parts, b.Part), a.Problem.Line-b.Problem.Line)
	})
	return p, nil
}

func load(data []byte) (*page, error) {
	content, err := plan.DecodePart(data)
	if err != nil {
		return nil, err
	}
	return parsePage(content)
}

// checkFences reports a fence or comment that is never closed, if steps are lost in it.
func (p *Plan) checkFences(page *page, part string) {
	if page.unclosed == 0 {
		return
	}
	for _, line := range page.lines[page.unclosed:] {
		if looksLikeStep.MatchString(line) {
			place{plan: p, part: part, line: page.unclosed}.fail("close it", "this code fence or comment is never closed, so the steps after it are not read")
			return
		}
	}
}

// place is where in a plan a finding is reported.
type place struct {
	plan *Plan
	part string
	line int
	task string
	// harmless makes every finding here a warning.
	harmless bool
}

func (at place) fail(fix, format string, args ...any) { at.add(false, fix, format, args...) }
func (at place) warn(fix, format string, args ...any) { at.add(true, fix, format, args...) }

func (at place) add(warning bool, fix, format string, args ...any) {
	found := plan.Errorf(at.line, fix, format, args...)
	found.Part, found.Task = at.part, at.task
	found.Warning = warning || at.harmless
	at.plan.Findings = append(at.plan.Findings, found)
}

// on is the same place, on another line.
func (at place) on(line int) place {
	at.line = line
	return at
}
