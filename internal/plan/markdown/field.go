package markdown

import (
	"regexp"
	"strings"
)

var (
	// label matches "**Verify**:", "**Verify:**", "Verify:" and "**Do** (a note):", in a list item or not.
	label      = regexp.MustCompile(`^\s*(?:[-*+]\s+(?:\[[ xX]\]\s+)?)?(\*\*|__|_|\*)?(\pL[\pL ]{0,24}?)(?::(?:\*\*|__|_|\*)?|(?:\*\*|__|_|\*)?(?:\s*\([^\n]*?\))?:)(?:\s+|$)`)
	listMarker = regexp.MustCompile(`^\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?`)
)

// field is a labelled value, such as a task's Files.
type field struct {
	line int // from 1; 0 if the field is absent
	// items holds the text after the label, and then each entry of a list below it.
	items []string
	// fences holds the content of each code fence.
	fences []string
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

// field reads the value whose label is on line from. It ends before line to.
func (p *page) field(from, to int) field {
	_, rest, _ := p.labelAt(from)
	f := field{line: from + 1}
	item := []string{rest}
	var fence []string
	inSpan := opensSpan(rest)
	for i := from + 1; i < to; i++ {
		line := p.lines[i]
		switch {
		case p.kinds[i] == codeLine:
			fence = append(fence, line)
			if i+1 == to || p.kinds[i+1] != codeLine {
				f.fences = append(f.fences, dedent(strings.Join(fence, "\n")))
				fence = nil
			}
		case p.kinds[i] != proseLine:
		case !inSpan && listMarker.MatchString(line):
			f.items = append(f.items, strings.TrimSpace(strings.Join(item, "\n")))
			item = []string{listMarker.ReplaceAllString(line, "")}
			inSpan = opensSpan(line)
		default:
			item = append(item, line)
			inSpan = inSpan != opensSpan(line)
		}
	}
	f.items = append(f.items, strings.TrimSpace(strings.Join(item, "\n")))
	return f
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
