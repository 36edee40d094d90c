package tools

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// Shown remembers which lines of which files one conversation has been shown.
// The zero value has been shown nothing.
type Shown struct {
	// PlainText says that the model writes its edits into its replies.
	PlainText bool

	files   map[string]*view // by their tracked paths
	order   []string
	printed map[string]bool // the lines that commands and searches gave, without their indentation

	// atReply is what the model knew when it wrote the calls that are being run. It has yet to see their results.
	atReply *Shown
}

// view is a file as it was when last looked at, and which of its lines the model has seen.
type view struct {
	lines []string // without their indentation
	seen  []bool
}

// NoteShown records pages that the model is sent.
func (w Workspace) NoteShown(pages ...Page) {
	for _, page := range pages {
		content, err := w.Read(page.Path)
		if err == nil {
			w.Shown.add(w.identity(page.Path), string(content), page.First, page.Last)
		}
	}
}

// beginReply is called before the calls of each reply.
func (s *Shown) beginReply() {
	s.atReply = &Shown{PlainText: s.PlainText, files: maps.Clone(s.files), printed: maps.Clone(s.printed)}
}

// known returns what the model had seen when it wrote its present reply.
func (s *Shown) known() *Shown { return cmp.Or(s.atReply, s) }

// addWritten notes a file that the model has written whole, and so knows at once.
func (s *Shown) addWritten(name, content string) {
	s.add(name, content, 1, math.MaxInt)
	s.known().add(name, content, 1, math.MaxInt)
}

// identity is the same for all the names of one file.
func (w Workspace) identity(name string) string { return cmp.Or(w.TrackedPath(name), path.Clean(name)) }

// add notes lines first to last of a file, counted from 1.
func (s *Shown) add(name, content string, first, last int) {
	if s.files == nil {
		s.files = map[string]*view{}
	}
	if s.files[name] == nil {
		s.order = append(s.order, name)
	}
	v := s.viewOf(name, content)
	for i := max(first-1, 0); i < min(last, len(v.seen)); i++ {
		v.seen[i] = true
	}
	s.files[name] = v
}

// numbering matches what grep -n and cat -n put before a line.
var numbering = lazyregexp.New(`^(?:\S+?[:-])?\d+[:\t-]`)

// addOutput notes what a command or a search printed, since that may be lines of any file.
func (s *Shown) addOutput(output string) {
	if s.printed == nil {
		s.printed = map[string]bool{}
	}
	for _, line := range bareLines(output) {
		s.printed[line] = true
		s.printed[strings.TrimSpace(numbering.ReplaceAllString(line, ""))] = true
	}
}

// viewOf follows a file through any edits since it was shown. What those edits
// added counts as seen, and the lines that were not seen before still are not.
func (s *Shown) viewOf(name, content string) *view {
	now := &view{lines: bareLines(content)}
	now.seen = make([]bool, len(now.lines))
	old := s.files[name]
	if old == nil {
		return now
	}
	start, oldEnd, end := 0, len(old.lines), len(now.lines)
	for start < min(oldEnd, end) && old.lines[start] == now.lines[start] {
		start++
	}
	for start < min(oldEnd, end) && old.lines[oldEnd-1] == now.lines[end-1] {
		oldEnd--
		end--
	}
	copy(now.seen, old.seen[:start])
	copy(now.seen[end:], old.seen[oldEnd:])
	unseen := map[string]bool{}
	for i := start; i < oldEnd; i++ {
		if !old.seen[i] {
			unseen[old.lines[i]] = true
		}
	}
	for i := start; i < end; i++ {
		now.seen[i] = !unseen[now.lines[i]]
	}
	return now
}

// Whole reports whether every line of a file has been shown.
func (s *Shown) Whole(name string) bool {
	v := s.files[name]
	return v != nil && !slices.Contains(v.seen, false)
}

// WasPrinted reports whether commands and searches have shown the model every line of a file.
func (w Workspace) WasPrinted(name string) bool {
	content, err := w.Read(name)
	return err == nil && !slices.ContainsFunc(bareLines(string(content)), func(line string) bool { return line != "" && !w.Shown.printed[line] })
}

// Files returns those of which anything has been shown, in that order.
func (s *Shown) Files() []string { return slices.Clone(s.order) }

func bareLines(content string) (lines []string) {
	for line := range strings.Lines(strings.TrimPrefix(content, text.BOM)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}
