package web

import (
	"cmp"
	"fmt"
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
	Files []fileDiff
	IsCut bool // the page does not have all of it
}

type fileDiff struct {
	Name, Note     string
	Added, Deleted int64
	Lines          []diffLine
}

type diffLine struct {
	Kind     string // add, del, hunk, or empty for context
	Old, New int64  // 0 on the side that lacks it
	Text     string
}

func readDiff(patch string) (d diff) {
	files, _, err := gitdiff.Parse(strings.NewReader(patch))
	d.IsCut = err != nil || len(files) > mostDiffFiles
	room := mostDiffLines
	for _, file := range files[:min(len(files), mostDiffFiles)] {
		shown := fileDiff{Name: cmp.Or(file.NewName, file.OldName), Note: noteOn(file)}
		var lines []diffLine
		for _, hunk := range file.TextFragments {
			shown.Added += hunk.LinesAdded
			shown.Deleted += hunk.LinesDeleted
			lines = append(lines, linesOf(hunk)...)
		}
		shown.Lines = lines[:min(len(lines), room)]
		room -= len(shown.Lines)
		d.IsCut = d.IsCut || len(shown.Lines) < len(lines)
		for i, line := range shown.Lines {
			d.IsCut = d.IsCut || len(line.Text) > longestLine
			shown.Lines[i].Text = text.Fit(line.Text, longestLine)
		}
		d.Files = append(d.Files, shown)
	}
	return d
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
		shown := diffLine{Kind: kinds[line.Op], Text: strings.TrimSuffix(strings.TrimSuffix(line.Line, "\n"), "\r")}
		if line.Old() {
			shown.Old = before
			before++
		}
		if line.New() {
			shown.New = after
			after++
		}
		lines = append(lines, shown)
	}
	return lines
}
