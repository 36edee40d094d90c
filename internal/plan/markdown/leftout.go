package markdown

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	noTask     = "the file has boxes, but none of them is a task"
	writeTasks = "start each task's line with a box and an id of the form 1.1, 1. or T001, as in `- [ ] 1.1 Title`"
	// numberSections is the other way to mend an OpenSpec file.
	numberSections = ", or number the headings above the boxes, as in `## 1. Title`"
)

var (
	reference = lazyregexp.New(`^\**((?:AC|FR|NFR|US)-[\w.]*\w)`)
	// otherID matches what is plainly an id, though no format makes a task of it
	// there: "Task 3", "TASK-3", "DB001", "3 Title", or a T003 or 1.2 after a marker or an emoji.
	otherID = lazyregexp.New(`^[^\pL\pN<>≤≥$]*(?:(?i:task)[ -]?#?([A-Z]?\d+(?:\.\d+)*)|([A-Z]+-?0\d+)|(?:\w+\]\s*\[?)*(T\d+|(?:[A-Z]|\d+)(?:\.\d+)+))(?:[^\w%.]|\.?$|\.\s)|^\**(\d{1,3})\**(?::\s| \p{Lu}\p{Ll})`)
)

// noTask is the error for a page that is in no format.
func (l list) noTask() error {
	if len(l.all) == 0 {
		return ErrUnknownFormat
	}
	fix := writeTasks
	if l.home == plan.OpenSpec {
		fix += numberSections
	}
	if oddBox.MatchString(l.lines[l.all[0].index]) {
		fix = "replace the non-breaking or invisible space in each box by an ordinary one"
	}
	return &problem.Problem{Code: document.Unreadable, Line: l.all[0].index + 1, Cause: noTask, Fix: fix}
}

// leaveOut reports a box that is neither a task nor a part of one.
func (at place) leaveOut(b box, why, fix string) {
	left := plan.Box{Line: b.index + 1, ID: b.typed, Text: text.Clip(b.text, 200), Done: b.ticked, Why: why}
	if match := otherID.FindStringSubmatch(b.text); match != nil && !referenceID.MatchString(match[2]) {
		left.ID = cmp.Or(left.ID, match[1]+match[2]+match[3]+match[4])
	}
	at = at.on(left.Line)
	if match := reference.FindStringSubmatch(b.text); match != nil {
		left.Why = match[1] + " is a requirement's id"
		at.warn("make it a plain bullet", "%s, so this box is not a task", left.Why)
	}
	if at.part != "" {
		left.Why += ", in " + at.part
	}
	if left.BarsGoal() {
		at.warn(fix+"; if it is not work for this plan, tick it or take its id away",
			"%s is not read as a task, since %s; the goal is not achieved while it is open", left.ID, why)
	}
	at.plan.LeftOut = append(at.plan.LeftOut, left)
}

// lines is a range of lines, from 0.
type lines struct{ from, to int }

// outside returns the boxes that are in none of some ranges, which are in the order of their starts.
func outside(boxes []box, ranges []lines) (found []box) {
	from := 0
	for _, r := range ranges {
		found = append(found, boxesIn(boxes, from, r.from)...)
		from = max(from, r.to)
	}
	return append(found, boxesIn(boxes, from, plan.MaxPartBytes+1)...)
}

func rangesOf(tasks []Task) (ranges []lines) {
	for _, t := range tasks {
		ranges = append(ranges, lines{t.Line - 1, t.end})
	}
	return ranges
}

func rangesOfHeads(heads []head) (ranges []lines) {
	for _, h := range heads {
		ranges = append(ranges, lines{h.index, h.end})
	}
	return ranges
}

func (p *Plan) leaveOutOfHeadings(page *page) {
	const fix = "give it a `Task N:` heading"
	at := place{plan: p}
	heads := page.heads()
	for _, b := range outside(page.boxes(), rangesOfHeads(heads)) {
		at.leaveOut(b, "it is under no task's heading", fix)
	}
	for _, s := range page.sections() {
		// This is the first task that ends after the section starts.
		next, _ := slices.BinarySearchFunc(heads, s.index+1, func(h head, line int) int { return h.end - line })
		switch {
		case next < len(heads) && heads[next].index < s.end:
		case s.verified:
			at.leaveOut(box{index: s.index, typed: s.id, text: s.text}, "it is a phase in a plan whose tasks are headings", fix)
		case s.opening < s.end:
			at.on(s.index+1).warn("if it is work to do, "+fix, "%q holds no task, so nothing in it is done", text.Clip(s.text, 80))
		}
	}
}

