package tasklist

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
)

// entry is what one row, item, sentence or line of code in a research.md says.
type entry struct {
	headings string // all that it stands under
	label    string
	value    string
	isCode   bool
	line     string
}

var (
	headingLine = lazyregexp.New(`^(#{1,6})\s.*|^\*\*[^*]+\*\*:?\s*$`)
	fenceLine   = lazyregexp.New("^\\s*(```|~~~)")
	cell        = lazyregexp.New(`(?:\\\||[^|])+`)
	// labelled splits a line at its first colon, or else before its first code span.
	labelled = lazyregexp.New("^[\\s*_>+-]*([^`:]*?)[*_\\s]*(?::[*_]*\\s+(.*)|(`.*))")
	// spans matches the code spans that open a value.
	spans    = lazyregexp.New("^`[^`]+`(?:[\\s,;]*(?:and|then|&)?\\s*`[^`]+`)*")
	span     = lazyregexp.New("`([^`]+)`")
	absent   = lazyregexp.New(`(?i)^\W*(none|n/?a|no|not)\b|^\W*$`)
	fileName = lazyregexp.New(`^[\w-]*(\.\w+)+$|^[A-Z]\w+file$`)
)

func entriesOf(research string) (entries []entry) {
	const boldLevel = 7 // a line in bold is the deepest heading
	var headings [boldLevel + 1]string
	inFence := false
	for line := range strings.Lines(strings.ReplaceAll(research, "\\\n", "")) {
		line = strings.TrimSpace(line)
		e := entry{headings: strings.Join(headings[:], "\n"), line: line}
		heading, match := headingLine.FindStringSubmatch(line), labelled.FindStringSubmatch(line)
		switch {
		case fenceLine.MatchString(line):
			inFence = !inFence
		case inFence:
			e.value, e.isCode = strings.TrimPrefix(line, "$ "), true
		case heading != nil:
			level := len(heading[1])
			if level == 0 {
				level = boldLevel
			}
			clear(headings[level:])
			headings[level] = line
		case strings.HasPrefix(line, "|"):
			cells := append(cell.FindAllString(line, 2), "", "")
			e.label, e.value = strings.Trim(cells[0], " *_"), strings.ReplaceAll(strings.TrimSpace(cells[1]), `\|`, "|")
		case match != nil:
			e.label, e.value = match[1], match[2]+match[3]
		}
		if e.label == "" { // the nearest heading says what it is
			e.label = lastLine(e.headings)
		}
		entries = append(entries, e)
	}
	return entries
}

func lastLine(lines string) string {
	lines = strings.TrimSpace(lines)
	return lines[strings.LastIndex(lines, "\n")+1:]
}

// commands holds a value that is not marked as code to more, since that may be a table's heading or a remark.
func (e entry) commands() []string {
	var found []string
	for _, match := range span.FindAllStringSubmatch(spans.FindString(e.value), -1) {
		found = append(found, strings.TrimSpace(match[1]))
	}
	looksSo := strings.Contains(e.value, " ") && !strings.Contains(e.value, "`") && e.value[:1] == strings.ToLower(e.value[:1])
	if e.isCode || looksSo {
		found = []string{e.value}
	}
	return slices.DeleteFunc(found, func(value string) bool {
		script, err := shell.Parse(value)
		return err != nil || len(script.Calls()) == 0 || absent.MatchString(value) || shell.IsProse(value) || fileName.MatchString(value) || loopback.FindString(value) == value
	})
}
