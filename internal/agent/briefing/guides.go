package briefing

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	maxParents = 12
	maxGuides  = 8
)

// guideNames are the files in which a repository instructs coding agents.
var guideNames = []string{"AGENTS.md", "CLAUDE.md"}

// guideImport matches a line that only refers to the other guide: an import, or a link that was checked out as text.
var guideImport = lazyregexp.New(`(?m)^[ \t]*@?(?:\./)?(?:AGENTS|CLAUDE)\.md[ \t\r]*$`)

type guide struct {
	name    string
	content []byte
	says    string // without its imports, and with its spacing evened out
}

// Guides returns the guides of the job's folder, of those above it, and of those on the
// way down to some paths, outermost first. Earlier paths win if there are too many.
// None is given twice, whatever its name. They share room evenly, as [Size] counts it,
// so that a long one does not keep out the rest.
func (r Repository) Guides(paths []string, room int) []tools.Page {
	var guides []guide
	for _, folder := range slices.Concat(r.parents(), foldersAbove(paths)) {
		for _, base := range guideNames {
			guides = r.withGuide(guides, path.Join(folder, base))
		}
	}
	guides = guides[:min(len(guides), maxGuides)]
	shortestFirst := slices.Clone(guides)
	slices.SortStableFunc(shortestFirst, func(a, b guide) int { return len(a.content) - len(b.content) })
	pages := make([]tools.Page, len(guides))
	for done, g := range shortestFirst {
		top := func(limit int) tools.Page { return tools.PageOf(g.name, g.content, 0, 0, limit) }
		page := top(LimitFor(room/(len(guides)-done), func(limit int) string { return top(limit).String() }))
		room -= Size(page.String())
		pages[slices.IndexFunc(guides, func(other guide) bool { return other.name == g.name })] = page
	}
	return pages
}

// withGuide adds a file to guides, unless they say all that it does. It takes the place of any that it holds whole.
func (r Repository) withGuide(guides []guide, name string) []guide {
	content, err := r.readUnasked(name)
	says := strings.Join(strings.Fields(guideImport.ReplaceAllString(string(content), "")), " ")
	if err != nil || says == "" || slices.ContainsFunc(guides, func(g guide) bool { return strings.Contains(g.says, says) }) {
		return guides
	}
	guides = slices.DeleteFunc(guides, func(g guide) bool { return path.Dir(g.name) == path.Dir(name) && strings.Contains(says, g.says) })
	return append(guides, guide{name, content, says})
}

// parents returns the folders from the repository's root down to the job's own.
func (r Repository) parents() (folders []string) {
	for up := range maxParents {
		folder := strings.Repeat("../", up)
		if _, err := r.Scan(folder + guideNames[0]); up > 0 && err != nil && !errors.Is(err, fs.ErrNotExist) {
			break
		}
		folders = slices.Insert(folders, 0, folder)
	}
	return folders
}

// foldersAbove returns the folders below the job's own that hold files, in the files' order, each before its children.
func foldersAbove(files []string) (folders []string) {
	for _, name := range files {
		first := len(folders)
		for folder := path.Dir(name); folder != "." && folder != "/" && path.Base(folder) != ".."; folder = path.Dir(folder) {
			folders = slices.Insert(folders, first, folder)
		}
	}
	return text.Unique(folders)
}
