package markdown

import (
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// asWritten matches what keeps its odd spaces in a line of prose: a code span, where they may be
// meant, and the inside of a box, since a tick takes the place of exactly one byte.
var asWritten = lazyregexp.New("`[^`]*`|\\[[\\pZ\\p{Cf}]")

// plainProse returns a line as it looks, so that a pasted heading, item or label is read as one.
func plainProse(line string) string {
	if text.PlainSpaces(line) == line {
		return line
	}
	var plain strings.Builder
	from := 0
	for _, kept := range asWritten.FindAllStringIndex(line, -1) {
		plain.WriteString(text.PlainSpaces(line[from:kept[0]]))
		plain.WriteString(line[kept[0]:kept[1]])
		from = kept[1]
	}
	return plain.String() + text.PlainSpaces(line[from:])
}

var indentation = lazyregexp.New(`^[\t\pZ]*`)

// plainCode is plainProse for a line in a fence, of which only the indentation changes.
func plainCode(line string) string {
	margin := indentation.FindString(line)
	return text.PlainSpaces(margin) + line[len(margin):]
}

var oddBox = lazyregexp.New(`^[^\[]*\[(?:[^\PZ ]|\p{Cf})`)

// checkBoxes names the cause where a box is not read, though it looks like any other.
func (p *Plan) checkBoxes(l list) {
	for _, b := range l.all {
		if oddBox.MatchString(l.lines[b.index]) {
			place{plan: p, line: b.index + 1}.warn("type it again with an ordinary space", "this box holds a non-breaking or invisible space")
		}
	}
}
