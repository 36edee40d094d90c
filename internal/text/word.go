package text

import (
	"regexp"
	"strings"
)

// HasWord reports whether s holds a word, in any letter case, other than as part of a longer one.
func HasWord(s, word string) bool {
	if !strings.Contains(strings.ToLower(s), strings.ToLower(word)) {
		return false
	}
	found, _ := regexp.MatchString(`(?i)(?:^|\W)`+regexp.QuoteMeta(word)+`(?:\W|$)`, s) // a word that is not UTF-8 matches nothing
	return found
}
