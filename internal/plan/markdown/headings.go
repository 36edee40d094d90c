package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

const (
	anyBox  = `\[(` + states + `)\]`
	headID  = `(VF|[A-Z]{0,2}-?\d{1,5}[a-zA-Z]?(?:[.-]\d{1,4}[a-z]?)*)`
	headEnd = `[*_]*(\s*[:：]|[.)](?:\s|$)|\s*[–—]|\s+-+\s|$|\s)`
)

var (
	// headWords matches "Task 1: Title" after any box, emphasis or emoji. Its groups
	// are the box's mark, the id, what follows the id, and the rest.
	headWords = lazyregexp.New(`^[^\pL\pN\[` + "`" + `]*(?:` + anyBox + `[^\pL\pN]*)?(?i:task)\s+#?` + headID + headEnd + `(.*)$`)
	// itemHead matches the older form of a heading: "- [ ] **Task 1**: Title".
	itemHead = lazyregexp.New(`^[-*]\s+(` + anyBox + `\s+\*\*(?i:task)\s.*)$`)
	// titleBox matches a box at either end of a title.
	titleBox    = lazyregexp.New(`^` + anyBox + `(?:\s|$)|\s` + anyBox + `(?:\s+\([^()]*\))?$`)
	stepBox     = lazyregexp.New(`^\s*(?:[-*+]|\d+[.)]|#{1,6})\s+(?:\*\*)?` + anyBox + `(?:[\s*]|$)`)
	stepHeading = lazyregexp.New(`(?i)^[\s#*_+-]*(?:\d+[.)]\s+)?(?:\[.\][\s*_]*)?step\s+\d[\w.-]*[\s*_:：.)–—-]*(.*)`)
	// bearsOnAll matches the title of a section that every task must know.
	bearsOnAll = lazyregexp.New(`(?i)^[^\pL]*(?:global\s+)?(?:goals?|architecture|constraints)\b`)
)

// itemLevel ranks a task that is a list item below every heading.
const itemLevel = 7

// head is the line that opens a task, and the range of the lines that belong to it.
type head struct {
	index, end, level int
	id, title         string
	mark              string // what its box holds; "" if it has none
	boxIsLast         bool   // its box follows its title
	loose             bool   // only a space parts its id from its title
}

func parseHead(words string) (h head, ok bool) {
	match := headWords.FindStringSubmatch(words)
	if match == nil {
		return head{}, false
	}
	h = head{mark: match[1], id: match[2], title: strings.TrimSpace(match[4]), loose: match[3] == " "}
	if box := titleBox.FindStringSubmatch(h.title); box != nil && h.mark == "" {
		h.mark, h.boxIsLast = box[1]+box[2], box[2] != ""
		at := strings.LastIndex(h.title, box[0])
		h.title = h.title[:at] + strings.Replace(box[0], "["+h.mark+"]", "", 1) + h.title[at+len(box[0]):]
	}
	if strings.Count(h.title, "**")%2 == 1 { // the id and the title share one emphasis
		h.title = strings.Replace(h.title, "**", "", 1)
	}
	h.title = strings.Join(strings.Fields(strings.TrimLeft(h.title, ": ")), " ")
	return h, true
}

