package markdown

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
)

var (
	specKitID = lazyregexp.New(`^T-?\d+(?:[^.\d]|$)`)
	// numberedSection matches OpenSpec's "1. Title", and not "Phase 1".
	numberedSection = lazyregexp.New(`^[^\pL\pN]*\d`)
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
	l := list{page: page, all: page.boxes(), sections: page.sections(), home: homeOf(folder)}
	l.named = withIDs(l.all)
	l.format = l.findFormat()
	return l
}

func (p *page) sections() (all []section) {
	for _, i := range p.phaseHeadings() {
		s := section{heading: p.headings[i], end: p.sectionEnd(i)}
		match := phaseHeading.FindStringSubmatch(s.text)
		s.id, s.title = match[1]+match[2]+match[3], match[4]
		s.verified = p.checkIn(s.index+1, s.end).Command != ""
		s.opening = s.index + 1
		for s.opening < s.end && !p.hasText(s.opening) {
			s.opening++
		}
		all = append(all, s)
	}
	return all
}

func homeOf(folder string) plan.Format {
	path := "/" + filepath.ToSlash(folder) + "/"
	if strings.Contains(path, "/.kiro/specs/") {
		return plan.Kiro
	}
	if _, err := os.Stat(filepath.Join(folder, "proposal.md")); err == nil || strings.Contains(path, "/openspec/changes/") {
		return plan.OpenSpec
	}
	return ""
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

// clearMajority is by how many times boxes must outnumber what they would hide, where nothing else speaks for them.
const clearMajority = 3

// holdsTasks reports whether the boxes are the plan, and not stray ones or the steps
// of its phases. In doubt it says no, since a phase does all that its text says.
func (l list) holdsTasks() bool {
	var phases, lists int
	var verified bool
	for i, s := range l.sections {
		switch {
		case l.listsTasks(s):
			lists++
		case s.opening == s.end && i+1 < len(l.sections) && l.sections[i+1].id == s.id: // a heading typed twice
		case s.opening < s.end || s.title != "" && len(l.headingsIn(s.index+1, s.end)) == 0:
			phases++
			verified = verified || s.verified
		}
	}
	marked := count(l.named, l.isMarked)
	switch {
	case l.home != "" && !verified && lists > phases:
		return true
	case len(l.named) == 0:
		return lists > phases && !slices.ContainsFunc(l.sections, func(s section) bool { return !l.isChecklist(s) || !numberedSection.MatchString(s.text) })
	case len(l.sections) > 0 && count(l.named, l.isStray) == len(l.named):
		return false
	case phases == 0:
		return true
	case verified:
		return lists > 0 && marked > clearMajority*phases
	case lists > 0 || l.showsFields():
		return marked > phases || lists > clearMajority*phases
	}
	return marked > clearMajority*phases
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
		return l.format == plan.OpenSpec && l.isChecklist(s) && (l.opensWithBox(s) || l.home == plan.OpenSpec)
	case len(named) == 1 && (s.verified || len(l.named) == 1) && l.home == "" && l.isAside(named[0], s):
		return false
	case slices.ContainsFunc(named, l.isMarked):
		return true
	case s.verified: // the check must not be lost
		last := named[len(named)-1]
		return l.format == plan.TasksMD && l.opensWithBox(s) && last.fields["verify"].line > 0 && !l.isStray(last)
	case !slices.ContainsFunc(named, func(b box) bool { return !b.whole }): // steps count from 1 again in each phase
		return l.home != "" || l.opensWithBox(s) && (named[0].typed != "1" || named[0].index == l.named[0].index)
	}
	return l.opensWithBox(s) || len(named) > 1 || named[0].typed == s.id+".1"
}

// isAside reports whether a box has nothing but its id, in a section with running text of its own.
func (l list) isAside(b box, s section) bool {
	if l.hasTaskParts(b) {
		return false
	}
	for i := s.opening; i < s.end; i++ {
		if name, _, _ := l.labelAt(i); name == "" && (i < b.index || i >= b.end) && l.kinds[i] == proseLine && l.hasText(i) {
			return true
		}
	}
	return false
}

// isMarked reports whether more than a number shows a box to be a task.
func (l list) isMarked(b box) bool { return specKitID.MatchString(b.id) || l.hasTaskParts(b) }

// hasTaskParts reports whether a box has fields, markers or requirements of its own.
func (l list) hasTaskParts(b box) bool {
	for _, f := range b.fields {
		if line := l.lines[f.line-1]; indent(line) > 0 || listMarker.MatchString(line) {
			return true
		}
	}
	return b.starred || markers.MatchString(b.rest) || l.citesByNumber(b)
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
	case l.showsFields() && !l.named[0].whole && (!indented || l.home == ""):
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
// the other formats, a lone step that starts "Files:" is only a step.
func (l list) usesFields() bool {
	hasOwnField := func(b box) bool { return b.fields["do"].line > 0 || l.isEmphasised(b.fields["commit"]) }
	return slices.ContainsFunc(l.named, hasOwnField) || 2*count(l.named, hasCheck) > len(l.named)
}

// showsFields is usesFields, or a bold Verify with a command on any one task.
func (l list) showsFields() bool {
	return l.usesFields() || slices.ContainsFunc(l.named, func(b box) bool { return l.isEmphasised(b.fields["verify"]) && hasCheck(b) })
}

func hasCheck(b box) bool { return readCheck(b.fields["verify"]).Command != "" }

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
