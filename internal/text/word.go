package text

import (
	"regexp"
	"slices"
	"strings"
)

// Set returns the words of a list that white space separates.
func Set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// HasAny reports whether s holds one of some phrases.
func HasAny(s string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(s, phrase) })
}

// HasWord reports whether s holds a word, in any letter case, other than as part of a longer one.
func HasWord(s, word string) bool {
	if !strings.Contains(strings.ToLower(s), strings.ToLower(word)) {
		return false
	}
	found, _ := regexp.MatchString(`(?i)(?:^|\W)`+regexp.QuoteMeta(word)+`(?:\W|$)`, s) // a word that is not UTF-8 matches nothing
	return found
}
