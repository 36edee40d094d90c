// Package markdown reads the three Markdown plan formats: numbered phases,
// tasks.md, and TDDAB or Step blocks. It says what a file holds and what is wrong
// with it, and ticks a task's box. It runs nothing.
package markdown

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
)

// Format is a kind of Markdown plan.
type Format string

// The formats, in the order in which they are looked for.
const (
	TDDAB   Format = "tddab"
	TasksMD Format = "tasks-md"
	Phases  Format = "phases"
)

// LookedFor says what marks each format.
const LookedFor = "<mission> and <block> tags (TDDAB), boxes with ids such as `- [ ] 1.1 Title` (tasks.md), " +
	"and numbered headings such as `## 1. Title` (phases)"

// errUnknownFormat says that a text is none of the three.
var errUnknownFormat = errors.New("found none of " + LookedFor)

// Plan is what a file holds. Of Phases, Tasks and Blocks, only its format's is filled.
type Plan struct {
	Format Format
	Title  string
	// Context is what every step should know: the mission, or the opening text.
	Context string

	Phases []Phase
	Tasks  []Task
	Blocks []Block

	// Parts are the files that an index names, from its folder.
	Parts    []string
	Problems []Problem
}

// Problem is a fault in a plan, and its remedy.
type Problem struct {
	Part    string // one of Plan.Parts, or empty for the plan's own file
	Line    int
	Task    string
	Message string
	Fix     string
	Warning bool // the plan can run all the same
}

// Read reads a plan. folder is where its file lies, for the parts of an index.
// The error is errUnknownFormat or a *problem.Problem.
func Read(data []byte, folder string) (*Plan, error) {
	page, err := load(data)
	if err != nil {
		return nil, err
	}
	p := &Plan{Title: page.title()}
	switch boxes := page.boxes(); {
	case page.hasTags():
		p.Format = TDDAB
		p.readBlocks(page, folder)
	case page.holdsTasks(boxes):
		p.Format = TasksMD
		p.readTasks(page, boxes)
	case len(page.phaseHeadings()) > 0:
		p.Format = Phases
		p.readPhases(page)
	default:
		return nil, errUnknownFormat
	}
	p.checkFences(page, "")
	slices.SortStableFunc(p.Problems, func(a, b Problem) int {
		return cmp.Or(slices.Index(p.Parts, a.Part)-slices.Index(p.Parts, b.Part), a.Line-b.Line)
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
			place{p, part, page.unclosed, ""}.fail("close it", "this code fence or comment is never closed, so the steps after it are not read")
			return
		}
	}
}

// place is where in a plan a problem is reported.
type place struct {
	plan *Plan
	part string
	line int
	task string
}

func (at place) fail(fix, format string, args ...any) { at.add(false, fix, format, args...) }
func (at place) warn(fix, format string, args ...any) { at.add(true, fix, format, args...) }

func (at place) add(warning bool, fix, format string, args ...any) {
	at.plan.Problems = append(at.plan.Problems,
		Problem{Part: at.part, Line: at.line, Task: at.task, Message: fmt.Sprintf(format, args...), Fix: fix, Warning: warning})
}

// on is the same place, on another line.
func (at place) on(line int) place {
	at.line = line
	return at
}
