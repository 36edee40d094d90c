package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	// reads holds the labels of the entries in Files that are not to be written.
	reads = lazyregexp.New(`(?i)^(?:read|reference|see|inspect|check|review|verify|verification|keep|no |none|do not|unchanged|consumes|produces)`)
	// writes holds the labels that give a file even with no Files above them.
	writes     = []string{"create", "modify", "test", "delete", "remove", "rename", "move", "update"}
	entryLabel = lazyregexp.New(`^[*_]*(\pL[^:` + "`" + `\n]{0,60}?)[*_]*(?::[*_]*\s|：)\s*`)
	nextFile   = lazyregexp.New(`^\s*(?:\([^()]*\)\s*)?(?:[,;+&→、]|->|,?\s*and|or|to)?\s*$`)
	location   = lazyregexp.New(`(?::|#L\d).*$`)
)

func (s *steps) addFiles(f field) {
	writable := make([]bool, len(f.items))
	before := len(s.files)
	for i, item := range f.items {
		match := entryLabel.FindStringSubmatch(item + " ")
		writable[i] = (i == 0 || writable[f.parents[i]]) && !none.MatchString(item) && (match == nil || !reads.MatchString(match[1]))
		if writable[i] {
			s.files = append(s.files, filesIn(item, true)...)
		}
	}
	s.namesNoFiles = len(s.files) == before && slices.Contains(writable, false)
}

// filesIn returns the paths that an entry starts with, without the lines or the
// test that it names in them.
func filesIn(entry string, inFiles bool) []string {
	entry = link.ReplaceAllString(entryLabel.ReplaceAllString(entry, ""), "$1")
	var names []string
	found := spans(entry)
	for i, s := range found {
		// Any span may be a path, but only those that open the entry need not look like one.
		opens := len(names) == i && nextFile.MatchString(s.before)
		if opens && inFiles || looksLikePath(s.code) && (opens || inFiles && len(names) == 0) {
			names = append(names, s.code)
		}
	}
	if len(found) == 0 || inFiles && len(names) == 0 {
		lone := !strings.Contains(strings.TrimSpace(annotation.ReplaceAllString(entry, "")), " ")
		names = slices.DeleteFunc(readFiles(field{items: []string{entry}}), func(name string) bool {
			isWholeEntry := inFiles && lone && plainName.MatchString(name)
			return !looksLikePath(name) && !isWholeEntry
		})
	}
	for i, name := range names {
		names[i] = location.ReplaceAllString(name, "")
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || strings.Contains(name, "`") })
}

var plainName = lazyregexp.New(`^[\w-]+$`)

func looksLikePath(name string) bool {
	return strings.ContainsAny(name, "./") && !strings.ContainsAny(name, " =")
}
