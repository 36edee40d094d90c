package testfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// functionStart matches the first line of a test, a hook or a helper.
	functionStart = regexp.MustCompile(`^\s*((export|pub|async|public|private|protected|static)\s+)*(def|func|fn|fun|function|sub|void)\s|` +
		`^\s*(it|test|specify|before(Each|All)?|after(Each|All)?)(\.\w+)*(\(| ['"]| do\b)|^\s*(@test |TEST(_[A-Z]+)?\()`)
	// redefinable matches a definition that silently replaces an earlier one of its name.
	redefinable = regexp.MustCompile(`^\s*(?:async\s+)?((?:def\s+test|class\s+)\w*)`)
	decorator   = regexp.MustCompile(`^\s*(@|#\[)`)
	focus       = regexp.MustCompile(`\b(it|test|describe|context)\.only\b|^\s*(fit|fdescribe)\(`)
	importLine  = regexp.MustCompile(`^\s*(from|import|use|using)\s|\brequire\(`)
	word        = regexp.MustCompile(`\w+`)
)

// Alters says how the new text of a test file does more than add tests to the old one, or
// returns "". Lines may only be added, and only between the functions that were there.
func Alters(before, after string) string {
	old, now := linesOf(before), linesOf(after)
	if line := firstLost(old, now); line != "" {
		return fmt.Sprintf("the line %.120q is changed or gone", strings.TrimSpace(line))
	}
	kept := functions(now)
	for _, function := range functions(old) {
		if !slices.ContainsFunc(kept, func(other []string) bool { return slices.Equal(function, other) }) {
			return fmt.Sprintf("lines are added to %.120q", strings.TrimSpace(function[slices.IndexFunc(function, functionStart.MatchString)]))
		}
	}
	oldNames, newNames := definitions(old), definitions(now)
	for _, name := range oldNames {
		if count(newNames, name) > count(oldNames, name) {
			return fmt.Sprintf("%q is defined a second time", name)
		}
	}
	for _, marker := range []*regexp.Regexp{skip, focus} {
		if len(marker.FindAllString(after, -1)) > len(marker.FindAllString(before, -1)) {
			return "tests are marked to be skipped, or to run alone"
		}
	}
	return ""
}

// linesOf leaves out what no test depends on: blank lines, line ends and closing commas.
func linesOf(text string) (lines []string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimRight(line, " \t\r\n,"); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// firstLost returns the first old line that is not among the new ones in its order, or "".
// An import may have gained names.
func firstLost(old, now []string) string {
	for _, line := range old {
		at := slices.IndexFunc(now, func(other string) bool { return other == line || widensImport(line, other) })
		if at < 0 {
			return line
		}
		now = now[at+1:]
	}
	return ""
}

func widensImport(old, now string) bool {
	if !importLine.MatchString(old) || !importLine.MatchString(now) {
		return false
	}
	words := word.FindAllString(now, -1)
	return !slices.ContainsFunc(word.FindAllString(old, -1), func(w string) bool { return !slices.Contains(words, w) })
}

// functions returns the lines of each function: its decorators, its first line, and all that is indented below that.
func functions(lines []string) (all [][]string) {
	for i, line := range lines {
		if !functionStart.MatchString(line) {
			continue
		}
		start, end := i, i+1
		for start > 0 && decorator.MatchString(lines[start-1]) {
			start--
		}
		for end < len(lines) && (indentOf(lines[end]) > indentOf(line) || continuesHeader(lines[end])) {
			end++
		}
		all = append(all, lines[start:end])
	}
	return all
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// continuesHeader reports whether a line ends a list of parameters, or opens a body.
func continuesHeader(line string) bool {
	line = strings.TrimSpace(line)
	return line == "{" || strings.HasPrefix(line, ")") && (strings.HasSuffix(line, ":") || strings.HasSuffix(line, "{"))
}

func definitions(lines []string) (names []string) {
	for _, line := range lines {
		if match := redefinable.FindStringSubmatch(line); match != nil {
			names = append(names, match[1])
		}
	}
	return names
}

func count(names []string, name string) (n int) {
	for _, other := range names {
		if other == name {
			n++
		}
	}
	return n
}
