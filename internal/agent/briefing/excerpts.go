package briefing

import (
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/proto"
)

// NotShown is the extent of a page that only names its file.
const NotShown = "not shown"

// Excerpts returns a job's read_context, in about room bytes. One that does not fit is still named.
func (r Repository) Excerpts(wanted []proto.Excerpt, room int) (pages []tools.Page) {
	const mostNamed = 30
	for i, excerpt := range wanted {
		if room <= 0 && len(pages) >= mostNamed {
			break
		}
		content, err := r.Read(excerpt.Path)
		if err != nil || room <= 0 || r.TrackedPath(excerpt.Path) == "" { // a link may lead to an ignored file
			pages = append(pages, tools.Page{Path: excerpt.Path, Extent: NotShown})
			continue
		}
		limit := room
		if i < len(wanted)-1 {
			limit = room * 2 / 3
		}
		page := tools.PageOf(excerpt.Path, content, excerpt.StartLine, excerpt.EndLine, limit)
		room -= len(page.Text) + len(page.Path)
		pages = append(pages, page)
	}
	return pages
}
