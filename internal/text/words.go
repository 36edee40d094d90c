package text

import (
	"strings"
	"unicode"
)

// common holds the words that say nothing of what a task is about.
var common = Set(`the and for with that this from into are was not but its has have when should must will can all any each
	add make use fix new get set out one task file`)

// Topics returns the distinct words of a text that may say what it is about, in lower case and with no plural s.
func Topics(s string) []string {
	var words []string
	for word := range strings.FieldsFuncSeq(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) > 3 {
			word = strings.TrimSuffix(word, "s")
		}
		if len(word) >= 3 && !common[word] && !common[word+"s"] {
			words = append(words, word)
		}
	}
	return Unique(words)
}
