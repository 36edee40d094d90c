package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

// ReadRequirements returns the text of a folder's requirements.md, or "" if it has none.
func ReadRequirements(folder string) (string, error) {
	requirements, err := plan.ReadPart(folder, "requirements.md")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(requirements), err
}

// requirementsOr returns the text that came with the plan, or else that of the folder's requirements.md.
func requirementsOr(given, folder string) (string, error) {
	if given != "" {
		return given, nil
	}
	requirements, err := ReadRequirements(folder)
	if err != nil {
		return "", fmt.Errorf("%s cannot be read: %w", filepath.Join(folder, "requirements.md"), err)
	}
	return requirements, nil
}

// Requirement is one entry of a requirements.md. Its Text leaves out the id.
type Requirement struct{ ID, Text string }

var (
	// entryLine matches a heading, an item, a table's row or a paragraph that starts with an id.
	entryLine = lazyregexp.New(`^\s*(?:(?:#{1,6}|[-*+|>]|\d+[.)])\s*)*(?:\[[ xX]\]\s*)?[*_\x60[]*((?:AC|N?FR|SC|REQ|R)(?:(?:-[A-Z]+\d*)*-)?\d+(?:[.-]\d+)*[a-z]?)(?:$|[^\pL\d])(.*)`)
	// afterID matches the marks that close an id, but no backtick that opens the entry's text.
	afterID = lazyregexp.New(`^(?:[-*_\]|:.–— \t]|\x60[*_]*(?:[:\s]|$))*`)
	// Kiro numbers the items under each "Requirement N" heading.
	kiroHeading = lazyregexp.New(`(?i)^\s*(?:#{1,6}\s+\**|\*\*)Requirement\s+(\d+(?:\.\d+)*)\b(.*)`)
	kiroItem    = lazyregexp.New(`^(?:[-*] )?\**(?:(\d+)[.)]|(\d+(?:\.\d+)+)[.:]?)\**\s+(.*)`)
	// criteriaLabel matches a heading, or a label alone on its line, that opens a list of criteria.
	criteriaLabel = lazyregexp.New(`(?i)^\s*(?:#{1,6}\s+(?:[\d.]+\s+)?|[-*+]\s+)?[*_]*(?:acceptance|success) criteria[*_:\s]*(?:\([^)]*\)[*_:\s]*)?$`)

	// anyID matches an id wherever it stands in a line.
	anyID = lazyregexp.New(`(?:^|[^\pL\d-])((?:AC|N?FR|SC|REQ)(?:-[A-Z]+\d*)*-\d+(?:[.-]\d+)*[a-z]?)`)

	// comment matches an HTML comment that has its lines to itself.
	comment = lazyregexp.New(`(?m)^[ \t]*<!--(?:[^-<]|<[^!]|-[^-])*-->[ \t\r]*$`)

	boldLabel   = lazyregexp.New(`^\*\*[^*]+(?::\*\*|\*\*:|\*\*$)`)
	tableRule   = lazyregexp.New(`^\s*\|[-:| ]+$`)
	headingLine = lazyregexp.New(`^ {0,3}(#{1,6})\s`)
	itemLine    = lazyregexp.New(`^\s*(?:[-*+]|\d+[.)])\s`)
	fenceLine   = lazyregexp.New("^\\s*(`{3,}|~{3,})([^`]*)$")
)

// Criteria returns the entries of a requirements.md, in its order: those with an id
// such as AC-1.1, FR-1 or R1, and as N.M the numbered items under a heading
// "Requirement N". If an id starts several entries, its Text has them all.
func Criteria(text string) (found []Requirement) {
	takeEntries(sourceLines(text), func(entry Requirement, _ sourceLine) { found = merged(found, entry) })
	return found
}

// IsAmong reports whether one of some ids cites the requirement. The id 2 stands for 2.1, 2.2 and so on.
func (r Requirement) IsAmong(ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool {
		rest, ok := strings.CutPrefix(r.ID, id)
		return ok && (rest == "" || rest[0] == '.')
	})
}

// Uncited returns the requirements that none of the ids cites.
func Uncited(all []Requirement, ids []string) []Requirement {
	return slices.DeleteFunc(slices.Clone(all), func(r Requirement) bool { return r.IsAmong(ids) })
}

func indexOf(entries []Requirement, id string) int {
	return slices.IndexFunc(entries, func(r Requirement) bool { return r.ID == id })
}

// merged adds an entry, or else its text to the one that has its id.
func merged(entries []Requirement, entry Requirement) []Requirement {
	i := indexOf(entries, entry.ID)
	if i < 0 {
		return append(entries, entry)
	}
	entries[i].Text += "\n" + entry.Text
	return entries
}

// allCriteria returns all that a checklist judges: the entries that start with an id,
// those that bear one elsewhere, and those with none. An item that uses an id again needs
// a verdict of its own, so it is called repeated-1, repeated-2 and so on.
func allCriteria(text string) []Requirement {
	lines := sourceLines(comment.ReplaceAllString(text, ""))
	var found, repeated []Requirement
	add := func(entry Requirement, start sourceLine) {
		if indexOf(found, entry.ID) >= 0 && !start.isRow() { // a row most often only traces it
			repeated = append(repeated, Requirement{fmt.Sprintf("repeated-%d", len(repeated)+1), entry.ID + ": " + entry.Text})
		} else {
			found = merged(found, entry)
		}
	}
	takeEntries(lines, add)
	for i, line := range lines {
		isItem := itemLine.MatchString(line.text)
		if line.fenced || line.level() == 1 || entryLine.MatchString(line.text) || line.taken && !isItem {
			continue
		}
		for _, match := range anyID.FindAllStringSubmatch(line.text, -1) {
			id := match[1]
			if indexOf(found, id) < 0 || isItem && !lines[i].taken && strings.HasPrefix(id, "AC") {
				add(Requirement{id, strings.TrimSpace(line.text + takeBody(lines, i))}, line)
			}
		}
	}
	return slices.Concat(found, repeated, takeUnnamed(lines))
}

