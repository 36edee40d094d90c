package markdown

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	anyBox  = `\[([ xX~-])\]`
	headID  = `(VF|[A-Z]{0,2}-?\d{1,5}[a-zA-Z]?(?:[.-]\d{1,4}[a-z]?)*)`
	headEnd = `[*_]*(\s*[:：]|[.)](?:\s|$)|\s*[–—]|\s+-+\s|$|\s)`
)

var (
	// headWords matches "Task 1: Title" after any box, emphasis or emoji. Its groups
	// are the box's mark, the id, what follows the id, and the rest.
	headWords = regexp.MustCompile(`^[^\pL\pN\[` + "`" + `]*(?:` + anyBox + `[^\pL\pN]*)?(?i:task)\s+#?` + headID + headEnd + `(.*)$`)
	// itemHead matches the older form of a heading: "- [ ] **Task 1**: Title".
	itemHead = regexp.MustCompile(`^[-*]\s+(` + anyBox + `\s+\*\*(?i:task)\s.*)$`)
	// titleBox matches a box at either end of a title.
	titleBox    = regexp.MustCompile(`^` + anyBox + `(?:\s|$)|\s` + anyBox + `(?:\s+\([^()]*\))?$`)
	stepBox     = regexp.MustCompile(`^\s*(?:[-*+]|\d+[.)]|#{1,6})\s+(?:\*\*)?` + anyBox + `(?:[\s*]|$)`)
	stepHeading = regexp.MustCompile(`(?i)^[\s#*_+-]*(?:\d+[.)]\s+)?(?:\[.\][\s*_]*)?step\s+\d[\w.-]*[\s*_:：.)–—-]*(.*)`)
	// bearsOnAll matches the title of a section that every task must know.
	bearsOnAll = regexp.MustCompile(`(?i)^[^\pL]*(?:global\s+)?(?:goals?|architecture|constraints)\b`)
)

// itemLevel ranks a task that is a list item below every heading.
const itemLevel = 7

// head is the line that opens a task, and the range of the lines that belong to it.
type head struct {
	index, end, level int
	id, title         string
	mark              string // what its box holds; "" if it has none
	loose             bool   // only a space parts its id from its title
}

func parseHead(words string) (h head, ok bool) {
	match := headWords.FindStringSubmatch(words)
	if match == nil {
		return head{}, false
	}
	h = head{mark: match[1], id: match[2], title: strings.TrimSpace(match[4]), loose: match[3] == " "}
	if box := titleBox.FindStringSubmatch(h.title); box != nil && h.mark == "" {
		h.mark = box[1] + box[2]
		at := strings.LastIndex(h.title, box[0])
		h.title = h.title[:at] + strings.Replace(box[0], "["+h.mark+"]", "", 1) + h.title[at+len(box[0]):]
	}
	if strings.Count(h.title, "**")%2 == 1 { // the id and the title share one emphasis
		h.title = strings.Replace(h.title, "**", "", 1)
	}
	h.title = strings.Join(strings.Fields(strings.TrimLeft(h.title, ": ")), " ")
	return h, true
}

// taskHeadings returns the lines, from 0, that open a task.
func (p *page) taskHeadings() []int {
	var lines []int
	for _, h := range p.heads() {
		lines = append(lines, h.index)
	}
	return lines
}

func (p *page) heads() []head {
	var found []head
	named := map[string]bool{}
	for _, heading := range p.headings {
		if h, ok := parseHead(heading.text); ok {
			h.index, h.level = heading.index, heading.level
			found = append(found, h)
			named[h.id] = named[h.id] || !h.loose
		}
	}
	// Beside "Task 2: Title", a heading "Task 2 notes" only speaks of that task.
	found = slices.DeleteFunc(found, func(h head) bool { return h.loose && named[h.id] })
	// "# Task 7: Search" above phases, or above other tasks, is the title of the whole plan.
	if len(found) > 0 && found[0].level == 1 && found[0].index == p.headings[0].index {
		alone := !slices.ContainsFunc(found[1:], func(h head) bool { return h.level == 1 })
		if alone && (len(found) > 1 || len(p.phaseHeadings()) > 0) {
			found = found[1:]
		}
	}
	if len(found) == 0 {
		found = p.itemHeads()
	}
	for i := range found {
		found[i].end = len(p.lines)
		if i+1 < len(found) {
			found[i].end = found[i+1].index
		}
		found[i].end = p.taskEnd(found[i])
	}
	return found
}

