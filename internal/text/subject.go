package text

import "strings"

// Subject returns the first line of s, cut at a word if it is too long for a commit's subject.
func Subject(s string) string {
	const longest = 72
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	letters := []rune(OneLine(StripANSI(line)))
	if len(letters) <= longest {
		return string(letters)
	}
	short := string(letters[:longest-1])
	if end := strings.LastIndex(short, " "); end > longest/2 {
		short = short[:end]
	}
	return short + "…"
}
