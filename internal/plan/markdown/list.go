package markdown

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

// annotates matches a line that only annotates a task, such as "_Requirements: 1.2_".
var annotates = lazyregexp.New(`^\s*(?:[-*+]\s+)?(?:(?:_[^_:：]+[:：].*_|\*[^*:：]+[:：].*\*)\s*$|[*_]*(?i:requirements?|validates)[*_]*:)`)

// parent is a box with an id that other tasks are numbered or nested under.
type parent struct {
	box
	above string // the id of its own parent
	// isGroup says that it has no steps of its own, and so is not a task.
	isGroup bool
	// text is its title and its own lines, after those of its parents.
	text  string
	cites []string
}

// entry is a box that is a task or a group.
type entry struct {
	box
	parent string
	// steps are the boxes with ids that are parts of it.
	steps []box
	// nested are the entries in its body.
	nested []box
}

// readList reads the tasks of any of the box formats.
func (p *Plan) readList(l list) {
	entries, strays := l.entries()
	p.parents = map[string]*parent{}
	for _, e := range entries {
		if e.parent != "" {
			p.parents[e.parent] = new(parent)
		}
	}
	for _, e := range entries {
		above := p.parents[e.parent]
		e.starred = e.starred || above != nil && above.starred
		if own := p.parents[e.id]; own != nil {
			*own = l.newParent(e, above)
			if own.isGroup {
				continue
			}
		}
		p.addTask(l, e)
	}
	if l.format == plan.OpenSpec {
		p.addSections(l)
	}
	p.leaveOutOfList(l, strays)
	if len(p.Tasks) == 0 {
		place{plan: p, line: l.all[0].index + 1}.fail(writeTasks, noTask)
		return
	}
	p.addContext(l.page)
	l.joinParallel(p.Tasks)
	switch l.format {
	case plan.SpecKit:
		l.markTestsFirst(p.Tasks)
	case plan.TasksMD:
		p.lintWhole()
	}
	p.lintGroups()
}

// entries sorts the boxes with ids into those that are read, and those that their format does not track.
func (l list) entries() (entries []entry, strays []box) {
	bare := l.format != plan.TasksMD && !l.usesFields()
	taken := ids{}
	latest := map[string]string{} // by the id as it is typed
	var open []int                // the entries whose bodies the box is in
	for _, b := range l.named {
		for len(open) > 0 && entries[open[len(open)-1]].end <= b.index {
			open = open[:len(open)-1]
		}
		if bare {
			b = l.withoutFields(b)
		}
		outer := new(entry)
		if len(open) > 0 {
			outer = &entries[open[len(open)-1]]
		}
		switch {
		case l.isStep(b, outer.box):
			outer.steps = append(outer.steps, b)
			continue
		case l.isStray(b):
			strays = append(strays, b)
			continue
		}
		b.id = taken.unique(b.typed)
		latest[b.typed] = b.id
		outer.nested = append(outer.nested, b)
		e := entry{box: b, parent: outer.id}
		if dot := strings.LastIndex(b.typed, "."); e.parent == "" && dot > 0 && l.format != plan.TasksMD {
			e.parent = latest[b.typed[:dot]]
		}
		open = append(open, len(entries))
		entries = append(entries, e)
	}
	return entries, strays
}

// withoutFields makes steps of a box's fields, in a list that is not written with them.
// A Verify that gives a command stays, but only one in bold may leave the sandbox.
func (l list) withoutFields(b box) box {
	verify := b.fields["verify"]
	b.fields, b.bare = nil, true
	for _, f := range verify.each() {
		switch command := readCheck(f).Command; {
		case command == "":
		case NeedsHost(command) && !l.isEmphasised(f):
			b.unread = f
		default:
			b.fields = map[string]field{"verify": b.fields["verify"].and(f)}
		}
	}
	return b
}

// isStep reports whether a box is a part of the task that it is nested in, as 1.2.1 is of 1.2.
func (l list) isStep(b, outer box) bool {
	isDetail := strings.Contains(outer.typed, ".") && strings.HasPrefix(b.typed, outer.typed+".") || b.whole
	return outer.id != "" && isDetail && len(b.fields) == 0 && !b.starred
}

// isStray reports whether a box has an id, or a place, that its format does not track.
func (l list) isStray(b box) bool {
	foreign := b.whole && len(b.fields) == 0 && !l.isMarked(b)
	return l.format == plan.TasksMD && (b.depth > 0 || foreign) || l.format == plan.SpecKit && foreign
}

// ids counts the uses of each id.
type ids map[string]int

