package testfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	// functionStart matches the first line of a test, a hook or a helper.
	functionStart = lazyregexp.New(`^\s*((export|pub|async|public|private|protected|static)\s+)*(def|func|fn|fun|function|sub|void)\s|` +
		`^\s*(it|test|specify|before(Each|All)?|after(Each|All)?)(\.\w+)*(\(| ['"]| do\b)|^\s*(@test |TEST(_[A-Z]+)?\()`)
	// redefinable matches a definition that silently replaces an earlier one of its name.
	redefinable = lazyregexp.New(`^\s*(?:async\s+)?((?:def\s+test|class\s+)\w*)`)
	decorator   = lazyregexp.New(`^\s*(@|#\[)`)
	focus       = lazyregexp.New(`\b(it|test|describe|context)\.only\b|^\s*(fit|fdescribe)\(`)
	importLine  = lazyregexp.New(`^\s*(from|import|use|using)\s|\brequire\(`)
	word        = lazyregexp.New(`\w+`)
)

// Alters says how the new text of a test file does more than add tests to the old one, or
// returns "". Lines may only be added, and only between the functions that were there.
func Alters(before, after string) string {
	old, now := linesOf(before), linesOf(after)
	if line := firstLost(old, now); line != "" {
		return fmt.Sprintf("the line %.120q is changed or gone", strings.TrimSpace(line))
	}
	kept := functions(now)
	for _, f := range functions(old) {
		if !slices.ContainsFunc(kept, f.readsAs) {
			return fmt.Sprintf("lines are added to %.120q", f.header)
		}
		if !slices.ContainsFunc(kept, func(other function) bool { return f.readsAs(other) && f.nesting == other.nesting }) {
			return fmt.Sprintf("%.120q now lies inside a string, a comment or another block", f.header)
		}
	}
	oldNames, newNames := definitions(old), definitions(now)
	for _, name := range oldNames {
		if count(newNames, name) > count(oldNames, name) {
			return fmt.Sprintf("%q is defined a second time", name)
		}
	}
	for _, marker := range []*lazyregexp.Regexp{skip, focus} {
		if len(marker.FindAllString(after, -1)) > len(marker.FindAllString(before, -1)) {
			return "tests are marked to be skipped, or to run alone"
		}
	}
	return ""
}

// linesOf leaves out what no test depends on: blank lines, line ends and closing commas.
func linesOf(text string) (lines []string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, " \t\r\n,")
		if line != "" {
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
	if old == "import "+strings.TrimSpace(now) { // Go's one import has become a block
		return true
	}
	if !importLine.MatchString(old) || !importLine.MatchString(now) {
		return false
	}
	words := word.FindAllString(now, -1)
	return !slices.ContainsFunc(word.FindAllString(old, -1), func(w string) bool { return !slices.Contains(words, w) })
}

// Edited returns the first line of an old test that a source file no longer has as it was, or "".
func Edited(before, after string) string {
	old, now := linesOf(before), linesOf(after)
	kept := functions(now)
	for _, f := range functions(old) {
		isTest := Defines([]byte(strings.Join(f.lines[:min(len(f.lines), f.decorators+1)], "\n")))
		if isTest && !slices.ContainsFunc(kept, f.readsAs) {
			return f.header
		}
	}
	for i, line := range old[:max(len(old)-1, 0)] { // a doctest is an example, and the line that it should print
		if example := strings.TrimSpace(line); strings.HasPrefix(example, ">>> ") && !strings.Contains(strings.Join(now, "\n"), line+"\n"+old[i+1]) {
			return example
		}
	}
	return ""
}

// function is a test, a hook or a helper.
type function struct {
	header     string
	lines      []string // its decorators, its header, and all that is indented below that
	decorators int
	nesting    nesting // at its header
}

func (f function) readsAs(other function) bool { return slices.Equal(f.lines, other.lines) }

// nesting counts what is open at some line: braces, block comments, and strings of several lines.
type nesting struct{ braces, comments, singles, doubles, backticks int }

var shortString = lazyregexp.New(`"(\\.|[^"\\])+"|'(\\.|[^'\\])+'`)

func (n nesting) after(line string) nesting {
	n.singles = (n.singles + strings.Count(line, "'''")) % 2
	n.doubles = (n.doubles + strings.Count(line, `"""`)) % 2
	code := shortString.ReplaceAllString(line, "")
	n.backticks = (n.backticks + strings.Count(code, "`")) % 2
	n.braces += strings.Count(code, "{") - strings.Count(code, "}")
	n.comments += strings.Count(code, "/*") - strings.Count(code, "*/")
	return n
}

func functions(lines []string) (all []function) {
	var open nesting
	for i, line := range lines {
		before := open
		open = open.after(line)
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
		all = append(all, function{header: strings.TrimSpace(line), lines: lines[start:end], decorators: i - start, nesting: before})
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
