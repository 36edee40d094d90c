package contract

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@`)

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
		before, after := countLines(lines[i+1:])
		lines[i] = fmt.Appendf(nil, "@@ -%s,%d +%s,%d @@%s", header[1], before, header[2], after, line[len(header[0]):])
	}
	return bytes.Join(lines, nil)
}

// countLines counts the old and new lines of the hunk that lines begin with.
func countLines(lines [][]byte) (before, after int) {
	for _, line := range lines {
		switch {
		case hunkHeader.Match(line), bytes.HasPrefix(line, []byte("diff --git ")):
			return before, after
		case line[0] == '+':
			after++
		case line[0] == '-':
			before++
		case line[0] != '\\': // which only says that a line has no end
			before++
			after++
		}
	}
	return before, after
}
