// Package text decodes files into text, and cuts text and lists down to size.
package text

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Clip returns at most limit bytes of s, and then an ellipsis if there was more.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// List names the first few items for a sentence, and counts the rest.
func List(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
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
