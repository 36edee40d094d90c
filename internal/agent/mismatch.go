package agent

import (
	"fmt"
	"strings"
	"unicode"
)

// ambiguous shows each place that an edit could mean.
func ambiguous(text string, places []place) error {
	var shown strings.Builder
	for _, at := range places {
		line := 1 + strings.Count(text[:at.start], "\n")
		around := pageOf("", []byte(text), line-1, line+1, 400)
		fmt.Fprintf(&shown, "\nAt line %d:\n%s", line, fenced(around.Text))
	}
	return fmt.Errorf("the text to replace is in more than one place. Give more of the lines around the one that you mean.%s", &shown)
}

// nearest shows the lines of text that share the most words with old.
func nearest(text, old string) string {
	wordsOf := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	wanted := map[string]bool{}
	for _, word := range wordsOf(old) {
		wanted[word] = true
	}
	height := len(withoutBlankEnds(old))
	var scores []int
	sum, best, bestEnd := 0, 0, 0
	for line := range strings.Lines(text) {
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
	return fmt.Sprintf("The nearest text, from line %d:\n%s", first, fenced(pageOf("", []byte(text), first, bestEnd+1, 2000).Text))
}
