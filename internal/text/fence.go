package text

import "strings"

// Fenced puts body in a Markdown code block that nothing in it can close. The
// language may be empty.
func Fenced(language, body string) string {
	fence := "```"
	for strings.Contains(body, fence) {
		fence += "`"
	}
	return fence + language + "\n" + strings.TrimRight(body, "\n") + "\n" + fence
}
