package tools

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// block is one part of a plain-text reply that asks for something.
type block struct {
	// A line such as "READ: path" has only these.
	directive, argument string

	// A code block has only these.
	label string // the last line of prose before it
	info  string // what follows the opening fence
	lines []string
	open  bool // the reply ends before its closing fence or marker
}

var (
	directiveLine = lazyregexp.New(`^[\s*#>-]*(READ|RUN|DELETE|GIVE[ _]UP)\**:\**\s*(\S.*)$`)
	fenceLine     = lazyregexp.New("^(\\s*)(`{3,}|~{3,})\\s*([^`]*)$")
	searchLine    = lazyregexp.New(`^\s*<{4,}\s*SEARCH\b`)
	dividerLine   = lazyregexp.New(`^\s*={5,9}\s*$`)
	replaceLine   = lazyregexp.New(`^\s*>{4,}\s*(REPLACE\b.*)?$`)
	thinking      = lazyregexp.New(`(?s)^\s*<think>.*?(</think>|$)`)
)

// splitBlocks finds a reply's directives, code blocks and unfenced SEARCH blocks, in order.
func splitBlocks(reply string) (blocks []block) {
	lines := strings.Split(thinking.ReplaceAllString(toLF(reply), ""), "\n")
	label := ""
	for i := 0; i < len(lines); i++ {
		if m := fenceLine.FindStringSubmatch(lines[i]); m != nil {
			body := slices.Clone(lines[i+1 : i+1+closingFence(lines[i+1:], m[1], m[2])])
			for j, line := range body {
				body[j] = strings.TrimPrefix(line, m[1])
			}
			blocks = append(blocks, block{label: label, info: strings.TrimSpace(m[3]), lines: body, open: i+len(body)+1 == len(lines)})
			i += len(body) + 1
			label = ""
		} else if searchLine.MatchString(lines[i]) {
			end := len(lines) - 1
			if n := slices.IndexFunc(lines[i:], replaceLine.MatchString); n >= 0 {
				end = i + n
			}
			blocks = append(blocks, block{label: label, lines: lines[i : end+1], open: !replaceLine.MatchString(lines[end])})
			i = end
			label = ""
		} else if m := directiveLine.FindStringSubmatch(lines[i]); m != nil {
			blocks = append(blocks, block{directive: m[1], argument: strings.TrimSpace(m[2])})
			label = ""
		} else if strings.TrimSpace(lines[i]) != "" {
			label = lines[i]
		}
	}
	return blocks
}

// BreaksOff reports whether a plain-text reply ends inside a block.
func BreaksOff(reply string) bool {
	return slices.ContainsFunc(splitBlocks(reply), func(b block) bool { return b.open })
}

// closingFence returns the index of the line that ends a block, or len(lines).
// A fence that names a language opens a block inside it, as in a README.
func closingFence(lines []string, indent, fence string) int {
	depth := 0
	for i, line := range lines {
		m := fenceLine.FindStringSubmatch(line)
		switch {
		case m == nil || !strings.HasPrefix(m[2], fence) || len(m[1]) > len(indent)+3:
		case m[3] != "":
			depth++
		case depth == 0:
			return i
		default:
			depth--
		}
	}
	return len(lines)
}

// replacement is one part of a file, and what takes its place.
type replacement struct{ old, new string }

// replacements reads a block as SEARCH and REPLACE pairs or as a unified diff.
// ok is false if it is neither, and so a whole file.
func (b block) replacements() (found []replacement, ok bool) {
	if !slices.ContainsFunc(b.lines, searchLine.MatchString) {
		return b.hunks(), b.isDiff()
	}
	var pair replacement
	var side *string
	for _, line := range b.lines {
		switch {
		case searchLine.MatchString(line):
			pair = replacement{}
			side = &pair.old
		case side == &pair.old && dividerLine.MatchString(line):
			side = &pair.new
		case side == &pair.new && replaceLine.MatchString(line):
			found = append(found, pair)
			side = nil
		case side != nil:
			*side += line + "\n"
		}
	}
	if side == &pair.new { // the closing marker is the one most often forgotten
		found = append(found, pair)
	}
	return found, true
}

func (b block) isDiff() bool {
	return b.info == "diff" || len(b.lines) > 1 && strings.HasPrefix(b.lines[0], "--- ") && strings.HasPrefix(b.lines[1], "+++ ")
}

// hunks goes by a diff's text alone, since models miscount its line numbers.
func (b block) hunks() (found []replacement) {
	var hunk replacement
	for _, line := range append(slices.Clone(b.lines), "@@") {
		switch {
		case strings.HasPrefix(line, "@@"), strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "):
			if hunk.old != hunk.new {
				found = append(found, hunk)
			}
			hunk = replacement{}
		case strings.HasPrefix(line, "-"):
			hunk.old += line[1:] + "\n"
		case strings.HasPrefix(line, "+"):
			hunk.new += line[1:] + "\n"
		case line == "" || line[0] == ' ':
			hunk.old += strings.TrimPrefix(line, " ") + "\n"
			hunk.new += strings.TrimPrefix(line, " ") + "\n"
		}
	}
	return found
}
