package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// What a prompt looks at is bounded, however large the repository.
const (
	maxListed    = 200
	maxMentioned = 40
	maxShown     = 30
	maxRelated   = 4
	maxParents   = 12
)

// page is some of a file's text, as the model sees it.
type page struct {
	Path, Text string
	// Extent is empty for a whole file, and otherwise says what Text is.
	Extent string
}

// pageOf takes lines first to last of a file, or as many of them as fit in
// limit bytes. 0 stands for either end.
func pageOf(name string, content []byte, first, last, limit int) page {
	if isBinary(content) {
		return page{Path: name, Extent: fmt.Sprintf("binary, %d bytes", len(content))}
	}
	first = max(first, 1)
	var text strings.Builder
	total, end, full, partial := 0, 0, false, false
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte(bom))) {
		total++
		if total < first || last > 0 && total > last || full {
			continue
		}
		if full = text.Len()+len(line) > limit; !full || end == 0 {
			text.WriteString(head(string(line), limit))
			end, partial = total, full
		}
	}
	p := page{Path: name, Text: strings.ReplaceAll(text.String(), "\r\n", "\n")}
	switch {
	case total == 0:
		p.Extent = "empty"
	case end == 0:
		p.Extent = "it has only " + counted(total, "line")
	case partial:
		p.Extent = fmt.Sprintf("the start of line %d of %d", first, total)
	case first > 1 || end < total:
		p.Extent = fmt.Sprintf("lines %d-%d of %d", first, end, total)
	}
	return p
}

func isBinary(content []byte) bool { return bytes.IndexByte(content[:min(len(content), 8000)], 0) >= 0 }

// shelf picks the files that an opening prompt shows, until its room is used up.
type shelf struct {
	task *worktree.Task
	room int
	seen map[string]bool // shown whole
}

func (s *shelf) take(name string, content []byte, first, last, limit int) page {
	p := pageOf(name, content, first, last, max(limit, 0))
	s.room -= len(p.Text) + len(name)
	s.seen[name] = s.seen[name] || p.Extent == ""
	return p
}

// guides returns the AGENTS.md of the job's folder, of those above it, and of
// those on the way down to the writable files, outermost first.
func (s *shelf) guides(writable []string) (pages []page) {
	limit := s.room / 5
	for up := 0; up < maxParents && limit > 0; up++ {
		name := strings.Repeat("../", up) + "AGENTS.md"
		content, err := readText(s.task, name)
		if err == nil {
			pages = slices.Insert(pages, 0, s.take(name, content, 0, 0, limit))
			limit -= len(pages[0].Text)
		} else if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	for _, folder := range foldersAbove(writable) {
		name := path.Join(folder, "AGENTS.md")
		if content, err := readText(s.task, name); err == nil && limit > 0 {
			pages = append(pages, s.take(name, content, 0, 0, limit))
			limit -= len(pages[len(pages)-1].Text)
		}
	}
	return pages
}

// foldersAbove returns the folders below the job's own that hold files, each before its children.
func foldersAbove(files []string) (folders []string) {
	for _, name := range files {
		for folder := path.Dir(name); folder != "." && folder != "/" && path.Base(folder) != ".."; folder = path.Dir(folder) {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// excerpts returns the job's read_context, in at most two thirds of the room.
func (s *shelf) excerpts(wanted []proto.Excerpt) (pages []page) {
	reserved := s.room / 3
	for i, excerpt := range wanted {
		left := s.room - reserved
		if left <= 0 && len(pages) >= maxShown {
			break
		}
		content, err := readText(s.task, excerpt.Path)
		if err != nil || left <= 0 {
			pages = append(pages, page{Path: excerpt.Path, Extent: "not shown"})
			continue
		}
		if i < len(wanted)-1 {
			left = left * 2 / 3
		}
		pages = append(pages, s.take(excerpt.Path, content, excerpt.StartLine, excerpt.EndLine, left))
	}
	return pages
}

// files returns the writable files that fit, the changed and mentioned ones
// first, and the other files that are mentioned, such as the failing test.
func (s *shelf) files(changed, mentioned, writable []string) (own, related []page) {
	for _, name := range slices.Concat(changed[:min(len(changed), maxShown)], mentioned, writable[:min(len(writable), maxShown)]) {
		ours := slices.Contains(writable, name) || slices.Contains(changed, name)
		if s.seen[name] || s.room < minRoom/4 || len(own) == maxShown || !ours && len(related) == maxRelated {
			continue
		}
		content, err := readText(s.task, name)
		switch {
		case err != nil || isBinary(content):
		case ours && (len(content) <= s.room || len(own) == 0):
			own = append(own, s.take(name, content, 0, 0, s.room))
		case !ours && len(content) <= s.room/4:
			related = append(related, s.take(name, content, 0, 0, s.room))
		}
		s.seen[name] = true
	}
	return own, related
}

// firstWritable returns up to n of the files that the allowlist covers, without walking the rest.
func firstWritable(task *worktree.Task, n int) (paths []string, more bool) {
	for name := range task.Writable() {
		if len(paths) == n {
			return paths, true
		}
		paths = append(paths, name)
	}
	return paths, false
}

var pathLike = regexp.MustCompile(`[\pL\pN_./@+-]*[\pL\pN_-]\.[A-Za-z][A-Za-z0-9]{0,9}\b`)

// mentionedPaths returns what may be files named in text, the writable ones
// first. Some test runners print bare names, which are also tried beside the first writable file.
func mentionedPaths(text string, writable []string) (paths []string) {
	for _, word := range pathLike.FindAllString(text, 10*maxMentioned) {
		candidates := []string{path.Clean(word)}
		if len(writable) > 0 {
			candidates = append(candidates, path.Join(path.Dir(writable[0]), path.Base(word)))
		}
		for _, name := range candidates {
			if len(paths) < maxMentioned && !path.IsAbs(name) && !slices.Contains(paths, name) {
				paths = append(paths, name)
			}
		}
	}
	rank := func(name string) int {
		if slices.Contains(writable, name) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return paths
}
