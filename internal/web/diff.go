package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/coderunner/code-runner/internal/text"
)

// A page shows this much of a change. Its patch has the rest.
const (
	mostDiffFiles = 300
	mostDiffLines = 3000
	longestLine   = 1000
)

type diff struct {
	Files []*fileDiff
	IsCut bool // the page does not have all of it
}

type fileDiff struct {
	Name, Note     string
	Added, Deleted int64
	Lines          []diffLine
	LeftOut        int // lines
}

type diffLine struct {
	Kind     string // add, del, hunk for a heading or a remark, or empty for context
	Old, New int64  // 0 on the side that lacks it
	Text     string
}

func readDiff(patch string) (d diff) {
	files, _, err := gitdiff.Parse(strings.NewReader(patch))
	d.IsCut = err != nil || len(files) > mostDiffFiles
	for _, file := range files[:min(len(files), mostDiffFiles)] {
		d.Files = append(d.Files, fileDiffOf(file))
	}
	// The files share the room alike, and a short one leaves its share to the longer ones.
	shortestFirst := slices.Clone(d.Files)
	slices.SortStableFunc(shortestFirst, func(a, b *fileDiff) int { return cmp.Compare(len(a.Lines), len(b.Lines)) })
	room := mostDiffLines
	for i, file := range shortestFirst {
		kept := min(len(file.Lines), room/(len(shortestFirst)-i))
		room -= kept
		wasCut := file.cut(kept)
		d.IsCut = d.IsCut || wasCut
	}
	return d
}

func fileDiffOf(file *gitdiff.File) *fileDiff {
	shown := &fileDiff{Name: cmp.Or(file.NewName, file.OldName), Note: noteOn(file)}
	for _, hunk := range file.TextFragments {
		shown.Added += hunk.LinesAdded
		shown.Deleted += hunk.LinesDeleted
		shown.Lines = append(shown.Lines, linesOf(hunk)...)
	}
	markLineEnds(shown.Lines)
	return shown
}

// markLineEnds shows each CR if only some of the lines have one, since that may be all that has changed.
func markLineEnds(lines []diffLine) {
	mark := ""
	if slices.ContainsFunc(lines, func(line diffLine) bool { return line.Kind != "hunk" && !strings.HasSuffix(line.Text, "\r") }) {
		mark = "␍"
	}
	for i, line := range lines {
		if bare, hasCR := strings.CutSuffix(line.Text, "\r"); hasCR {
			lines[i].Text = bare + mark
		}
	}
}

// cut keeps so many lines, each of a bounded length, and reports whether anything is lost.
func (f *fileDiff) cut(kept int) (isLost bool) {
	f.LeftOut = len(f.Lines) - kept
	f.Lines = f.Lines[:kept]
	for i, line := range f.Lines {
		isLost = isLost || len(line.Text) > longestLine
		f.Lines[i].Text = text.Fit(line.Text, longestLine)
	}
	return isLost || f.LeftOut > 0
}

func noteOn(file *gitdiff.File) string {
	const executable, link = 0o100755, 0o120000
	var notes []string
	add := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	add(file.IsNew, "new")
	add(file.IsDelete, "deleted")
	add(file.IsRename, "renamed from "+file.OldName)
	add(file.IsBinary, "binary")
	add(file.NewMode == link, "a symbolic link")
	add(file.NewMode == executable, "executable")
	add(file.OldMode == executable && file.NewMode != 0 && file.NewMode != executable, "no longer executable")
	return strings.Join(notes, ", ")
}

func linesOf(hunk *gitdiff.TextFragment) []diffLine {
	heading := fmt.Sprintf("@@ -%d,%d +%d,%d @@ %s", hunk.OldPosition, hunk.OldLines, hunk.NewPosition, hunk.NewLines, hunk.Comment)
	lines := []diffLine{{Kind: "hunk", Text: heading}}
	before, after := hunk.OldPosition, hunk.NewPosition
	kinds := map[gitdiff.LineOp]string{gitdiff.OpAdd: "add", gitdiff.OpDelete: "del"}
	for _, line := range hunk.Lines {
		shown := diffLine{Kind: kinds[line.Op], Text: strings.TrimSuffix(line.Line, "\n")}
		if line.Old() {
			shown.Old = before
			before++
		}
		if line.New() {
			shown.New = after
			after++
		}
		lines = append(lines, shown)
		if line.NoEOL() {
			lines = append(lines, diffLine{Kind: "hunk", Text: "No newline at the end of the file"})
		}
	}
	return lines
}
