package tools

import (
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// windowExtent matches what follows the path in the heading of a part of a file.
var windowExtent = lazyregexp.New(` \(lines \d+-\d+ of \d+\)`)

// readRange matches a range that is asked for in the words of such a heading.
var readRange = lazyregexp.New(` \(?lines (\d+-\d+).*$`)

// window returns the part of a file, as the opening showed it, that content is a new
// version of: the only one with the same first and last lines. It may be "".
func (t textReader) window(name, content string) string {
	lines := withoutBlankEnds(content)
	current, _ := t.read(name) // a file that cannot be read has no parts
	var found []string
	for _, b := range splitBlocks(t.shown) {
		shown := withoutBlankEnds(strings.Join(b.lines, "\n"))
		isPart := strings.HasPrefix(b.label, name+" (lines ") && len(shown) > 1 && len(lines) > 1
		if !isPart || shown[0] != lines[0] || shown[len(shown)-1] != lines[len(lines)-1] {
			continue
		}
		old := strings.Join(shown, "\n") + "\n"
		// What has as much of the rest of the file as of the part is more than the part.
		before, after, present := strings.Cut(toLF(string(current))+"\n", old)
		if present && share(old, content) >= 0.5 && share(before+after, content) < 0.5 {
			found = append(found, old)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// share is how many of old's distinct lines content has too, from 0 to 1.
func share(old, content string) float64 {
	kept := map[string]bool{}
	for line := range strings.Lines(old) {
		kept[strings.TrimSpace(line)] = false
	}
	count := 0
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if counted, had := kept[line]; had && !counted {
			kept[line] = true
			count++
		}
	}
	return float64(count) / float64(max(len(kept), 1))
}
