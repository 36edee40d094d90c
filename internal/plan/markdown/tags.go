package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var openingTag = lazyregexp.New(`^\s*<(mission|files|block|intro|red|actions|success)(\s[^>]*)?>`)

// element is a TDDAB tag and what it encloses.
type element struct {
	name, attributes string
	index, last      int // the lines of its two tags
	text             string
}

// tagAt returns the tag that opens a line: the whole match, its name and its attributes.
func (p *page) tagAt(i int) []string {
	if p.kinds[i] != proseLine {
		return nil
	}
	return openingTag.FindStringSubmatch(p.lines[i])
}

func (p *page) hasTags() bool {
	for i := range p.lines {
		if tag := p.tagAt(i); tag != nil && (tag[1] == "mission" || tag[1] == "block") {
			return true
		}
	}
	return false
}

// elements returns the elements in a range of lines. It reports those that are
// left open, or are not among the names that belong there.
func (p *page) elements(at place, from, to int, names ...string) []element {
	var found []element
	for i := from; i < to; i++ {
		tag := p.tagAt(i)
		if tag == nil {
			continue
		}
		e, closed := p.element(tag, i, to)
		switch {
		case !slices.Contains(names, e.name):
			at.on(i+1).fail("move it, or put it in a code fence if it is only an example", "<%s> does not belong here, where only <%s> do", e.name, strings.Join(names, ">, <"))
		case !closed:
			at.on(i+1).fail("end it with </"+e.name+">", "<%s> is never closed", e.name)
			found = append(found, e)
		default:
			found = append(found, e)
		}
		i = e.last
		if !closed {
			i = max(e.index, e.last-1)
		}
	}
	return found
}

// element reads on from an opening tag. One that is left open ends before the
// next tag that cannot be inside it.
func (p *page) element(tag []string, from, to int) (e element, closed bool) {
	e = element{name: tag[1], attributes: tag[2], index: from}
	closing := "</" + e.name + ">"
	var lines []string
	for e.last = from; e.last < to && !closed; e.last++ {
		line := p.lines[e.last]
		if e.last == from {
			line = line[len(tag[0]):]
		} else if next := p.tagAt(e.last); next != nil && (e.name != "block" || next[1] == "block") {
			break
		}
		if p.kinds[e.last] == proseLine {
			if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, closing) {
				closed = true
				line = ""
			} else if strings.HasSuffix(trimmed, closing) {
				closed = true
				line = line[:strings.LastIndex(line, closing)]
			}
		}
		if p.kinds[e.last] != commentLine {
			lines = append(lines, line)
		}
	}
	if closed {
		e.last--
	}
	e.text = strings.TrimSpace(dedent(strings.Join(lines, "\n")))
	return e, closed
}
