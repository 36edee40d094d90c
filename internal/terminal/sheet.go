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
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, wrap(strings.TrimSuffix(line, "\n"), s.foldAt()-labelWidth-3)...)
	}
	s.verbatim(style, label, lines...)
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