// takeUnnamed returns the items and rows that a section of acceptance criteria lists
// outside any entry. They get the ids unnamed-1, unnamed-2 and so on.
func takeUnnamed(lines []sourceLine) (found []Requirement) {
	var section *sourceLine
	for i, line := range lines {
		isRow := line.isRow() && !tableRule.MatchString(line.text) && (i+1 == len(lines) || !tableRule.MatchString(lines[i+1].text))
		switch {
		case line.fenced:
		case criteriaLabel.MatchString(line.text):
			section = &lines[i]
		case section == nil:
		case line.closes(*section), section.level() == 0 && boldLabel.MatchString(line.text):
			section = nil
		case itemLine.MatchString(section.text) && line.text != "" && line.indent() <= section.indent():
			section = nil
		case !line.taken && (isRow || itemLine.MatchString(line.text)):
			found = append(found, Requirement{fmt.Sprintf("unnamed-%d", len(found)+1), strings.TrimSpace(line.text + takeBody(lines, i))})
		}
	}
	return found
}

// takeBody marks the entry that starts at lines[at] as taken, and returns its text after that line.
func takeBody(lines []sourceLine, at int) (text string) {
	lines[at].taken = true
	for i, line := range entryBody(lines, at) {
		lines[at+1+i].taken = true
		text += "\n" + line.text
	}
	return text
}

// takeEntries hands each entry that starts with an id to keep, with its first line.
func takeEntries(lines []sourceLine, keep func(entry Requirement, start sourceLine)) {
	add := func(id, rest string, at int) {
		body := afterID.ReplaceAllString(rest, "") + takeBody(lines, at)
		body = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(body), "|"))
		keep(Requirement{id, body}, lines[at])
	}
	for i, line := range lines {
		if line.fenced {
			continue
		}
		if match := entryLine.FindStringSubmatch(line.text); match != nil {
			add(match[1], match[2], i)
		} else if match := kiroHeading.FindStringSubmatch(line.text); match != nil {
			items := kiroItems(lines, i)
			if len(items) == 0 {
				add(match[1], match[2], i)
			}
			for _, at := range items {
				item := kiroItem.FindStringSubmatch(lines[at].bare())
				add(cmp.Or(item[2], match[1]+"."+item[1]), item[3], at)
			}
		}
	}
}

type sourceLine struct {
	text   string
	fenced bool
	taken  bool // it is part of an entry
}

func sourceLines(source string) (lines []sourceLine) {
	open := ""
	for line := range strings.SplitSeq(text.PlainSpaces(source), "\n") {
		line = strings.TrimRight(line, " \t\r")
		fence := fenceLine.FindStringSubmatch(line)
		lines = append(lines, sourceLine{text: line, fenced: open != "" || fence != nil})
		switch {
		case fence == nil:
		case open == "":
			open = fence[1]
		case strings.HasPrefix(fence[1], open) && fence[2] == "":
			open = ""
		}
	}
	return lines
}

func (l sourceLine) bare() string { return strings.TrimLeft(l.text, " \t") }

func (l sourceLine) isRow() bool { return strings.HasPrefix(l.bare(), "|") }

func (l sourceLine) indent() int { return len(l.text) - len(l.bare()) }

// level is a heading's depth, or 0 for any other line.
func (l sourceLine) level() int {
	if match := headingLine.FindStringSubmatch(l.text); match != nil && !l.fenced {
		return len(match[1])
	}
	return 0
}

// closes reports whether the line is a heading that ends the section which start opens.
func (l sourceLine) closes(start sourceLine) bool {
	return l.level() > 0 && (start.level() == 0 || l.level() <= start.level())
}

// entryBody returns the lines that go on with the entry that starts at lines[at].
func entryBody(lines []sourceLine, at int) []sourceLine {
	start := lines[at]
	if start.isRow() {
		return nil
	}
	for i := at + 1; i < len(lines); i++ {
		line := lines[i]
		if line.fenced || line.text == "" {
			continue
		}
		outside := start.level() == 0 && line.indent() <= start.indent()
		nextItem := itemLine.MatchString(start.text) && itemLine.MatchString(line.text) || kiroItem.MatchString(start.bare()) && kiroItem.MatchString(line.bare())
		newParagraph := lines[i-1].text == "" && !itemLine.MatchString(line.text)
		if line.closes(start) || entryLine.MatchString(line.text) || kiroHeading.MatchString(line.text) || outside && (nextItem || newParagraph) {
			return lines[at+1 : i]
		}
	}
	return lines[at+1:]
}

// kiroItems returns where the outermost numbered items are, under the heading at lines[at].
func kiroItems(lines []sourceLine, at int) (items []int) {
	for i := at + 1; i < len(lines); i++ {
		line := lines[i]
		switch {
		case line.fenced:
		case kiroHeading.MatchString(line.text), lines[at].level() > 0 && line.closes(lines[at]):
			return items
		case len(items) > 0 && line.indent() > lines[items[0]].indent(), entryLine.MatchString(line.text):
		case kiroItem.MatchString(line.bare()):
			items = append(items, i)
		}
	}
	return items
}
