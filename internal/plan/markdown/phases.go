package markdown

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// Phase is a numbered heading and the text under it.
type Phase struct {
	ID, Title string
	Line      int
	Body      string
	Verify    Check
}

// phaseHeading matches "1. Title", "2) Title", "Phase 3: Title" and "Step 4 - Title",
// after any emphasis or emoji.
var phaseHeading = lazyregexp.New(`^[^\pL\pN` + "`" + `]*(?:(?i:phase|step)\s+(\d{1,4}(?:\.\d+)*[a-zA-Z]?)\b|(\d{1,3}(?:\.\d+)*[a-z]?)(?:[.):]|\s+[-–—])(?:\s|\*|$)|(\d{1,2}(?:\.\d+)+)\s)[\s.:)*–—-]*(.*?)(?:\*\*)?$`)

// phaseHeadings returns the indexes, in p.headings, of the numbered ones at the shallowest level.
func (p *page) phaseHeadings() []int {
	var numbered []int
	for i, h := range p.headings {
		if phaseHeading.MatchString(h.text) {
			numbered = append(numbered, i)
		}
	}
	level := func(i int) int { return p.headings[i].level }
	// "# Phase 2: Search" above "## 1." and "## 2." is the title of the whole plan.
	if len(numbered) > 1 && numbered[0] == 0 && level(0) == 1 && !slices.ContainsFunc(numbered[1:], func(i int) bool { return level(i) == 1 }) {
		numbered = numbered[1:]
	}
	shallowest := 6
	for _, i := range numbered {
		shallowest = min(shallowest, level(i))
	}
	return slices.DeleteFunc(numbered, func(i int) bool { return level(i) > shallowest })
}

// sectionEnd returns the line of the next heading that is not below heading i.
func (p *page) sectionEnd(i int) int {
	for _, h := range p.headings[i+1:] {
		if h.level <= p.headings[i].level {
			return h.index
		}
	}
	return len(p.lines)
}

func (p *Plan) readPhases(page *page) {
	numbered := page.phaseHeadings()
	p.Context = page.text(0, page.headings[numbered[0]].index)
	lines := map[string]int{}
	for _, i := range numbered {
		h := page.headings[i]
		end := page.sectionEnd(i)
		match := phaseHeading.FindStringSubmatch(h.text)
		phase := Phase{ID: match[1] + match[2] + match[3], Line: h.index + 1, Body: page.text(h.index+1, end)}
		phase.Title = cmp.Or(match[4], "Phase "+phase.ID)
		at := place{plan: p, line: phase.Line, task: phase.ID}

		if first, taken := lines[phase.ID]; taken {
			at.fail("number the phases in one sequence", "phase %s is also on line %d", phase.ID, first)
		} else {
			lines[phase.ID] = phase.Line
		}
		if phase.Body == "" && match[4] == "" {
			at.fail("say what it should do", "the phase has neither a title nor any text")
		}
		phase.Verify = page.verifyLines(at, h.index+1, end)
		p.Phases = append(p.Phases, phase)
	}
}

// checkIn is verifyLines without its findings.
func (p *page) checkIn(from, to int) Check { return p.verifyLines(place{plan: new(Plan)}, from, to) }

// verifyLines joins the commands of every Verify: line in a range.
func (p *page) verifyLines(at place, from, to int) Check {
	var checks []Check
	for i := from; i < to; i++ {
		name, rest, _ := p.labelAt(i)
		if name != "verify" {
			continue
		}
		f := p.field(i, p.valueEnd(i, to, rest))
		check := readCheck(f)
		here := at
		here.harmless = manual.MatchString(f.text()) // the gate still checks the phase
		check.lint(here, f)
		check.lintStrength(at)
		checks = append(checks, check)
	}
	return allOf(checks...)
}

// valueEnd returns the line after a label's value in running text: the rest of
// its own line, or else the list or fence that follows.
func (p *page) valueEnd(from, to int, rest string) int {
	i := from + 1
	if strings.TrimSpace(rest) != "" {
		for open := opensSpan(rest); open && i < to; i++ {
			open = !opensSpan(p.lines[i])
		}
		return i
	}
	for i < to && strings.TrimSpace(p.lines[i]) == "" {
		i++
	}
	if i < to && p.kinds[i] == fenceLine {
		i++
		for i < to && p.kinds[i] == codeLine {
			i++
		}
		return i
	}
	for i < to && strings.TrimSpace(p.lines[i]) != "" {
		if name, _, _ := p.labelAt(i); name == "verify" {
			break
		}
		i++
	}
	return i
}