// unique returns an id, numbered if it has been used before.
func (seen ids) unique(typed string) string {
	id := typed
	for seen[id] > 0 {
		seen[typed]++
		id = fmt.Sprintf("%s-%d", typed, seen[typed])
	}
	seen[id]++
	return id
}

// ownText is an entry's body without the entries that are nested in it.
func (l list) ownText(e entry) string {
	var parts []string
	from := e.index + 1
	for _, inner := range e.nested {
		parts = append(parts, l.text(from, inner.index))
		from = inner.end
	}
	return blankBoxes(joinTexts("\n", append(parts, l.text(from, e.end))...))
}

func (l list) newParent(e entry, above *parent) parent {
	own := l.ownText(e)
	hasSteps := slices.ContainsFunc(strings.Split(own, "\n"), func(line string) bool {
		return strings.TrimSpace(line) != "" && !annotates.MatchString(line)
	})
	made := parent{box: e.box, above: e.parent, cites: cites(own), text: joinTexts("\n", "Part of "+e.typed+": "+e.rest, own)}
	made.isGroup = !hasSteps && (e.whole || l.format == plan.Kiro)
	if above != nil {
		made.text = above.text + "\n\n" + made.text
	}
	made.text = text.Clip(made.text, maxSection)
	return made
}

func (p *Plan) addTask(l list, e entry) {
	b := e.box
	if len(e.nested) > 0 {
		b.end = e.nested[0].index
	}
	t := l.task(b)
	if len(e.nested) > 0 {
		t.end = e.end
		t.Body = l.ownText(e)
		t.Cites = cites(t.Title + "\n" + t.Body)
	}
	for _, step := range e.steps {
		t.Boxes = append(t.Boxes, step.index+1)
		t.Done = t.Done && step.ticked
	}
	if above := p.parents[e.parent]; above != nil {
		t.parent, t.Section = e.parent, above.text
		if len(t.Cites) == 0 {
			t.Cites = above.cites
		}
	}
	t.lintCheck(p.placeOf(t), b)
	if !t.Done && b.unread.line > 0 {
		p.placeOf(t).on(b.unread.line).warn("to have it run, write `**Verify**:`", "in this format a plain Verify line never leaves the sandbox, so this one is not run")
	}
	if l.format == plan.TasksMD {
		t.lintSize(p.placeOf(t), b)
	}
	p.Tasks = append(p.Tasks, t)
}

// addSections makes a task of each numbered section whose boxes have no ids.
func (p *Plan) addSections(l list) {
	taken := ids{}
	for _, b := range l.named {
		taken[b.typed]++
	}
	for _, s := range l.sections {
		if !l.isChecklist(s) {
			continue
		}
		t := Task{ID: taken.unique(s.id), Title: cmp.Or(s.title, "Section "+s.id), Line: s.index + 1, end: s.end, Done: true}
		t.Body = blankBoxes(l.text(s.index+1, s.end))
		var ticked []string
		for _, b := range boxesIn(l.all, s.index, s.end) {
			if b.malformed {
				continue
			}
			t.Boxes = append(t.Boxes, b.index+1)
			t.Done = t.Done && b.ticked
			if b.ticked {
				ticked = append(ticked, "- "+b.text)
			}
		}
		if len(ticked) > 0 && !t.Done {
			t.Section = "These steps are ticked already:\n" + strings.Join(ticked, "\n")
		}
		p.Tasks = append(p.Tasks, t)
	}
	slices.SortFunc(p.Tasks, func(a, b Task) int { return a.Line - b.Line })
}

// groupsDone says of each group whether its children are done. Optional ones count only if it has no others.
func (p *Plan) groupsDone() map[string]bool {
	required, optional := map[string]bool{}, map[string]bool{}
	for _, t := range p.Tasks {
		done := required
		if t.Optional {
			done = optional
		}
		for _, group := range p.groupsOf(t) {
			soFar, seen := done[group.id]
			done[group.id] = t.Done && (soFar || !seen)
		}
	}
	for id, done := range required {
		optional[id] = done
	}
	return optional
}

// groupsOf returns the groups that a task is in.
func (p *Plan) groupsOf(t Task) (groups []*parent) {
	for above := p.parents[t.parent]; above != nil; above = p.parents[above.above] {
		if above.isGroup {
			groups = append(groups, above)
		}
	}
	return groups
}

// lintGroups reports an open group with nothing left to do, since a person may have unticked it.
func (p *Plan) lintGroups() {
	for id, done := range p.groupsDone() {
		if group := p.parents[id]; done && !group.ticked {
			place{plan: p, line: group.index + 1}.warn("tick it, or untick the tasks under it that should be done again",
				"%s is open, but it is only a group, and its tasks are ticked", group.typed)
		}
	}
}

func joinTexts(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}
