// Package terminal owns what a person sees: live progress, a job's summary, and
// the cleaning that keeps other people's text from steering the terminal.
package terminal

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// escapes matches whole CSI and OSC sequences, which are dropped rather than
// marked so that a tool's coloured output stays readable. text.StripANSI would not
// do here: it lets a sequence that is never closed take the rest of its line, so a
// job's title could hide the verdict that follows it.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b\n]*(?:\a|\x1b\\)`)
})

// Clean makes text safe to print. It keeps newlines and tabs, drops escape
// sequences, and turns other controls, text-direction overrides and invalid
// UTF-8 into U+FFFD.
func Clean(text string) string {
	return MarkControls(escapes().ReplaceAllString(text, ""))
}

// MarkControls is [Clean] that drops nothing but the CR of a CRLF.
func MarkControls(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Line is [Clean] for text that must stay on one line.
func Line(text string) string {
	return strings.Join(strings.Fields(Clean(text)), " ")
}

// Pad fits cleaned, possibly painted text to exactly width columns.
func Pad(text string, width int) string {
	text = Fit(text, width)
	return text + strings.Repeat(" ", max(0, width-Width(text)))
}

// Width is the number of columns that one line of cleaned, possibly painted text takes.
func Width(text string) int { return ansi.StringWidth(text) }

// Fit cuts one line of cleaned, possibly painted text to at most width columns.
func Fit(text string, width int) string {
	// Truncate counts a keycap emoji as one column, so its first cut can be too wide.
	for limit := width; limit > 0; limit-- {
		cut := ansi.Truncate(text, limit, "…")
		if Width(cut) <= width {
			return cut
		}
	}
	return ""
}

// wrap breaks one line at spaces. A word wider than width, such as a path, is
// left whole so that it can be copied.
func wrap(line string, width int) []string {
	if Width(line) <= width {
		return []string{line}
	}
	var lines []string
	for _, word := range strings.Fields(line) {
		last := len(lines) - 1
		if last >= 0 && Width(lines[last])+1+Width(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// fold wraps each line of text.
func fold(text string, width int) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, wrap(strings.TrimSuffix(line, "\n"), width)...)
	}
	return lines
}
