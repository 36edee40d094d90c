package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sentence capitalises an error's text, unless it starts with a name, and ends it.
func Sentence(s string) string {
	word, _, _ := strings.Cut(s, " ")
	if word != "" && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }) {
		first, size := utf8.DecodeRuneInString(s)
		s = string(unicode.ToUpper(first)) + s[size:]
	}
	return strings.TrimSuffix(s, ".") + "."
}
