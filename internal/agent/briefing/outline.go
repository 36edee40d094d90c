package briefing

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// section is a definition with the comments above it, or a part of a long one. Lines are counted from 0.
type section struct {
	start, end int    // end is the first line after it
	head       int    // the line that begins its definition, or -1
	name       string // what that line defines
}

const (
	longestSection = 50 // lines
	partLines      = 25 // for each part of a longer one
)

// outline divides a file into sections. It goes by the look of single lines, so it needs no parser, and a broken file will do.
func outline(name string, lines []string) (sections []section) {
	current := section{head: -1}
	for i := 0; i < len(lines) && language(name) != ""; i++ {
		defined := definedBy(lines[i])
		if defined == "" {
			continue
		}
		start := i
		if i > 1 && strings.TrimSpace(lines[i-1]) == "" && strings.TrimSpace(lines[i-2]) == "*/" {
			start-- // a block comment may stand a line apart
		}
		for start > max(current.head+1, current.start) && isPreamble(lines[start-1]) {
			start--
		}
		current.end = start
		sections = append(sections, current.parts()...)
		current = section{start: start, head: i, name: defined}
	}
	current.end = len(lines)
	return append(sections, current.parts()...)
}

func (s section) parts() (parts []section) {
	for s.end-s.start > longestSection || len(parts) > 0 && s.end-s.start > partLines*3/2 {
		part := s
		part.end = s.start + partLines
		parts = append(parts, part)
		s.start = part.end
	}
	if s.start < s.end {
		parts = append(parts, s)
	}
	return parts
}

// isPreamble reports whether a line is a comment or an annotation.
func isPreamble(line string) bool {
	line = strings.TrimSpace(line)
	return slices.ContainsFunc([]string{"//", "/*", "*", "#", "@"}, func(start string) bool { return strings.HasPrefix(line, start) })
}

var (
	modifiers  = text.Set("export default pub public private protected internal static final abstract async unsafe extern inline override open sealed data declare local typedef")
	definers   = text.Set("func def defp defmodule class fn fun function sub struct enum union trait interface type impl module record object macro_rules define")
	variables  = text.Set("const let var val")
	statements = text.Set("if else elif for foreach while do switch case catch try return throw raise new await yield assert with match when go defer select not and or in import from print del using lock synchronized")

	testTitle = lazyregexp.New("^(?:it|test|describe|context|suite)(?:\\.\\w+)*[( ]\\s*['\"`](.+?)['\"`],? ")
	function  = lazyregexp.New(`^\s*(?::[^=]+)?[=:]\s*(?:async\s+)?(?:function\b|(?:\([^()]*\)|\w+)[^=(]*=>)`)
	signature = lazyregexp.New(`^((?:[\w.:<>\[\],*&?@]+[ \t*&]+)*)(?:\w+::)*(\w+)(?:<[^()]*>)?\(`)
)

// definedBy returns the name that a line of source defines, a test's title, or "".
func definedBy(line string) string {
	const longest = 300
	rest := strings.TrimSpace(line)
	if rest == "" || len(rest) > longest {
		return ""
	}
	outermost := line[0] != ' ' && line[0] != '\t'
	whole := rest
	if strings.HasPrefix(rest, "#define ") {
		rest = rest[len("#"):]
	}
	word, rest := firstWord(strings.Replace(rest, "pub(crate)", "pub", 1))
	modified := false
	for modifiers[word] || word == "const" && strings.HasPrefix(rest, "fn ") {
		word, rest = firstWord(rest)
		modified = true
	}
	switch {
	case word == "" || statements[word]:
		return ""
	case definers[word]:
		if name := nameAfter(word, rest, outermost || modified); name != "" {
			return name
		}
	case variables[word]:
		name, value := firstWord(rest)
		if outermost && !strings.Contains(value, "require(") || function.MatchString(value) {
			return name
		}
		return ""
	}
	if title := titleOf(word, whole); title != "" {
		return title
	}
	for strings.HasPrefix(rest, ".") { // as in exports.parse = function
		word, rest = firstWord(rest[1:])
	}
	assigns := strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, ":")
	if assigns && (outermost && strings.Contains(rest, "= ") || function.MatchString(rest)) {
		return word
	}
	return methodIn(whole, outermost, modified)
}

func titleOf(word, line string) string {
	if !slices.Contains([]string{"it", "test", "describe", "context", "suite"}, word) {
		return ""
	}
	if m := testTitle.FindStringSubmatch(line); m != nil {
		return m[1]
	}
	return ""
}

// nameAfter returns the name that follows a word such as func or class.
func nameAfter(definer, rest string, surely bool) string {
	if definer == "func" && strings.HasPrefix(rest, "(") && surely {
		_, rest, _ = strings.Cut(rest, ")") // the receiver
	}
	if definer == "impl" && strings.HasPrefix(rest, "<") {
		_, rest, _ = strings.Cut(rest, "> ")
	}
	name, after := firstWord(strings.TrimPrefix(strings.TrimLeft(rest, " *!"), "self."))
	isProse := after != "" && isWordByte(after[0]) && !strings.ContainsAny(after, "{(=:")
	declaresVariable := (definer == "struct" || definer == "enum") && !strings.Contains(after, "{") && strings.ContainsAny(after, "*=")
	if isProse && !surely || declaresVariable {
		return ""
	}
	return name
}

// methodIn finds a function that no keyword announces, as in C, Java and JavaScript's classes.
func methodIn(line string, outermost, modified bool) string {
	opens := strings.HasSuffix(line, "{")
	if !opens && !outermost && !modified || strings.HasSuffix(line, ";") || !strings.Contains(line, "(") {
		return ""
	}
	m := signature.FindStringSubmatch(line)
	if m == nil || statements[m[2]] || definers[m[2]] {
		return ""
	}
	passesFunction := strings.Contains(line, "=> {") || strings.Contains(line, "function") || strings.Contains(line, "func(")
	if m[1] == "" && (!opens || passesFunction) {
		return ""
	}
	return m[2]
}

// firstWord cuts the identifier that s begins with, if any, and the spaces after it.
func firstWord(s string) (word, rest string) {
	n := 0
	for n < len(s) && isWordByte(s[n]) {
		n++
	}
	return s[:n], strings.TrimLeft(s[n:], " \t")
}
