package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// states are what a box may hold. Only x is done; the others are ways to say "begun".
const states = `[ xX~/!?>-]`

var (
	// boxLine matches whatever is meant as a box: its lead, its state, a star and its text.
	boxLine = lazyregexp.New(`^([^\pL\[|"\x60]*)\[([^\]\d]{0,2})\](\\?\*(?:[ \t]|\b)|)([^(\[:].*|)$`)
	// soundBox matches a box that Markdown shows as one, and that can be ticked.
	soundBox = lazyregexp.New(`^[ \t]*(?:[-*+]|\d+[.)])[ \t]+\[` + states + `\](?:\\?\*)?(?:[ \t]|$)`)
	// tickedBox matches a box that is not blank, in a list or a heading.
	tickedBox = lazyregexp.New(`(?m)^([ \t]*(?:[-*+]|\d+[.)]|#+)[ \t]+)\[` + states + `\]`)

	firstWord = lazyregexp.New(`^(?:\*\*|__)?(?:\[(T-?\d+[a-z]?)\]|([A-Za-z0-9][\w.-]*))(.*)$`)
	// A plain id is one wherever it stands. A doubtful one, such as the 3 of
	// "3 tests pass", needs fields or markers to make a task.
	plainID = lazyregexp.New(`^(?:VF|VE?-?\d+[a-z]?|[A-Z]{0,2}\d+[a-zA-Z]?(?:\.[A-Za-z]*\d+[a-z]?|\.[a-zA-Z])+|T-?\d+(?:[a-z]\d*|[A-Z]|-\w+)?)$`)
	// wholeNumber matches the "2." that opens a top-level task of Kiro.
	wholeNumber = lazyregexp.New(`^(?:\*\*|__)?[A-Z]?\d{1,3}[a-zA-Z]?[.)](?:\*\*|__)?(?:\s|[^\x00-\x7f])`)
	referenceID = lazyregexp.New(`^(?:AC|FR|NFR|US|SC)-`)
	markers     = lazyregexp.New(`^(?:\s*(?:\*\*)?\[([A-Z][A-Z\d]*)(?: [\w.-]+)?\](?:\*\*)?)`)
	fieldNames  = []string{"do", "files", "file", "done when", "verify", "commit"}
)

// box is a checkbox line. One with an id also has the range of the lines that belong to it.
type box struct {
	index, end int
	// typed is the id as the file has it, and id is that made unique among the tasks.
	id, typed string
	text      string // all that follows the box
	rest      string // the markers and the title
	ticked    bool
	starred   bool // "[ ]* 2.1" or "[ ] 2.1*"
	whole     bool // its id is typed as "2."
	malformed bool
	depth     int // its indentation
	fields    map[string]field
	// bare says that it is not written as in tasks.md, so an id such as V2 marks no check.
	bare bool
	// unread is then a Verify that is only one of its steps.
	unread field
}

// boxes returns every box outside fences and comments, in order.
func (p *page) boxes() []box {
	var found []box
	ends := map[int]int{} // of the boxes with ids, by their first line
	// A body is read once those that are nested in it have been.
	for i := len(p.lines) - 1; i >= 0; i-- {
		b, ok := p.boxAt(i)
		if !ok {
			continue
		}
		certain := b.whole || plainID.MatchString(b.id)
		if b.id != "" && !b.malformed && (certain || b.depth == 0 && isBulletBox(p.lines[i])) {
			b.end, b.fields = p.body(i, ends)
		}
		if !certain && (b.depth > 0 || len(b.fields) == 0 && !markers.MatchString(b.rest)) {
			b.id, b.typed = "", ""
		}
		if b.id != "" {
			ends[i] = b.end
		}
		found = append(found, b)
	}
	slices.Reverse(found)
	return found
}

// boxAt reads the box on a line. Its id may still be a doubtful one.
func (p *page) boxAt(i int) (box, bool) {
	line := p.lines[i]
	if p.kinds[i] != proseLine || !strings.Contains(line, "[") {
		return box{}, false
	}
	match := boxLine.FindStringSubmatch(line)
	if match == nil {
		return box{}, false
	}
	state := strings.TrimSpace(match[2])
	b := box{
		index: i, end: i + 1, text: strings.TrimSpace(match[4]), depth: indent(line),
		ticked: strings.EqualFold(state, "x"), starred: strings.Contains(match[3], "*"), malformed: !soundBox.MatchString(line),
	}
	b.readID()
	// The "[P]" of a legend is no box, unless an id follows it.
	return b, !b.malformed || (b.ticked || state == "") && b.text != "" || b.whole || plainID.MatchString(b.id)
}