func (p *Plan) leaveOutOfPhases(l list) {
	var ranges []lines
	for _, s := range l.sections {
		ranges = append(ranges, lines{s.index, s.end})
	}
	for _, b := range outside(l.all, ranges) {
		place{plan: p}.leaveOut(b, "it is in no phase", "move it under a numbered heading")
	}
	// One such box can be all that keeps the file from being a list of tasks.
	if i := slices.IndexFunc(l.all, func(b box) bool { return b.malformed && plainID.MatchString(b.id) }); i >= 0 {
		place{plan: p, line: l.all[i].index + 1}.warn("if it is a task of its own, write its box as `- [ ]` or `- [x]`",
			"%s is read as part of a phase, and its box is not read", l.all[i].typed)
	}
}

func (p *Plan) leaveOutOfBlocks(at place, page *page, elements []element) {
	var ranges []lines
	for _, e := range elements {
		if e.name != "mission" {
			ranges = append(ranges, lines{e.index, e.last + 1})
		}
	}
	for _, b := range outside(page.boxes(), ranges) {
		at.leaveOut(b, "it is in no <block>", "move it into one")
	}
}

// leaveOutOfList reports the strays, the malformed boxes with ids, and the boxes with none that are in no task.
func (p *Plan) leaveOutOfList(l list, strays []box) {
	left := slices.DeleteFunc(outside(l.all, rangesOf(p.Tasks)), func(b box) bool { return b.id != "" })
	left = append(left, strays...)
	for _, b := range l.all {
		if b.malformed && b.id != "" {
			left = append(left, b)
		}
	}
	at := place{plan: p}
	for _, b := range left {
		switch {
		case b.malformed:
			at.leaveOut(b, "its box is not written as `- [ ]` or `- [x]`", "write it so")
		case b.id == "":
			at.leaveOut(b, "it does not start with a task's id", writeTasks)
		case b.depth > 0 && l.format == plan.TasksMD:
			at.leaveOut(b, "it is indented", "start the line with `- [ ]`, at the margin")
		default:
			at.leaveOut(b, "its id is not of the form that "+string(l.format)+" has", "number it as the other tasks are")
		}
	}
	p.leaveOutHeads(l)
	for _, s := range l.sections {
		switch {
		case s.verified && len(boxesIn(l.named, s.index, s.end)) == 0:
			at.leaveOut(box{index: s.index, typed: s.id, text: s.text}, "it is a phase in a plan whose tasks are boxes", "give it a box with an id")
		case s.opening < s.end && len(boxesIn(l.all, s.index, s.end)) == 0:
			at.on(s.index+1).warn("if it is work to do, give it a box with an id", "%q has no box, so nothing in it is done", text.Clip(s.text, 80))
		}
	}
}

// leaveOutHeads reports each `Task N:` heading in a list of boxes that stands for none of them.
func (p *Plan) leaveOutHeads(l list) {
	typed := map[string]bool{}
	for _, b := range l.named {
		typed[b.typed] = true
	}
	for _, h := range l.heads() {
		if typed[h.id] || len(boxesIn(l.named, h.index, h.end)) > 0 || h.level == itemLevel {
			continue
		}
		steps := boxesIn(l.all, h.index+1, h.end)
		done := strings.EqualFold(h.mark, "x") || len(steps) > 0 && !slices.ContainsFunc(steps, func(b box) bool { return !b.ticked })
		b := box{index: h.index, typed: h.id, text: "Task " + h.id + ": " + h.title, ticked: done}
		place{plan: p}.leaveOut(b, "it is a heading in a plan whose tasks are boxes", "write it as `- [ ] "+h.id+" Title`, or reword the heading")
	}
}

// leaveOutChecks reports the first Verify with a command that belongs to no task of a list.
func (p *Plan) leaveOutChecks(page *page) {
	from := 0
	for _, r := range append(rangesOf(p.Tasks), lines{from: len(page.lines)}) {
		if check := page.checkIn(from, r.from); check.Command != "" {
			place{plan: p, line: check.Line}.warn("move it into a task, or give its command with --gate", "this Verify is in no task, so it is not run")
			return
		}
		from = max(from, r.to)
	}
}
