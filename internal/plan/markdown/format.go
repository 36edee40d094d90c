package markdown

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
)

var (
	specKitID = regexp.MustCompile(`^T-?\d+(?:[^.\d]|$)`)
	// numberedSection matches OpenSpec's "1. Title", and not "Phase 1".
	numberedSection = regexp.MustCompile(`^[^\pL\pN]*\d`)
)

// list is a page as a list of boxes. Nothing that decides its format depends on
// which boxes are ticked.
type list struct {
	*page
	all, named []box // every box, and those that could be tasks
	sections   []section
	// home is the format that the file's folder suggests, if any. It only breaks ties.
	home plan.Format
	// format is the box format that the page is in, if it is in any.
	format plan.Format
}

// section is a numbered heading, as a phase would be read from it.
type section struct {
	heading
	id, title string
	end       int
	// verified says that it has a Verify with a command.
	verified bool
	// opening is its first line of text, or end if it has none.
	opening int
}

func newList(page *page, folder string) list {
	l := list{page: page, all: page.boxes()}
	l.named = withIDs(l.all)
	switch folders := strings.Split(filepath.ToSlash(folder), "/"); {
	case slices.Contains(folders, ".kiro") && slices.Contains(folders, "specs"):
		l.home = plan.Kiro
	case slices.Contains(folders, "openspec") && slices.Contains(folders, "changes"):
		l.home = plan.OpenSpec
	}
	for _, i := range page.phaseHeadings() {
		s := section{heading: page.headings[i], end: page.sectionEnd(i)}
		match := phaseHeading.FindStringSubmatch(s.text)
		s.id, s.title = match[1]+match[2]+match[3], match[4]
		s.verified = page.verifyLines(place{plan: new(Plan)}, s.index+1, s.end).Command != ""
		s.opening = s.index + 1
		for s.opening < s.end && !page.hasText(s.opening) {
			s.opening++
		}
		l.sections = append(l.sections, s)
	}
	l.format = l.findFormat()
	return l
}

// hasText reports whether a line is more than a heading, a rule, a comment or a blank.
func (p *page) hasText(i int) bool {
	return p.kinds[i] != commentLine && strings.Trim(p.lines[i], " \t-=*_") != "" && !p.hasHeading(i, i+1)
}

// yieldsToHeadings reports whether the page's `Task N:` headings are its tasks. They
// are unless it has as many boxes that are plainly tasks, or far more boxes beside them.
func (l list) yieldsToHeadings() bool {
	heads := l.heads()
	if len(heads) == 0 {
		return false
	}
	outnumbered := count(l.named, l.isMarked) >= len(heads) || len(outside(l.named, rangesOfHeads(heads))) > 2*len(heads)
	return !outnumbered || !l.holdsTasks()
}

// holdsTasks reports whether the boxes are the plan, and not stray ones or the steps of its phases.
func (l list) holdsTasks() bool {
	if len(l.named) == 0 {
		return l.holdsOnlySections()
	}
	var phases, lists int
	var verified bool
	for _, s := range l.sections {
		switch {
		case l.listsTasks(s):
			lists++
		case s.opening < s.end:
			phases++
			verified = verified || s.verified
		}
	}
	if verified && lists == 0 {
		return false
	}
	return phases == 0 || count(l.named, l.isMarked) > phases || l.home != "" && !verified
}

// holdsOnlySections reports whether the page is OpenSpec's numbered sections of boxes with no ids.
func (l list) holdsOnlySections() bool {
	if l.home == plan.OpenSpec {
		return slices.ContainsFunc(l.sections, l.isChecklist) && !slices.ContainsFunc(l.sections, func(s section) bool { return s.verified })
	}
	return len(l.sections) > 0 && !slices.ContainsFunc(l.sections, func(s section) bool {
		return !l.isChecklist(s) || !l.opensWithBox(s) || !numberedSection.MatchString(s.text)
	})
}

// isChecklist reports whether a section has boxes, none with an id, and no check of its own.
func (l list) isChecklist(s section) bool {
	return !s.verified && len(boxesIn(l.named, s.index, s.end)) == 0 &&
		slices.ContainsFunc(boxesIn(l.all, s.index, s.end), func(b box) bool { return !b.malformed })
}

func (l list) opensWithBox(s section) bool { return len(boxesIn(l.all, s.opening, s.opening+1)) > 0 }

// listsTasks reports whether a section's work is in its boxes, and not in its own text.
func (l list) listsTasks(s section) bool {
	named := boxesIn(l.named, s.index, s.end)
	switch {
	case len(named) == 0:
		return l.isChecklist(s) && l.opensWithBox(s) && l.format == plan.OpenSpec
	case l.opensWithBox(s) || slices.ContainsFunc(named, l.isMarked):
		return true
	}
	return !s.verified && (len(named) > 1 || named[0].id == s.id+".1")
}

// isMarked reports whether more than a number shows a box to be a task.
func (l list) isMarked(b box) bool {
	for _, f := range b.fields {
		if line := l.lines[f.line-1]; indent(line) > 0 || listMarker.MatchString(line) {
			return true
		}
	}
	return b.starred || markers.MatchString(b.rest) || specKitID.MatchString(b.id) || l.citesByNumber(b)
}

// citesByNumber reports whether a box's last line is Kiro's "_Requirements: 1.2_".
func (l list) citesByNumber(b box) bool {
	last := b.end - 1
	for last > b.index && !l.hasText(last) {
		last--
	}
	return numberedCites.MatchString(l.lines[last])
}

func (l list) findFormat() plan.Format {
	indented := slices.ContainsFunc(l.named, func(b box) bool { return b.depth > 0 })
	numbered := slices.ContainsFunc(l.sections, func(s section) bool { return numberedSection.MatchString(s.text) })
	switch {
	case len(l.named) == 0:
		return plan.OpenSpec
	case 2*count(l.named, func(b box) bool { return specKitID.MatchString(b.id) }) > len(l.named):
		return plan.SpecKit
	case l.usesFields() && (!indented || !l.named[0].whole && l.home == ""):
		return plan.TasksMD
	case l.home != "":
		return l.home
	case l.named[0].whole || slices.ContainsFunc(l.named, func(b box) bool { return b.starred }) || 2*count(l.named, l.citesByNumber) > len(l.named):
		return plan.Kiro
	case slices.ContainsFunc(l.named, hasTasksMDParts):
		return plan.TasksMD
	case numbered:
		return plan.OpenSpec
	}
	return plan.TasksMD
}

// usesFields reports whether the tasks are written with the fields of tasks.md. In
// the other formats, a lone step that starts "Verify:" or "Files:" is only a step.
func (l list) usesFields() bool {
	return slices.ContainsFunc(l.named, func(b box) bool {
		verify := b.fields["verify"]
		if verify.line == 0 {
			return b.fields["do"].line > 0
		}
		_, _, emphasised := l.labelAt(verify.line - 1)
		return b.fields["do"].line > 0 || emphasised && readCheck(verify).Command != ""
	})
}

func hasTasksMDParts(b box) bool {
	marks, _ := cutMarkers(b.rest)
	return len(b.fields) > 0 || slices.ContainsFunc(marks, func(mark string) bool {
		return slices.Contains([]string{"P", "VERIFY", "RED", "GREEN", "YELLOW"}, mark)
	})
}

func count[T any](all []T, counts func(T) bool) (n int) {
	for _, one := range all {
		if counts(one) {
			n++
		}
	}
	return n
}
