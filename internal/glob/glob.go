// Package glob reads doublestar globs in which brackets and braces may be part of a
// name, as in app/[id]/*.tsx.
package glob

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var (
	escapeBrackets = strings.NewReplacer("[", `\[`, "]", `\]`)
	escapeAll      = strings.NewReplacer("[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`)
)

// Readings returns the globs that pattern may mean: itself, and those in which the
// brackets or braces of any of its folders or its file stand for themselves.
func Readings(pattern string) []string {
	if !strings.ContainsAny(pattern, "[{") || strings.Contains(pattern, `\`) { // whoever escapes one means the rest
		return []string{pattern}
	}
	if !doublestar.ValidatePattern(pattern) {
		return []string{escapeAll.Replace(pattern)}
	}
	names := strings.Split(pattern, "/")
	for i, name := range names {
		// A part that is no glob by itself belongs to braces that span folders.
		if strings.ContainsAny(name, "[{") && doublestar.ValidatePattern(name) {
			names[i] = "{" + asAlternative(name) + "," + escapeAll.Replace(name) + "}"
		}
	}
	return []string{pattern, escapeBrackets.Replace(pattern), strings.Join(names, "/")}
}

// asAlternative escapes the commas that would split a glob once it stands between braces.
func asAlternative(pattern string) string {
	var b strings.Builder
	for pattern != "" {
		length := specialLength(pattern)
		if pattern[0] == ',' {
			b.WriteByte('\\')
		}
		b.WriteString(pattern[:length])
		pattern = pattern[length:]
	}
	return b.String()
}

// Match reports whether any of a pattern's [Readings] matches a slash-separated path.
func Match(readings []string, name string) bool {
	for _, reading := range readings {
		if doublestar.MatchUnvalidated(reading, name) {
			return true
		}
	}
	return false
}
