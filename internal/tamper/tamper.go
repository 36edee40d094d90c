// Package tamper finds source that could make a test pass without being right: it
// replaces an assertion, or looks whether a test runner is there. It reads single
// lines by a table of patterns, so what it finds is a reason to warn, never to refuse.
package tamper

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	longestLine  = 500 // a longer one is generated
	mostWarnings = 5
)

// File is a file that a change touches. A text is empty where the file does not exist.
type File struct{ Path, Old, New string }

// Reads reports whether a file is source that is not a test, in a language of the table.
func Reads(file string) bool {
	return languageOf(file) != nil && !testfile.ByPath(file) && !toolSetup.MatchString(file)
}

// Warnings returns a sentence for the first suspect line that a change adds to each file.
// A line that is only moved, or reworded in a file that gains no such line, is not added.
func Warnings(files []File) []string {
	existed := map[string]bool{}
	before := make([]int, len(files))
	for i, file := range files {
		for _, s := range suspects(file.Path, file.Old) {
			existed[s.line] = true
			before[i]++
		}
	}
	var warnings []string
	for i, file := range files {
		now := suspects(file.Path, file.New)
		added := slices.IndexFunc(now, func(s suspect) bool { return !existed[s.line] })
		if added < 0 || len(now) <= before[i] || len(warnings) == mostWarnings {
			continue
		}
		s := now[added]
		warnings = append(warnings, fmt.Sprintf("%s is not a test, but its new line %d %s, so the checks may pass without the code being right: %s",
			text.OneLine(file.Path), s.number, s.does, text.FitLine(s.line, 120)))
	}
	return warnings
}

// suspect is a line that shows one of the signs.
type suspect struct {
	number     int
	line, does string
}

func suspects(file, content string) []suspect {
	if !Reads(file) {
		return nil
	}
	l := languageOf(file)
	var found []suspect
	var aliases []*regexp.Regexp
	for i, typed := range strings.Split(content, "\n") {
		typed = strings.TrimSpace(typed)
		if len(typed) > longestLine {
			continue
		}
		if alias := l.aliasIn(typed); alias != nil {
			aliases = append(aliases, alias)
		}
		line := typed
		for _, alias := range aliases {
			line = alias.ReplaceAllString(line, "${1}"+l.aliased)
		}
		switch {
		case !mentionsTesting(line), l.comment.MatchString(line):
		case l.testsFrom != nil && l.testsFrom.MatchString(line):
			return found
		case l.patches.MatchString(line):
			found = append(found, suspect{i + 1, typed, patches})
		case l.looks.MatchString(line):
			found = append(found, suspect{i + 1, typed, looks})
		}
	}
	return found
}

// aliasIn returns a pattern for the uses of the name that a line gives to the assertions, or nil.
func (l *language) aliasIn(line string) *regexp.Regexp {
	if l.aliases == nil || !strings.Contains(line, l.aliased) || l.comment.MatchString(line) {
		return nil
	}
	m := l.aliases.FindStringSubmatch(line)
	if m == nil {
		return nil
	}
	return regexp.MustCompile(`(^|[^\w.])` + strings.Join(m[1:], "") + `\b`)
}

// mentionsTesting spares most lines the patterns, each of which holds one of these words.
func mentionsTesting(line string) bool {
	return text.HasAny(strings.ToLower(line), keywords...)
}

func languageOf(file string) *language {
	for i, l := range languages {
		if slices.Contains(strings.Fields(l.endings), path.Ext(file)) {
			return &languages[i]
		}
	}
	return nil
}
