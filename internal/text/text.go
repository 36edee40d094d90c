// Package text decodes files into text, and cuts text and lists down to size.
package text

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Clip returns at most limit bytes of s, and then an ellipsis if there was more.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// Fit returns the start of s as valid UTF-8, in at most limit bytes all told. It
// marks a cut with three ASCII dots, which any model reads.
func Fit(s string, limit int) string {
	if len(s) <= limit {
		return strings.ToValidUTF8(s, "\uFFFD")
	}
	return strings.ToValidUTF8(s[:max(limit-len("..."), 0)], "") + "..."
}

// OneLine turns each run of white space and control characters into one space,
// and drops those at the ends.
func OneLine(s string) string {
	words := strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}

// FitLine is [OneLine] and then [Fit].
func FitLine(s string, limit int) string { return Fit(OneLine(Fit(s, 4*limit)), limit) }

// Fenced puts s in a Markdown code block that nothing in it can close. The language
// may be empty.
func Fenced(language, s string) string {
	fence := "```"
	for strings.Contains(s, fence) {
		fence += "```"
	}
	return fence + language + "\n" + strings.TrimRight(s, "\n") + "\n" + fence
}

// List names the first five items for a sentence, and counts the rest. It cuts a very long item short.
func List(items []string) string {
	return ListFirst(5, items, func(item string) string { return Fit(item, 200) })
}

// ListFirst names the first n items as show words them, and counts the rest.
func ListFirst(n int, items []string, show func(item string) string) string {
	var shown []string
	for _, item := range items[:min(n, len(items))] {
		shown = append(shown, show(item))
	}
	if len(items) > n {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(items)-n)
	}
	return strings.Join(shown, ", ")
}

// Count is "1 round" or "2 rounds".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// StripANSI removes a terminal's escape sequences. It works line by line, so that a
// sequence that is never closed cannot swallow the lines after it.
func StripANSI(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		if strings.Contains(line, "\x1b") {
			lines[i] = ansi.Strip(strings.ToValidUTF8(line, ""))
		}
	}
	return strings.Join(lines, "\n")
}

// WithoutControls drops the control characters other than line feeds and tabs.
func WithoutControls(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}
