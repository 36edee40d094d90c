package tools

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/coderunner/code-runner/internal/text"
)

// ambiguous shows each place that an edit could mean.
func ambiguous(content string, places []place) error {
	var shown strings.Builder
	for _, at := range places {
		line := 1 + strings.Count(content[:at.start], "\n")
		around := PageOf("", []byte(content), line-1, line+1, 400)
		fmt.Fprintf(&shown, "\nAt line %d:\n%s", line, text.Fenced("", around.Text))
	}
	return fmt.Errorf("the text to replace is in more than one place. Give more of the lines around the one that you mean.%s", &shown)
}

// nearest shows the lines of content that share the most words with old.
func nearest(content, old string) string {
	wordsOf := func(content string) []string {
		return strings.FieldsFunc(content, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	wanted := map[string]bool{}
	for _, word := range wordsOf(old) {
		wanted[word] = true
	}
	height := len(withoutBlankEnds(old))
	var scores []int
	sum, best, bestEnd := 0, 0, 0
	for line := range strings.Lines(content) {
		shared := map[string]bool{}
		for _, word := range wordsOf(line) {
			if wanted[word] {
				shared[word] = true
			}
		}
		scores = append(scores, len(shared))
		sum += len(shared)
		if len(scores) > height {
			sum -= scores[len(scores)-height-1]
		}
		if sum > best {
			best, bestEnd = sum, len(scores)
		}
	}
	if best == 0 {
		return "Nothing in it is close. Read the file again."
	}
	first := max(bestEnd-height, 1)
	return fmt.Sprintf("The nearest text, from line %d:\n%s", first, text.Fenced("", PageOf("", []byte(content), first, bestEnd+1, 2000).Text))
}
