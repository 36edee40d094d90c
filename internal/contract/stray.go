package contract

import (
	"bytes"
	"fmt"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/preflight"
)

// patchFault is a line that git would silently drop or misplace. With no fault, its line is 0.
type patchFault struct {
	line       int
	cause, fix string
}

// refuseFaultyPatches refuses a patch that git would apply otherwise than it reads.
func (c *Contract) refuseFaultyPatches(report *preflight.Report) {
	refuse := func(field string, fault patchFault) {
		if fault.line > 0 {
			invalid(report, field, fault.fix, "line %d of the patch %s", fault.line, fault.cause)
		}
	}
	refuse("new_tests", faultInTests(c.NewTests))
	refuse("patch", dropped(strayLine(c.Patch)))
	for i, patch := range c.BasePatches {
		refuse(fmt.Sprintf("base_patches[%d]", i), dropped(strayLine(patch)))
	}
}

func dropped(line int) patchFault {
	return patchFault{line, "lies outside what any @@ line counts, so git would drop it",
		"correct that hunk's @@ line and the signs that start its lines, or make the patch with git diff"}
}

// divider matches a mail's dashes, a MIME boundary and a ruled line.
var divider = lazyregexp.New(`^(?:---?\s*$|----)`)

// strayLine returns the number of the first line that looks like part of a change but lies in no hunk, or 0. Text
// about the patch may surround it. That often has dashes, so those count only where they carry on from a hunk.
func strayLine(patch []byte) int {
	afterHunk := false
	for p := range parts(patch, true) {
		switch {
		case p.hunk != nil:
			afterHunk = true
		case p.line[0] == '+', bytes.HasPrefix(p.line, []byte("@@")):
			return p.number
		case afterHunk && p.line[0] == '-' && !divider.MatchString(string(p.line)):
			return p.number
		case p.line[0] != ' ' && !isBlank(p.line):
			afterHunk = false
		}
	}
	return 0
}

// faultInTests is strayLine for new tests, where any line that is lost may be the assertion that
// a wrong change fails. So they may hold no other text, and no hunk that git has to guess about.
func faultInTests(patch []byte) patchFault {
	for p := range parts(patch, false) {
		if p.hunk == nil && !isBlank(p.line) {
			return dropped(p.number)
		}
		if p.hunk != nil && p.hunk.size.before == 0 && p.hunk.oldStart != "0" {
			return patchFault{p.number, "starts a hunk with no context, which git would put at the end of its file", "make the patch with git diff, without -U0"}
		}
		if end := earlyEnd(p.body); end > 0 {
			return patchFault{p.number + end, "says that the file ends, so git would join the next line to the one before", "delete that line"}
		}
	}
	return patchFault{}
}

// earlyEnd returns the number of a hunk's line that says "No newline at end of file" though the new file goes on, or 0.
func earlyEnd(body [][]byte) int {
	for i := 1; i < len(body); i++ {
		if body[i][0] == '\\' && body[i-1][0] != '-' && sizeOf(body[i:]).after > 0 {
			return i + 1
		}
	}
	return 0
}