// heads returns the tasks of the page, in order.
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
		next, _ := slices.BinarySearchFunc(found, p.headings[i].index, func(h head, line int) int { return h.index - line })
		if next == len(found) || found[next].index >= p.sectionEnd(i) {
			return nil
		}
	}
	return found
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
	p.reportHiddenTasks(page, heads)

	seen := ids{}
	var unlabelled []place
	var wordy []head  // the groups that have text of their own
	var groups []head // those whose last task has yet to be read
	for i, h := range heads {
		steps := page.steps(h)
		b := box{index: h.index, end: h.end, typed: h.id, rest: h.title, fields: steps.fields}
		if i+1 < len(heads) && h.holds(heads[i+1]) && steps.isEmpty() {
			groups = append(groups, h)
			if page.text(h.index+1, h.end) != "" && !strings.EqualFold(h.mark, "x") {
				wordy = append(wordy, h)
			}
			continue
		}
		b.id = seen.unique(h.id)
		b.bare = steps.fields["do"].line == 0 && steps.fields["verify"].line == 0
		t := page.task(b)
		t.Boxes, t.Done = h.progress(steps.boxes)
		if n := len(groups); n > 0 {
			if group := groups[n-1]; group.level >= h.level { // a heading above the task is added below
				t.Section = page.text(group.index, group.end)
			}
			// A task with no box of its own is done when its group is.
			t.Done = t.Done || len(t.Boxes) == 0 && strings.EqualFold(groups[n-1].mark, "x")
		}
		for n := len(groups) - 1; n >= 0 && (i+1 == len(heads) || !groups[n].holds(heads[i+1])); n-- {
			if groups[n].mark != "" {
				t.Boxes = append(t.Boxes, groups[n].index+1)
			}
			groups = groups[:n]
		}
		at := p.placeOf(t)
		steps.complete(&t, b, at)
		p.Tasks = append(p.Tasks, t)
		if steps.unlabelled > 0 && t.Verify.Command == "" && !t.Done {
			unlabelled = append(unlabelled, at.on(steps.unlabelled))
		}
	}
	page.joinParallel(p.Tasks)
	p.addContext(page)
	p.Context = joinTexts("\n\n", strings.TrimSpace(forAgents.ReplaceAllString(p.Context, "")), page.laterOverview(heads))
	p.lintFileless()
	if len(wordy) > 0 {
		place{plan: p, line: wordy[0].index + 1}.warn("if that text is work to do, give it Files or a step with a box",
			"Task %s is only a group, so its text is context for its parts; such tasks: %d", wordy[0].id, len(wordy))
	}
	if len(unlabelled) > 0 {
		unlabelled[0].warn("put `Run:` before the command that should check the task",
			"tasks that expect a pass of a command with no Run, so that only the gate checks them: %d, of which this is the first", len(unlabelled))
	}
}

// lintFileless reports the work that lists no files in a plan whose other tasks do.
// Such a task often only checks, and would fail for changing nothing.
func (p *Plan) lintFileless() {
	fileless := func(t Task) bool { return t.Kind == Work && !t.Done && !t.MayChangeNothing && len(t.Files) == 0 }
	i := slices.IndexFunc(p.Tasks, fileless)
	if i >= 0 && slices.ContainsFunc(p.Tasks, func(t Task) bool { return len(t.Files) > 0 }) {
		p.placeOf(p.Tasks[i]).warn("list its files; if it only checks, put [VERIFY] before its title",
			"tasks that list no files, and must change some: %d, of which this is the first", count(p.Tasks, fileless))
	}
}

// holds reports whether a later task is one of this task's parts, as 2.1 is of 2.
func (h head) holds(later head) bool {
	return later.level > h.level || strings.HasPrefix(later.id, h.id+".")
}

// progress returns the lines, from 1, of the boxes that say whether a task is done,
// and what they say. A heading's own box outranks those of its steps.
func (h head) progress(steps []box) (boxes []int, done bool) {
	if h.mark != "" {
		return []int{h.index + 1}, strings.EqualFold(h.mark, "x")
	}
	done = len(steps) > 0
	for _, step := range steps {
		boxes = append(boxes, step.index+1)
		done = done && step.ticked
	}
	return boxes, done
}

// laterOverview returns the sections on the goal, the architecture or the
// constraints that come after a task.
func (p *page) laterOverview(heads []head) string {
	var parts []string
	end := 0 // of the last section that was taken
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
	return strings.Join(parts, "\n\n")
}

// forAgents matches the quote that tells another tool how to carry the plan out.
var forAgents = lazyregexp.New(`(?m)^> \*\*For [\w ]+:\*\*.*(?:\n>.*)*\n*`)
