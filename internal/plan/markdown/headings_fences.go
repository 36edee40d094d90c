package markdown

import (
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	fenceMark  = lazyregexp.New("^(\\s*)(`{3,})\\s*([^`]*)$")
	hashes     = lazyregexp.New(`^\s*(#{1,6})\s*(.*)$`)
	lastNumber = lazyregexp.New(`^(.*?)(\d+)[a-zA-Z]?$`)
)

// nestFences reads the page again with its fences nested as their author meant.
// These plans quote whole files, fences and all, in a fence of the same width, and
// Markdown ends the outer fence with the first inner one. The lines stay as they are.
func (p *page) nestFences() {
	lines := append([]string(nil), p.lines...)
	changed := false
	for i := 0; i < len(lines); i++ {
		if !fenceMark.MatchString(lines[i]) || p.kinds[i] == commentLine {
			continue
		}
		end, nests := closingFence(lines, i)
		if nests {
			lines[i] = strings.Replace(lines[i], "```", "`````````", 1)
			lines[end] = strings.Replace(lines[end], "```", "`````````", 1)
			changed = true
		}
		i = end
	}
	if !changed {
		return
	}
	// A reading that finds fewer tasks is not what was meant.
	if nested, err := parsePage(strings.Join(lines, "\n"), plainProse); err == nil && keepsTasks(p, nested) {
		nested.lines = p.lines
		*p = *nested
	}
}

// keepsTasks reports whether every task's id on one page is also on another.
func keepsTasks(before, after *page) bool {
	ids := map[string]bool{}
	for _, h := range after.heads() {
		ids[h.id] = true
	}
	for _, h := range before.heads() {
		if !ids[h.id] {
			return false
		}
	}
	return true
}

// codeIndent is how much deeper than a fence a line of backticks is mere content.
const codeIndent = 4

// These bound the search for the end of a fence that holds others.
const (
	maxNestedLines = 2000
	maxNestedDepth = 4
)

// closingFence returns the line that closes the fence on a line. A fence that names
// a language cannot close one, so it opens another, which must close first. If they
// do not all close, the answer is Markdown's own.
func closingFence(lines []string, open int) (end int, nests bool) {
	width := len(fenceMark.FindStringSubmatch(lines[open])[2])
	first := len(lines)
	depth := 1
	for i := open + 1; i < len(lines) && i-first < maxNestedLines && (depth <= maxNestedDepth || i < first); i++ {
		match := fenceMark.FindStringSubmatch(lines[i])
		switch {
		case match == nil || len(match[2]) < width || indent(lines[i]) >= indent(lines[open])+codeIndent:
		case match[3] != "":
			depth++
		default:
			first = min(first, i)
			depth--
			if depth == 0 {
				return i, i > first
			}
		}
	}
	return first, false
}

// reportHiddenTasks reports each line that looks like a task's heading and is not
// read as one. It is an error if the task is plainly missing: its fence is broken,
// or its number is the next. A quoted example is passed over.
func (p *Plan) reportHiddenTasks(page *page, heads []head) {
	read := map[int]bool{}
	ids := map[string]bool{}
	shallowest := 2 // one # starts a comment in code, unless the tasks have it too
	for _, h := range heads {
		shallowest = min(shallowest, h.level)
		read[h.index] = true
		ids[h.id] = true
	}
	var last head // the task above the line
	var in openFence
	later := heads // those below it
	for i, line := range page.lines {
		if page.kinds[i] == codeLine && i > 0 && page.kinds[i-1] != codeLine {
			in = page.fenceAt(i - 1)
		}
		h, ok := headOn(line, shallowest)
		if read[i] {
			last, later = later[0], later[1:]
		}
		closedComment := page.kinds[i] == commentLine && (page.unclosed == 0 || i < page.unclosed)
		if !ok || read[i] || closedComment || page.hasHeading(i, i+1) {
			continue
		}
		at := place{plan: p, line: i + 1}
		missing := !ids[h.id] && comesNext(last.id, h.id)
		leavesGap := missing && (page.unclosed > 0 || len(later) > 0 && comesNext(h.id, later[0].id))
		switch {
		case h.level == 0 && !missing: // bold text names a task more often than it opens one
		case page.kinds[i] == commentLine:
			at.on(page.unclosed).fail("close it", "this comment is never closed, so Task %s on line %d is not read", h.id, i+1)
		case page.kinds[i] != codeLine:
			at.add(!missing, "write it as the other tasks are, such as `### Task 1: Title`, at the margin and with plain spaces", "Task %s is not read as a task", h.id)
		case in.broken, missing:
			at.add(!in.broken && !leavesGap && in.quotes, "close the fence; if this is an example, fence it with four backticks and name it markdown",
				"Task %s is inside the code fence that opens on line %d, so it is not read", h.id, in.line)
		case !ids[h.id] && !in.quotes:
			at.warn("close the fence; if this is an example, name the fence markdown",
				"Task %s is inside the code fence that opens on line %d, so it is not read", h.id, in.line)
		}
	}
}

// headOn reads a line as a task's heading, wherever it stands. Bold text has level 0.
func headOn(line string, shallowest int) (head, bool) {
	words, level := "", 0
	if match := itemHead.FindStringSubmatch(line); match != nil {
		words, level = match[1], itemLevel
	} else if match := hashes.FindStringSubmatch(line); match != nil && len(match[1]) >= shallowest {
		words, level = match[2], len(match[1])
	} else if strings.HasPrefix(line, "**") {
		words = line
	}
	h, ok := parseHead(words)
	h.level = level
	return h, ok
}

// openFence describes a code fence.
type openFence struct {
	line int // from 1
	// broken says that it never closes, or that it runs over the start of another.
	broken bool
	// quotes says that it is there to hold Markdown.
	quotes bool
}

func (p *page) fenceAt(open int) openFence {
	f := openFence{line: open + 1, broken: p.unclosed == open+1}
	width := 3
	if match := fenceMark.FindStringSubmatch(p.lines[open]); match != nil {
		width = len(match[2])
	}
	language := fenceLanguage(p.lines[open])
	f.quotes = language == "markdown" || language == "md" || width > 3
	depth := 0
	for _, line := range p.lines[open+1 : p.codeEnd(open+1)] {
		switch match := fenceMark.FindStringSubmatch(line); {
		case match == nil || len(match[2]) < width || indent(line) >= indent(p.lines[open])+codeIndent:
		case match[3] != "":
			depth++
		default:
			depth--
		}
	}
	f.broken = f.broken || depth > 0
	return f
}

// comesNext reports whether one id may follow another: 3 after 2, and 1.3 or 2.1 after 1.2.
func comesNext(before, id string) bool {
	if before == "" {
		return id == "1" || id == "1.1"
	}
	for before != "" {
		match := lastNumber.FindStringSubmatch(before)
		if match == nil {
			return false
		}
		n, _ := strconv.Atoi(match[2])
		if next := match[1] + strconv.Itoa(n+1); id == next || id == next+".1" {
			return true
		}
		before = strings.TrimRight(match[1], ".-")
	}
	return false
}
