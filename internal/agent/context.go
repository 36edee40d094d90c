package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/proto"
)

// What a prompt looks at is bounded, however large the repository.
const (
	maxListed    = 200
	maxMentioned = 40
	maxShown     = 30
	maxRelated   = 4
	maxParents   = 12
)

// picker picks the files that an opening prompt shows, until its room is used up.
type picker struct {
	workspace tools.Workspace
	room      int
	seen      map[string]bool // shown whole
}

func (p *picker) take(name string, content []byte, first, last, limit int) tools.Page {
	shown := tools.PageOf(name, content, first, last, max(limit, 0))
	p.room -= len(shown.Text) + len(name)
	p.seen[name] = p.seen[name] || shown.Extent == ""
	return shown
}

// guides returns the AGENTS.md of the job's folder, of those above it, and of
// those on the way down to the writable files, outermost first.
func (p *picker) guides(writable []string) (pages []tools.Page) {
	limit := p.room / 5
	for up := 0; up < maxParents && limit > 0; up++ {
		name := strings.Repeat("../", up) + "AGENTS.md"
		content, err := p.workspace.Read(name)
		if err == nil {
			pages = slices.Insert(pages, 0, p.take(name, content, 0, 0, limit))
			limit -= len(pages[0].Text)
		} else if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	for _, folder := range foldersAbove(writable) {
		name := path.Join(folder, "AGENTS.md")
		if content, err := p.workspace.Read(name); err == nil && limit > 0 {
			pages = append(pages, p.take(name, content, 0, 0, limit))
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
func (p *picker) excerpts(wanted []proto.Excerpt) (pages []tools.Page) {
	reserved := p.room / 3
	for i, excerpt := range wanted {
		left := p.room - reserved
		if left <= 0 && len(pages) >= maxShown {
			break
		}
		content, err := p.workspace.Read(excerpt.Path)
		if err != nil || left <= 0 {
			pages = append(pages, tools.Page{Path: excerpt.Path, Extent: "not shown"})
			continue
		}
		if i < len(wanted)-1 {
			left = left * 2 / 3
		}
		pages = append(pages, p.take(excerpt.Path, content, excerpt.StartLine, excerpt.EndLine, left))
	}
	return pages
}

// files returns the writable files that fit, the changed and mentioned ones
// first, and the other files that are mentioned, such as the failing test.
func (p *picker) files(changed, mentioned, writable []string) (own, related []tools.Page) {
	for _, name := range slices.Concat(changed[:min(len(changed), maxShown)], mentioned, writable[:min(len(writable), maxShown)]) {
		ours := slices.Contains(writable, name) || slices.Contains(changed, name)
		if p.seen[name] || p.room < loop.MinRoom/4 || len(own) == maxShown || !ours && len(related) == maxRelated {
			continue
		}
		content, err := p.workspace.Read(name)
		switch {
		case err != nil || tools.IsBinary(content):
		case ours && (len(content) <= p.room || len(own) == 0):
			own = append(own, p.take(name, content, 0, 0, p.room))
		case !ours && len(content) <= p.room/4:
			related = append(related, p.take(name, content, 0, 0, p.room))
		}
		p.seen[name] = true
	}
	return own, related
}

// mentionedPaths returns what may be files named in text, the writable ones
// first. Some test runners print bare names, which are also tried beside the first writable file.
func mentionedPaths(text string, writable []string) (paths []string) {
	for _, word := range tools.PathLike.FindAllString(text, 10*maxMentioned) {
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
