package text

import (
	"strings"
	"unicode"
)

// PlainSpaces returns a text with an ordinary space for each no-break or wide one, and without
// those of no width. Web pages and word processors put them where nobody can see the difference.
func PlainSpaces(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r <= unicode.MaxASCII:
			return r
		case r == '\u200b', r == '\u2060', r == '\ufeff':
			return -1
		case unicode.Is(unicode.Zs, r):
			return ' '
		}
		return r
	}, s)
}
