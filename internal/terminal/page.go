package terminal

import (
	"io"
	"strings"
)

// page collects labelled rows, so that a summary reaches the screen in one write.
type page struct {
	screen *Screen
	text   strings.Builder
}

const labelWidth = 9

// row adds cleaned text under a label, folded to the screen. Empty text adds nothing.
func (p *page) row(style Style, label, text string) {
	p.verbatim(style, label, fold(text, p.foldAt()-labelWidth-3)...)
}

// verbatim is row for lines that must not be folded, such as a command to copy.
func (p *page) verbatim(style Style, label string, lines ...string) {
	for _, line := range lines {
		p.text.WriteString(strings.TrimRight("  "+Pad(p.screen.Paint(style, label), labelWidth)+line, " ") + "\n")
		label = ""
	}
}

// foldAt keeps lines readable on a wide terminal, and whole in a file.
func (p *page) foldAt() int {
	if p.screen.IsTerminal() {
		return min(p.screen.Columns(), 110)
	}
	return p.screen.Columns()
}

func (p *page) flush() error {
	_, err := io.WriteString(p.screen, p.text.String())
	return err
}

// Say prints a paragraph of cleaned, possibly painted text, folded to the screen.
func (s *Screen) Say(text string) {
	p := &page{screen: s}
	for _, line := range wrap(text, p.foldAt()-1) {
		p.text.WriteString(line + "\n")
	}
	_ = p.flush()
}

// Finding prints one line of a check-up under a painted mark, and its fix if it has one.
func (s *Screen) Finding(mark, subject, detail, fix string) error {
	p := &page{screen: s}
	text := s.Paint(Bold, Line(subject)) + ": " + Clean(strings.TrimSpace(detail))
	if fix != "" {
		text += "\n" + s.Paint(Cyan, "fix:") + " " + Clean(strings.TrimSpace(fix))
	}
	for _, line := range fold(text, p.foldAt()-3) {
		p.text.WriteString(Pad(mark, 2) + line + "\n")
		mark = ""
	}
	return p.flush()
}
