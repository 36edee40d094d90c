package contract

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// hunkHeader captures a hunk's first line and its count before the change, then both after it. A count may be left out.
var hunkHeader = lazyregexp.New(`^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// recounted returns a patch of git's with the line counts that its hunks really have. People
// edit drafted tests in place, and git would silently drop the lines beyond a hunk's count.
func recounted(patch []byte) []byte {
	if !bytes.HasPrefix(patch, []byte("diff --git ")) {
		return patch
	}
	lines := slices.Collect(bytes.Lines(patch))
	for i, line := range lines {
		header := hunkHeader.FindSubmatch(line)
		if header == nil {
			continue
		}
		body := hunkBody(lines[i+1:])
		if string(header[1]) == "0" { // in a new file, a blank line can only be one that is added
			markBlanks(body)
		}
		before, after := countLines(body)
		lines[i] = fmt.Appendf(nil, "@@ -%s,%d +%s,%d @@%s", header[1], before, header[3], after, line[len(header[0]):])
	}
	return bytes.Join(lines, nil)
}

// hunkBody returns the lines up to the next hunk or file.
func hunkBody(lines [][]byte) [][]byte {
	end := slices.IndexFunc(lines, func(line []byte) bool { return hunkHeader.Match(line) || bytes.HasPrefix(line, []byte("diff --git ")) })
	if end < 0 {
		return lines
	}
	return lines[:end]
}

func markBlanks(body [][]byte) {
	for i, line := range body {
		if len(bytes.TrimSpace(line)) == 0 {
			body[i] = []byte("+\n")
		}
	}
}

func countLines(body [][]byte) (before, after int) {
	for _, line := range body {
		switch line[0] {
		case '+':
			after++
		case '-':
			before++
		case '\\': // it only says that a line has no end
		default:
			before++
			after++
		}
	}
	return before, after
}
