package agent

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/coderunner/code-runner/dod"
)

// head returns at most limit bytes from the start of text, as valid UTF-8.
func head(text string, limit int) string {
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "\uFFFD")
	}
	return strings.ToValidUTF8(text[:max(limit-3, 0)], "") + "..."
}

// excerpt cuts any command's output to what matters, as a verdict's is cut.
func excerpt(output string, limit int) string { return dod.Verdict{Output: output}.Excerpt(limit) }

// oneLine is head, with line breaks and control characters made spaces.
func oneLine(text string, limit int) string {
	words := strings.FieldsFunc(head(text, 4*limit), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return head(strings.Join(words, " "), limit)
}

// shortList returns the first few items, for a result. It is never nil.
func shortList(items []string) []string {
	const most, longest = 20, 200
	short := []string{}
	for _, item := range items[:min(len(items), most)] {
		short = append(short, head(item, longest))
	}
	return short
}

// inWords names the first few items, for a sentence.
func inWords(items []string) string {
	const most = 5
	words := strings.Join(shortList(items[:min(len(items), most)]), ", ")
	if len(items) > most {
		words += fmt.Sprintf(" and %d more", len(items)-most)
	}
	return words
}

// counted is "1 round" or "2 rounds".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