func (b *box) readID() {
	match := firstWord.FindStringSubmatch(b.text)
	if match == nil {
		return
	}
	id := strings.TrimRight(match[1]+match[2], "._-")
	if referenceID.MatchString(id) || id != "VF" && !strings.ContainsAny(id, "0123456789") || len(id) > 40 {
		return
	}
	rest := strings.TrimLeft(match[3], "*_:)")
	// A script that has no spaces between its words needs none after the id.
	if rest != "" && rest[0] != ' ' && rest[0] != '\t' && rest[0] < 0x80 && rest[0] != '[' {
		return
	}
	b.id, b.typed, b.rest = id, id, strings.TrimSpace(rest)
	b.whole = wholeNumber.MatchString(b.text) && !plainID.MatchString(id)
	b.starred = b.starred || strings.HasPrefix(match[3], "* ")
	if strings.Count(b.text, "**") == 2 && strings.HasPrefix(b.text, "**") && strings.Contains(b.rest, "**") {
		b.rest = strings.Replace(b.rest, "**", "", 1) // the id and the title share one emphasis
	}
}

// body reads the fields of the task whose box is on a line, and finds its end. It
// passes over the bodies of the boxes in nested, whose fields are their own.
func (p *page) body(boxIndex int, nested map[int]int) (end int, fields map[string]field) {
	fields = map[string]field{}
	margin := indent(p.lines[boxIndex])
	// These describe the field that is being read.
	var name, lastText string
	var start, depth int
	var inSpan bool
	closeField := func() {
		if name == "file" {
			name = "files"
		}
		if slices.Contains(fieldNames, name) {
			fields[name] = fields[name].and(p.field(start, end))
		}
		name, inSpan = "", false
	}
	for end = boxIndex + 1; end < len(p.lines); end++ {
		line := p.lines[end]
		// A fence at the margin is the plan's, unless the line before it leads in to it.
		if p.opensFence(end) && indent(line) <= margin {
			if !strings.HasSuffix(strings.TrimRight(lastText, "*_ \t"), ":") {
				closeField()
			}
			lastText = ""
		}
		if p.kinds[end] != proseLine || strings.TrimSpace(line) == "" {
			continue
		}
		lastText = line
		next, _, emphasised := p.labelAt(end)
		known := slices.Contains(fieldNames, next)
		nestedEnd, hasID := nested[end]
		// Only a Verify's command may run on over lines that look like something else.
		if indent(line) <= margin && (hasID || isBulletBox(line)) || !inSpan && (!known || indent(line) < margin) && p.leavesTask(end, margin) {
			break
		}
		if hasID {
			closeField()
			end = nestedEnd - 1
			continue
		}
		isItem := listMarker.MatchString(line)
		deeper := indent(line) > depth
		opensKnown := known && (name == "" || emphasised && isItem || !deeper)
		opensOther := !inSpan && !deeper && (emphasised || isItem && depth > 0)
		if opensKnown || opensOther {
			closeField()
			name = next
			start = end
			depth = indent(line)
		}
		inSpan = name == "verify" && inSpan != opensSpan(line)
	}
	closeField()
	return end, fields
}

// isBulletBox tells "- [ ]" from "1. [ ]", which may be a step of a Do that is not indented.
func isBulletBox(line string) bool {
	return soundBox.MatchString(line) && strings.ContainsAny(line[indent(line):][:1], "-*+")
}

func (p *page) opensFence(i int) bool {
	return p.kinds[i] == fenceLine && i+1 < len(p.lines) && p.kinds[i+1] == codeLine
}

// leavesTask reports whether a line is a heading, or starts new text at the margin of a task's box.
func (p *page) leavesTask(i, margin int) bool {
	line := p.lines[i]
	switch {
	case p.hasHeading(i, i+1):
		return true
	case indent(line) > margin:
		return false
	case margin > 0 && listMarker.MatchString(line):
		return true
	}
	return strings.TrimSpace(p.lines[i-1]) == "" || strings.HasPrefix(line, "---") || strings.HasPrefix(line, "- [") || strings.HasPrefix(line, "* [")
}

// blankBoxes unticks the boxes of a text, so that ticking them is no edit of it.
func blankBoxes(text string) string { return tickedBox.ReplaceAllString(text, "$1[ ]") }

// boxesIn returns those of some boxes that are in a range of lines.
func boxesIn(boxes []box, from, to int) []box {
	find := func(line int) int {
		i, _ := slices.BinarySearchFunc(boxes, line, func(b box, index int) int { return b.index - index })
		return i
	}
	return boxes[find(from):find(max(from, to))]
}

// withIDs returns the boxes that could be tasks.
func withIDs(boxes []box) []box {
	return slices.DeleteFunc(slices.Clone(boxes), func(b box) bool { return b.id == "" || b.malformed })
}
