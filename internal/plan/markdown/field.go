package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	// label matches "**Verify**:", "**Verify:**", "Verify:" and "**Do** (a note):", in a list item or not,
	// and after a step's number or not.
	label      = lazyregexp.New(`^\s*(?:[-*+]\s+(?:\[[ xX]\]\s+)?)?(?:\*\*Step \d+(?::\*\*|\*\*:)\s+)?(\*\*|__|_|\*)?(\pL[\pL ]{0,24}?)(?::(?:\*\*|__|_|\*)?|(?:\*\*|__|_|\*)?(?:\s*\([^\n]*?\))? ?:)(?:\s+|$)`)
	listMarker = lazyregexp.New(`^\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?`)
)

// field is a labelled value, such as a task's Files.
type field struct {
	line  int    // from 1; 0 if the field is absent
	label string // in lower case
	// items holds the text after the label, and then each entry of a list below it.
	items []string
	// parents maps an item to the one that it is nested in, if that is not the first.
	parents map[int]int
	fences  []fence
	// repeats are the later fields of the same task that have this one's name.
	repeats []field
}

// and returns the field with one more repeat, or that alone if the field is absent.
func (f field) and(next field) field {
	if f.line == 0 {
		return next
	}
	f.repeats = append(slices.Clip(f.repeats), next)
	return f
}

// each returns the field and its repeats, as fields that have none.
func (f field) each() []field {
	repeats := f.repeats
	f.repeats = nil
	return append([]field{f}, repeats...)
}

// fence is a code fence in a field.
type fence struct {
	language, text string
	item           int    // the item that it is in
	lead           string // that item's text before it, since any earlier fence
}

func (f field) text() string { return strings.TrimSpace(strings.Join(f.items, "\n")) }

// labelAt returns the lower-case name of the field that opens on a line, and the rest of the line.
func (p *page) labelAt(i int) (name, rest string, emphasised bool) {
	match := label.FindStringSubmatch(p.lines[i])
	if match == nil || p.kinds[i] != proseLine {
		return "", "", false
	}
	return strings.ToLower(strings.TrimSpace(match[2])), p.lines[i][len(match[0]):], match[1] != ""
}

// isEmphasised reports whether a field is there, with its label in bold or italics.
func (p *page) isEmphasised(f field) bool {
	if f.line == 0 {
		return false
	}
	_, _, emphasised := p.labelAt(f.line - 1)
	return emphasised
}

// field reads the value whose label is on line from. It ends before line to.
func (p *page) field(from, to int) field {
	name, rest, _ := p.labelAt(from)
	f := field{line: from + 1, label: name, parents: map[int]int{}}
	item := []string{rest}
	leadStart := 0      // in item
	depths := []int{-1} // the indentation of each item
	inSpan := opensSpan(rest)
	for i := from + 1; i < to; i++ {
		line := p.lines[i]
		switch {
		case p.kinds[i] == codeLine:
			end := min(p.codeEnd(i), to)
			f.fences = append(f.fences, fence{
				language: fenceLanguage(p.lines[i-1]), text: dedent(strings.Join(p.lines[i:end], "\n")),
				item: len(f.items), lead: strings.TrimSpace(strings.Join(item[leadStart:], "\n")),
			})
			leadStart = len(item)
			i = end - 1
		case p.kinds[i] != proseLine:
		case !inSpan && listMarker.MatchString(line):
			parent := len(f.items)
			for depths[parent] >= indent(line) {
				parent = f.parents[parent]
			}
			f.items = append(f.items, strings.TrimSpace(strings.Join(item, "\n")))
			f.parents[len(f.items)] = parent
			depths = append(depths, indent(line))
			item, leadStart = []string{listMarker.ReplaceAllString(line, "")}, 0
			inSpan = opensSpan(line)
		default:
			item = append(item, line)
			inSpan = inSpan != opensSpan(line)
		}
	}
	f.items = append(f.items, strings.TrimSpace(strings.Join(item, "\n")))
	return f
}

// codeEnd returns the first line, from one inside a fence, that is not code.
func (p *page) codeEnd(i int) int {
	for i < len(p.lines) && p.kinds[i] == codeLine {
		i++
	}
	return i
}

var fenceInfo = lazyregexp.New("(?:```|~~~)[`~]*\\s*\\{?\\.?([\\w+-]*)")

// fenceLanguage returns, in lower case, the language that a fence's opening line names.
func fenceLanguage(opening string) string {
	if match := fenceInfo.FindStringSubmatch(opening); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

// opensSpan reports whether a line leaves a code span open, or closes one that was.
func opensSpan(line string) bool {
	return !strings.Contains(line, "``") && (strings.Count(line, "`")-strings.Count(line, "\\`"))%2 == 1
}

// span is a code span, and the plain text on either side of it.
type span struct{ before, code, after string }

// spans returns a text's code spans as typed. A renderer would join their lines,
// which changes the meaning of a command.
func spans(text string) []span {
	var found []span
	unmatched := map[int]bool{} // the widths that close nowhere, so that none is sought twice
	plain := 0                  // where the text after the last span starts
	at := 0
	for {
		start, width := backticks(text, at)
		if width == 0 {
			return found
		}
		at = start + width
		if unmatched[width] {
			continue
		}
		end, closed := closingBackticks(text, at, width)
		if !closed {
			unmatched[width] = true
			continue
		}
		if len(found) > 0 {
			found[len(found)-1].after = text[plain:start]
		}
		found = append(found, span{before: text[plain:start], code: strings.TrimSpace(text[at:end]), after: text[end+width:]})
		plain = end + width
		at = plain
	}
}

// closingBackticks finds the next run of exactly width backticks.
func closingBackticks(text string, from, width int) (start int, found bool) {
	for {
		start, length := backticks(text, from)
		if length == width || length == 0 {
			return start, length == width
		}
		from = start + length
	}
}

// backticks finds the next run of backticks. Its width is 0 if there is none.
func backticks(text string, from int) (start, width int) {
	i := strings.IndexByte(text[from:], '`')
	if i < 0 {
		return len(text), 0
	}
	start = from + i
	return start, len(text[start:]) - len(strings.TrimLeft(text[start:], "`"))
}
