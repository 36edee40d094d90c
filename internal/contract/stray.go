package contract

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/preflight"
)

// refuseStrayLines refuses a patch of which git would silently apply only a part. With new
// tests, the part that is lost may be the assertion that a wrong change fails.
func (c *Contract) refuseStrayLines(report *preflight.Report) {
	check := func(field string, patch []byte) {
		if line := strayLine(patch); line > 0 {
			invalid(report, field, "correct the counts in that hunk's @@ line, or make the patch with git diff",
				"line %d of the patch lies beyond its hunk's count, so git would drop it", line)
		}
	}
	check("new_tests", c.NewTests)
	check("patch", c.Patch)
	for i, patch := range c.BasePatches {
		check(fmt.Sprintf("base_patches[%d]", i), patch)
	}
}

// afterHunk matches the lines with a dash that may follow a hunk: the next file's header, or the end of a mail.
var afterHunk = lazyregexp.New(`^(?:--- |---?\s*$)`)

// strayLine returns the number of the first added or deleted line that follows the end of a hunk, or 0.
func strayLine(patch []byte) int {
	lines := slices.Collect(bytes.Lines(patch))
	for i := 0; i < len(lines); i++ {
		if !bytes.HasPrefix(lines[i], []byte("@@")) {
			continue
		}
		header := hunkHeader.FindSubmatch(lines[i])
		if header == nil {
			continue
		}
		before, _ := strconv.Atoi(cmp.Or(string(header[2]), "1")) // git refuses a count that is too large
		after, _ := strconv.Atoi(cmp.Or(string(header[4]), "1"))
		for (before > 0 || after > 0) && i+1 < len(lines) {
			i++
			inBefore, inAfter := countLines(lines[i : i+1])
			before -= inBefore
			after -= inAfter
		}
		rest := lines[i+1:]
		next := slices.IndexFunc(rest, func(line []byte) bool { return bytes.IndexByte([]byte(" \\\r\n"), line[0]) < 0 })
		if next >= 0 && (rest[next][0] == '+' || rest[next][0] == '-' && !afterHunk.MatchString(string(rest[next]))) {
			return i + next + 2
		}
	}
	return 0
}
