package terminal

import (
	"io"
	"strings"
)

// sheet collects labelled rows, so that a summary reaches the screen in one write.
type sheet struct {
	*Screen
	text strings.Builder
}

const labelWidth = 9

// row adds cleaned text under a label, folded to the screen. Empty text adds nothing.
func (s *sheet) row(style Style, label, text string) {
	s.verbatim(style, label, fold(text, s.foldAt()-labelWidth-3)...)
}

// verbatim is row for lines that must not be folded, such as a command to copy.
func (s *sheet) verbatim(style Style, label string, lines ...string) {
	for _, line := range lines {
		s.text.WriteString(strings.TrimRight("  "+Pad(s.Paint(style, label), labelWidth)+line, " ") + "\n")
		label = ""
	}
}

// foldAt keeps lines readable on a wide terminal, and whole in a file.
func (s *sheet) foldAt() int {
	if s.IsTerminal() {
		return min(s.Columns(), 110)
	}
	return s.Columns()
}

func (s *sheet) flush() error {
	_, err := io.WriteString(s.Screen, s.text.String())
	return err
}

// Say prints a paragraph of cleaned, possibly painted text, folded to the screen.
func (s *Screen) Say(text string) {
	page := &sheet{Screen: s}
	for _, line := range wrap(text, page.foldAt()-1) {
		page.text.WriteString(line + "\n")
	}
	_ = page.flush()
}

// Finding prints one line of a check-up under a painted mark, and its fix if it has one.
func (s *Screen) Finding(mark, subject, detail, fix string) error {
	page := &sheet{Screen: s}
	text := s.Paint(Bold, Line(subject)) + ": " + Clean(strings.TrimSpace(detail))
	if fix != "" {
		text += "\n" + s.Paint(Cyan, "fix:") + " " + Clean(strings.TrimSpace(fix))
	}
	for _, line := range fold(text, page.foldAt()-3) {
		page.text.WriteString(Pad(mark, 2) + line + "\n")
		mark = ""
	}
	return page.flush()
}
