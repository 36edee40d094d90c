package briefing

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/tools"
)

const (
	// smallFile is the size up to which a file is shown whole, if any of it is.
	smallFile = 2500
	maxFiles  = 12
	// A gap of so few lines is shown, since the heading of another page would cost as much.
	smallGap = 3
	// longestLine keeps minified code and data from filling a page.
	longestLine = 1000
)

// selection is the lines that are to be shown of each file.
type selection struct {
	room  int
	order []*file
	lines map[*file][]bool
	cost  map[*file]int
}

// Pages returns the weightiest places that fit in room, as [Size] counts it. A small
// file is whole, and so is a writable one that the job names, if room is left for that.
// What already holds is not repeated.
func (s *Survey) Pages(room int, already []tools.Page) (pages []tools.Page) {
	chosen := &selection{room: room, lines: map[*file][]bool{}, cost: map[*file]int{}}
	for _, p := range s.places {
		if isCovered(p, already) || chosen.lines[p.file] == nil && len(chosen.order) == maxFiles {
			continue
		}
		isSmall := len(p.file.content) <= smallFile && !isRecord(p.file.name) && !isStarted(p.file, already)
		if isSmall && chosen.add(p.file, 0, len(p.file.lines), -1) || chosen.add(p.file, p.start, p.end, p.head) {
			continue
		}
		if p.file.marks[p.focus] > 0 || p.file.named && chosen.lines[p.file] == nil {
			chosen.add(p.file, max(p.focus-margin/2, p.start), min(p.focus+margin, p.end), p.head)
		}
	}
	for _, f := range chosen.order {
		if f.named && f.writable && !isRecord(f.name) && !isStarted(f, already) {
			chosen.add(f, 0, len(f.lines), -1)
		}
	}
	for _, f := range chosen.order {
		pages = append(pages, f.pages(chosen.lines[f])...)
	}
	return pages
}

func isCovered(p place, pages []tools.Page) bool {
	return slices.ContainsFunc(pages, func(page tools.Page) bool {
		return path.Clean(page.Path) == p.file.name && page.First <= p.start+1 && p.end <= page.Last
	})
}

func isStarted(f *file, pages []tools.Page) bool {
	return slices.ContainsFunc(pages, func(page tools.Page) bool { return path.Clean(page.Path) == f.name && page.Text != "" })
}

// add takes lines from start up to end, and the line that heads them, if they fit. It reports whether they did.
func (s *selection) add(f *file, start, end, head int) bool {
	lines := make([]bool, len(f.lines))
	copy(lines, s.lines[f])
	for i := start; i < end; i++ {
		lines[i] = len(f.lines[i]) <= longestLine || end-start == len(f.lines)
	}
	if head >= 0 && head < end {
		lines[head] = true
	}
	cost := 0
	for _, page := range f.pages(lines) {
		cost += Size("\n\n" + page.String())
	}
	if cost == 0 || cost-s.cost[f] > s.room {
		return false
	}
	if s.lines[f] == nil {
		s.order = append(s.order, f)
	}
	s.room -= cost - s.cost[f]
	s.cost[f] = cost
	s.lines[f] = lines
	return true
}

// pages returns a page for each run of chosen lines.
func (f *file) pages(chosen []bool) (pages []tools.Page) {
	if !slices.Contains(chosen, false) {
		return []tools.Page{tools.PageOf(f.name, f.content, 0, 0, math.MaxInt)}
	}
	isBlank := func(i int) bool { return strings.TrimSpace(f.lines[i]) == "" }
	for first := 0; first < len(chosen); first++ {
		if !chosen[first] || isBlank(first) {
			continue
		}
		last := first
		for i := first; i < len(chosen) && i <= last+smallGap+1 && len(f.lines[i]) <= longestLine; i++ {
			if chosen[i] && !isBlank(i) {
				last = i
			}
		}
		pages = append(pages, tools.Window(f.name, strings.Join(f.lines[first:last+1], ""), first+1, last+1, len(f.lines)))
		first = last
	}
	return pages
}
