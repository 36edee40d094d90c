package contract

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/preflight"
)

// refuseStrayLines refuses a patch of which git would silently apply only a part. With new
// tests, the part that is lost may be the assertion that a wrong change fails.
func (c *Contract) refuseStrayLines(report *preflight.Report) {
	check := func(field string, patch []byte) {
		if line := strayLine(patch); line > 0 {
			invalid(report, field, "correct that hunk's @@ line and the signs that start its lines, or make the patch with git diff",
				"line %d of the patch lies outside what any @@ line counts, so git would drop it", line)
		}
	}
	check("new_tests", c.NewTests)
	check("patch", c.Patch)
	for i, patch := range c.BasePatches {
		check(fmt.Sprintf("base_patches[%d]", i), patch)
	}
}

var (
	// messageStart matches the first line of a mail or a commit, whose message may hold anything.
	messageStart = lazyregexp.New(`^(?:From: |(?:From|commit) [0-9a-f]{7})`)
	// divider matches a mail's dashes, a MIME boundary and a ruled line.
	divider = lazyregexp.New(`^(?:---?\s*$|----)`)
)

// strayLine returns the number of the first line that looks like part of a change but lies in no hunk,
// or 0. Text about a patch often has dashes, so those count only where they carry on from a hunk.
func strayLine(patch []byte) int {
	lines := slices.Collect(bytes.Lines(patch))
	startsWith := func(i int, prefix string) bool { return i < len(lines) && bytes.HasPrefix(lines[i], []byte(prefix)) }
	at := inMessage
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		header := readHunkHeader(line)
		switch {
		case header != nil:
			i += header.covers(lines[i+1:])
			at = afterHunk
		case startsWith(i, "--- ") && startsWith(i+1, "+++ "):
			i++
			at = inFile
		case startsWith(i, "diff -"):
			at = inFile
		case at == inMessage, messageStart.MatchString(string(line)):
			at = inMessage
		case line[0] == '+', startsWith(i, "@@"):
			return i + 1
		case at == afterHunk && line[0] == '-' && !divider.MatchString(string(line)):
			return i + 1
		case line[0] != ' ' && line[0] != '\\' && !isBlank(line):
			at = inFile
		}
	}
	return 0
}

// place is where a line of a patch stands, if it is in no hunk.
type place int

const (
	inMessage place = iota // before the first file of a patch or a mail
	inFile                 // after a file's header
	afterHunk              // with only context between a hunk and it
)
