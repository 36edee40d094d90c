package tools

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/text"
)

// Page is some of a file's text, as the model sees it.
type Page struct {
	Path, Text string
	// Extent is empty for a whole file, and otherwise says what Text is.
	Extent string
	// First and Last are the lines that Text holds in full, counted from 1. They are 0 if it holds none.
	First, Last int
}

const extentEmpty = "empty"

// IsPart reports whether the file has more than the page shows.
func (p Page) IsPart() bool { return p.Extent != "" && p.Extent != extentEmpty }

// Window is the page for lines first to last of a file that has total lines.
func Window(name, lines string, first, last, total int) Page {
	p := Page{Path: name, Text: toLF(strings.ToValidUTF8(lines, "\uFFFD")), First: first, Last: last}
	if first > 1 || last < total {
		p.Extent = fmt.Sprintf("lines %d-%d of %d", first, last, total)
	}
	return p
}

// PageOf takes lines first to last of a file, or as many of them as fit in
// limit bytes. 0 stands for either end.
func PageOf(name string, content []byte, first, last, limit int) Page {
	if IsBinary(content) {
		return Page{Path: name, Extent: fmt.Sprintf("binary, %d bytes", len(content))}
	}
	first = max(first, 1)
	var shown strings.Builder
	var total, end int // the file's last line, and the last that is shown
	var full bool      // no further line fits
	var partial bool   // even the first line did not fit, and was cut
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte(text.BOM))) {
		total++
		if total < first || last > 0 && total > last || full {
			continue
		}
		valid := strings.ToValidUTF8(string(line), "\uFFFD")
		full = shown.Len()+len(valid) > limit
		if !full || end == 0 {
			shown.WriteString(text.Fit(valid, limit))
			end = total
			partial = full
		}
	}
	p := Page{Path: name, Text: toLF(shown.String())}
	switch {
	case total == 0:
		p.Extent = extentEmpty
	case end == 0:
		p.Extent = "it has only " + text.Count(total, "line")
	case partial:
		p.Extent = fmt.Sprintf("the start of line %d of %d", first, total)
	default:
		return Window(name, shown.String(), first, end, total)
	}
	return p
}

// String is the page under its path, as prompts and results show it.
func (p Page) String() string {
	s := p.Path
	if p.Extent != "" {
		s += " (" + p.Extent + ")"
	}
	if p.Text != "" {
		s += "\n" + text.Fenced("", p.Text)
	}
	return s
}

// IsBinary goes by a NUL byte near the start, as git does.
func IsBinary(content []byte) bool { return bytes.IndexByte(content[:min(len(content), 8000)], 0) >= 0 }
