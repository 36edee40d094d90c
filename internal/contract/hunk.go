package contract

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// hunkHeader is a hunk's @@ line.
type hunkHeader struct {
	oldStart, newStart string
	size               hunkSize
	rest               []byte // what follows the second @@, with the line's end
}

// hunkSize is how many lines a hunk has before the change, and after it.
type hunkSize struct{ before, after int }

var hunkHeaderPattern = lazyregexp.New(`^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// readHunkHeader returns nil for any other line.
func readHunkHeader(line []byte) *hunkHeader {
	if line[0] != '@' {
		return nil
	}
	match := hunkHeaderPattern.FindSubmatch(line)
	if match == nil {
		return nil
	}
	before, _ := strconv.Atoi(cmp.Or(string(match[2]), "1")) // git refuses a count that is too large
	after, _ := strconv.Atoi(cmp.Or(string(match[4]), "1"))
	return &hunkHeader{string(match[1]), string(match[3]), hunkSize{before, after}, line[len(match[0]):]}
}

func (h *hunkHeader) line() []byte {
	return fmt.Appendf(nil, "@@ -%s,%d +%s,%d @@%s", h.oldStart, h.size.before, h.newStart, h.size.after, h.rest)
}

// covers returns how many of the lines that follow the header git takes for the hunk's.
func (h *hunkHeader) covers(lines [][]byte) int {
	var read hunkSize
	for i, line := range lines {
		if read.before >= h.size.before && read.after >= h.size.after {
			return i
		}
		read.count(line)
	}
	return len(lines)
}

func (s *hunkSize) count(line []byte) {
	switch line[0] {
	case '+':
		s.after++
	case '-':
		s.before++
	case '\\': // it only says that a line has no end
	default:
		s.before++
		s.after++
	}
}

func sizeOf(body [][]byte) (size hunkSize) {
	for _, line := range body {
		size.count(line)
	}
	return size
}