// itemHeads returns the tasks that are list items, unless they would hide a phase.
func (p *page) itemHeads() []head {
	var found []head
	for i, line := range p.lines {
		if match := itemHead.FindStringSubmatch(line); match != nil && p.kinds[i] == proseLine {
			if h, ok := parseHead(match[1]); ok {
				h.index, h.level = i, itemLevel
				found = append(found, h)
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	for _, i := range p.phaseHeadings() {
		from, to := p.headings[i].index, p.sectionEnd(i)
		if !slices.ContainsFunc(found, func(h head) bool { return from < h.index && h.index < to }) {
			return nil
		}
	}
	return found
}

// headingsIn returns the headings in a range of lines.
func (p *page) headingsIn(from, to int) []heading {
	find := func(line int) int {
		i, _ := slices.BinarySearchFunc(p.headings, line, func(h heading, index int) int { return h.index - index })
		return i
	}
	return p.headings[find(from):find(to)]
}

// taskEnd returns the first line before h.end that is outside the task.
func (p *page) taskEnd(h head) int {
	for _, next := range p.headingsIn(h.index+1, h.end) {
		if next.level < h.level || next.level == h.level && !stepHeading.MatchString(next.text) {
			h.end = next.index
			break
		}
	}
	for i := h.index + 1; h.level == itemLevel && i < h.end; i++ {
		if p.kinds[i] == proseLine && (strings.HasPrefix(p.lines[i], "---") || indent(p.lines[i]) == 0 && stepBox.MatchString(p.lines[i])) {
			return i
		}
	}
	return h.end
}

func (p *Plan) readTaskHeadings(page *page) {
	page.nestFences()
	heads := page.heads()
	p.Context = page.overview(heads)
	p.reportHiddenTasks(page, heads)

	seen := map[string]int{}
	above := outline{page: page, texts: map[int]string{}}
	var unlabelled []place
	var groups []head // those whose last task has yet to be read
	for i, h := range heads {
		steps := page.steps(h)
		b := box{index: h.index, end: h.end, id: h.id, typed: h.id, rest: h.title, fields: steps.fields}
		if i+1 < len(heads) && h.holds(heads[i+1]) && steps.isEmpty() {
			groups = append(groups, h)
			continue
		}
		for seen[b.id] > 0 {
			seen[h.id]++
			b.id = fmt.Sprintf("%s-%d", h.id, seen[h.id])
		}
		seen[b.id]++

		t := page.task(b)
		t.Body = page.unticked(h.index+1, h.end)
		t.Section = above.sectionOf(h)
		t.Boxes, t.Done = page.progress(h, steps.boxes)
		if n := len(groups); n > 0 {
			t.Section = page.text(groups[n-1].index, groups[n-1].end)
			// A task with no box of its own is done when its group is.
			t.Done = t.Done || len(t.Boxes) == 0 && strings.EqualFold(groups[n-1].mark, "x")
		}
		for n := len(groups) - 1; n >= 0 && (i+1 == len(heads) || !groups[n].holds(heads[i+1])); n-- {
			if groups[n].mark != "" {
				t.Boxes = append(t.Boxes, groups[n].index+1)
			}
			groups = groups[:n]
		}
		at := place{plan: p, line: t.Line, task: t.ID, harmless: t.Done} // a ticked task does not run
		steps.complete(&t, b, at)
		if n := len(p.Tasks); n > 0 && t.mayRunInParallel() && p.Tasks[n-1].mayRunInParallel() {
			t.Joins = heads[i-1].end == h.index && heads[i-1].level == h.level
		}
		p.Tasks = append(p.Tasks, t)
		if steps.unlabelled > 0 && t.Verify.Command == "" && !t.Done {
			unlabelled = append(unlabelled, at.on(steps.unlabelled))
		}
	}
	if len(unlabelled) > 0 {
		unlabelled[0].warn("put `Run:` before the command that should check the task",
			"tasks that expect a pass of a command with no Run, so that only the gate checks them: %d, of which this is the first", len(unlabelled))
	}
}

// holds reports whether a later task is one of this task's parts, as 2.1 is of 2.
func (h head) holds(later head) bool {
	return later.level > h.level || strings.HasPrefix(later.id, h.id+".")
}

// progress returns the lines, from 1, of the boxes that say whether a task is done,
// and what they say. A heading's own box outranks those of its steps.
func (p *page) progress(h head, steps []int) (boxes []int, done bool) {
	if h.mark != "" {
		return []int{h.index + 1}, strings.EqualFold(h.mark, "x")
	}
	done = len(steps) > 0
	for _, i := range steps {
		boxes = append(boxes, i+1)
		done = done && strings.EqualFold(stepBox.FindStringSubmatch(p.lines[i])[1], "x")
	}
	return boxes, done
}

// unticked returns a range's text with every step open, so that ticking changes nothing in it.
func (p *page) unticked(from, to int) string {
	part := page{lines: slices.Clone(p.lines[from:to]), kinds: p.kinds[from:to]}
	for i, line := range part.lines {
		if at := stepBox.FindStringSubmatchIndex(line); at != nil && part.kinds[i] == proseLine {
			part.lines[i] = line[:at[2]] + " " + line[at[3]:]
		}
	}
	return part.text(0, len(part.lines))
}

// overview returns the text before the tasks, and any later section on the goal,
// the architecture or the constraints.
func (p *page) overview(heads []head) string {
	if len(heads) == 0 {
		return ""
	}
	end := heads[0].index
	// The heading right above the first task is that task's section, if it has a sibling with tasks.
	if before := p.headingsIn(0, end); len(before) > 0 {
		last := before[len(before)-1]
		between := p.headingsIn(end, heads[len(heads)-1].index)
		if last.level > 1 && last.level < heads[0].level && !bearsOnAll.MatchString(last.text) &&
			slices.ContainsFunc(between, func(h heading) bool { return h.level == last.level }) {
			end = last.index
		}
	}
	parts := []string{forAgents.ReplaceAllString(p.text(0, end), "")}
	for i, h := range heads {
		next := len(p.lines)
		if i+1 < len(heads) {
			next = heads[i+1].index
		}
		outside := p.headingsIn(h.end, next)
		for j, section := range outside {
			if section.index < end || !bearsOnAll.MatchString(section.text) {
				continue
			}
			end = next
			if k := slices.IndexFunc(outside[j+1:], func(h heading) bool { return h.level <= section.level }); k >= 0 {
				end = outside[j+1+k].index
			}
			parts = append(parts, p.text(section.index, end))
		}
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

// forAgents matches the quote that tells another tool how to carry the plan out.
var forAgents = regexp.MustCompile(`(?m)^> \*\*For [\w ]+:\*\*.*(?:\n>.*)*\n*`)

// outline follows the headings that enclose each task, as the tasks go by in order.
type outline struct {
	page  *page
	from  int // the first line that has not been seen
	open  []heading
	texts map[int]string // by the heading's line
}

// sectionOf returns the heading that a task stands under, with its opening text.
// The plan's title is not one.
func (o *outline) sectionOf(h head) string {
	for _, next := range o.page.headingsIn(o.from, h.index) {
		o.open = append(slices.DeleteFunc(o.open, func(h heading) bool { return h.level >= next.level }), next)
	}
	o.from = h.index
	for _, above := range slices.Backward(o.open) {
		if above.level >= h.level || above.level == 1 && above == o.page.headings[0] {
			continue
		}
		end := h.index
		if inner := o.page.headingsIn(above.index+1, h.index); len(inner) > 0 {
			end = inner[0].index
		}
		if o.texts[above.index] == "" {
			o.texts[above.index] = o.page.text(above.index, end)
		}
		return o.texts[above.index]
	}
	return ""
}
