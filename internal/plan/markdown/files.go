package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	none       = lazyregexp.New(`(?i)^[\W_]*(?:none|n/a|no (?:files?|changes?|commit)|nothing)(?:[\s_*)` + "`" + `,;:]|\.?$)|^[-–—]$`)
	annotation = lazyregexp.New(`(?:^|\s)(?:\([^)]*\)|\[[^\]]*\])(?:[\s,;.]|$)|\s(?:[-–—]|--)\s.*|:\s.*`)
	lineRange  = lazyregexp.New(`(?::|#L)\d+(?:-L?\d+)?$`)
	link       = lazyregexp.New(`\[([^\]]+)\]\([^)\s]*\)`)
)

// readFiles returns the paths and globs of a Files field, without their notes.
func readFiles(f field) []string {
	var files []string
	add := func(name string) {
		name = lineRange.ReplaceAllString(strings.TrimSpace(name), "")
		if name != "" && !none.MatchString(name) && !slices.Contains(files, name) {
			files = append(files, name)
		}
	}
	if none.MatchString(f.text()) {
		return nil
	}
	for _, item := range f.items {
		item = link.ReplaceAllString(item, "$1")
		// Backticked names are set aside, so that brackets inside them are not notes.
		var codes []string
		var outline strings.Builder
		found := spans(item)
		for i, s := range found {
			codes = append(codes, s.code)
			outline.WriteString(s.before + string(firstQuoted+rune(i)))
		}
		if len(found) > 0 {
			item = outline.String() + found[len(found)-1].after
		}
		item = verbFirst.ReplaceAllString(item, "")
		for _, entry := range splitEntries(annotation.ReplaceAllString(item, ",")) {
			words := strings.Fields(entry)
			for _, r := range entry {
				if i := int(r - firstQuoted); i >= 0 && i < len(codes) {
					add(codes[i])
					words = nil
				}
			}
			for _, word := range words {
				word = strings.TrimSuffix(word, ".")
				if len(words) == 1 || strings.ContainsAny(word, "./") {
					add(word)
				}
			}
		}
	}
	return files
}

// firstQuoted starts a private-use plane, whose characters stand in for code spans.
const firstQuoted = '\U000F0000'

var verbFirst = lazyregexp.New(`^\W*(?i:create|modify|delete|edit|update|new|test|add|remove)\W*:\W*?\s`)

// splitEntries cuts at the commas, semicolons and line ends that are not in a glob's braces.
func splitEntries(list string) []string {
	depth := 0
	return strings.FieldsFunc(list, func(r rune) bool {
		switch r {
		case '{':
			depth++
		case '}':
			depth = max(depth-1, 0)
		}
		return depth == 0 && (r == ',' || r == ';' || r == '\n')
	})
}

var closingNote = lazyregexp.New(`\s+\((?i:only|if|when|optional)[^)]*\)$`)

func readCommit(f field) string {
	text := f.text()
	if none.MatchString(text) {
		return ""
	}
	if found := spans(text); len(found) > 0 && found[0].before == "" {
		return found[0].code
	}
	line, _, _ := strings.Cut(text, "\n")
	line = closingNote.ReplaceAllString(line, "")
	if len(line) > 1 && line[0] == '"' && line[len(line)-1] == '"' {
		return line[1 : len(line)-1]
	}
	return line
}
