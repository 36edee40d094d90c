// Package markdown reads the Markdown plan formats: numbered phases, TDDAB or Step
// blocks, and the task lists of tasks.md, Kiro, spec-kit, OpenSpec and task headings.
// It says what a file holds and what is wrong with it, and ticks a task's boxes. It
// runs nothing.
package markdown

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/problem"
)

// LookedFor says what marks each format.
const LookedFor = "<mission> and <block> tags (TDDAB), boxes with ids such as `- [ ] 1.1 Title` (tasks.md, Kiro, spec-kit, OpenSpec), " +
	"`Task 1:` headings, and numbered headings such as `## 1. Title` (phases)"

// ModelMark opens a comment that says that a model wrote the file. It counts wherever it stands.
const ModelMark = "<!-- origin: model"

var (
	modelMark   = lazyregexp.New(`(?i)<!--\s*origin:\s*model\b`)
	modelOrigin = lazyregexp.New(`(?i)\borigin:\s*["']?model\b`)
)

// isByModel looks for [ModelMark], or for its words in any comment or in front matter.
func (p *page) isByModel() bool {
	var comments strings.Builder
	for i, line := range p.lines {
		if p.kinds[i] == commentLine {
			comments.WriteString(line + "\n")
		}
	}
	return modelMark.MatchString(strings.Join(p.lines, "\n")) || modelOrigin.MatchString(comments.String())
}

// ErrUnknownFormat says that a text is in none of the formats.
var ErrUnknownFormat = errors.New("found none of " + LookedFor)

// Plan is what a file holds. Of Phases, Tasks and Blocks, only its format's is filled.
type Plan struct {
	Format plan.Format
	Title  string
	// ByModel says that the file has [ModelMark].
	ByModel bool
	// Context is what every step should know: the mission, or the opening text.
	Context string

	Phases []Phase
	Tasks  []Task
	Blocks []Block

	// Parts are the files that an index names, from its folder.
	Parts    []string
	LeftOut  []plan.Box
	Findings []plan.Finding

	// parents maps the id of each box that has children to that box.
	parents map[string]*parent
	prose   proseReader
}

// Read reads a plan. folder is where its file lies, for the parts of an index.
// The error is ErrUnknownFormat or a *problem.Problem.
func Read(data []byte, folder string) (*Plan, error) { return readWith(data, folder, plainProse) }

// ReadAsWritten is Read with every odd space left in, as the first release read a plan.
func ReadAsWritten(data []byte, folder string) (*Plan, error) {
	return readWith(data, folder, func(line string) string { return line })
}

func readWith(data []byte, folder string, prose proseReader) (*Plan, error) {
	page, err := load(data, prose)
	if err != nil {
		return nil, err
	}
	p := &Plan{Title: page.title(), ByModel: page.isByModel(), prose: prose}
	boxes := newList(page, folder)
	switch {
	case page.hasTags():
		p.Format = plan.TDDAB
		p.readBlocks(page, folder)
	case boxes.yieldsToHeadings():
		p.Format = plan.TaskHeadings
		p.readTaskHeadings(page)
		p.leaveOutOfHeadings(page)
	case boxes.holdsTasks():
		p.Format = boxes.format
		p.readList(boxes)
	case len(boxes.sections) > 0:
		p.Format = plan.Phases
		p.readPhases(page)
		p.leaveOutOfPhases(boxes)
	default:
		return nil, cmp.Or(page.fencedWhole(), boxes.noTask())
	}
	if len(p.Tasks) > 0 {
		p.leaveOutChecks(page)
		p.noteOrigins(page)
	}
	p.checkFences(page, "")
	p.checkBoxes(boxes)
	slices.SortStableFunc(p.LeftOut, func(a, b plan.Box) int { return a.Line - b.Line })
	slices.SortStableFunc(p.Findings, func(a, b plan.Finding) int {
		return cmp.Or(slices.Index(p.Parts, a.Part)-slices.Index(p.Parts, b.Part), a.Problem.Line-b.Problem.Line)
	})
	return p, nil
}

// markdownFence matches a first line that opens a fence of Markdown.
var markdownFence = lazyregexp.New("(?i)\\A\\s*```+ *(?:markdown|md) *\n")

// fencedWhole says why a page has no task, if that is because it starts with such a fence.
func (p *page) fencedWhole() error {
	fence := markdownFence.FindString(strings.Join(p.lines, "\n"))
	if fence == "" {
		return nil
	}
	return &problem.Problem{
		Code: document.Unreadable, Line: strings.Count(fence, "\n"),
		Cause: "the whole plan is inside a code fence, as when it is copied from a chat", Fix: "delete this line, and the one that closes the fence",
	}
}

func load(data []byte, prose proseReader) (*page, error) {
	content, err := plan.DecodePart(data)
	if err != nil {
		return nil, err
	}
	return parsePage(content, prose)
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
	code problem.Code
	// harmless makes every finding here a warning.
	harmless bool
}

func (at place) fail(fix, format string, args ...any) { at.add(false, fix, format, args...) }
func (at place) warn(fix, format string, args ...any) { at.add(true, fix, format, args...) }

func (at place) add(warning bool, fix, format string, args ...any) {
	found := plan.Errorf(at.line, fix, format, args...).As(at.code)
	found.Part, found.Task = at.part, at.task
	found.Warning = warning || at.harmless
	at.plan.Findings = append(at.plan.Findings, found)
}

// on is the same place, on another line.
func (at place) on(line int) place {
	at.line = line
	return at
}
