package allowlist

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coderunner/code-runner/internal/glob"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

// Matching backtracks over wildcards and alternatives, so their number is bounded.
const (
	maxLength    = 4096
	maxWildcards = 16
)

var (
	escaped     = lazyregexp.New(`(?s)\\(.)`)
	windowsPath = lazyregexp.New(`\\([\pL\pN_.]|$)`)
	absolute    = lazyregexp.New(`^(/|~/|~$|\$(HOME|\{HOME\})(/|$)|[A-Za-z]:\\)`)
)

// pattern is a literal root and what must match below it.
type pattern struct {
	excludes bool
	root     string
	globs    []string // none: the root and everything under it
	literal  string   // the glob part read as a plain name
	folders  bool     // a glob that matches a folder covers what is in it
}

// Literal returns the pattern that names exactly this path, whatever characters it holds.
func Literal(name string) string {
	var b strings.Builder
	for i := range len(name) {
		c := name[i]
		edge := i == 0 || i == len(name)-1
		if strings.IndexByte(`*?[]{}\`, c) >= 0 || i == 0 && (c == '!' || c == '~') || edge && isBlank(rune(c)) {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	if absolute.MatchString(b.String()) && !path.IsAbs(name) {
		return "./" + b.String()
	}
	return b.String()
}

// parsePattern reads one pattern. A problem's cause continues a sentence that starts with the pattern.
func parsePattern(dir, text string) (pattern, *problem.Problem) {
	text, excludes := strings.CutPrefix(trim(text), "!")
	text = trim(text)
	if err := checkSyntax(text); err != nil {
		return pattern{}, err
	}
	parts := slices.DeleteFunc(strings.Split(text, "/"), func(s string) bool { return s == "" || s == "." })
	fixed := slices.IndexFunc(parts, func(s string) bool { return strings.ContainsAny(unescapedOnly(s), "*?[{") })
	if fixed < 0 {
		fixed = len(parts)
	}
	p := pattern{excludes: excludes, root: path.Join(dir, unescape(strings.Join(parts[:fixed], "/")))}
	if p.root == "." {
		p.root = ""
	}
	rest := strings.Join(parts[fixed:], "/")
	names := strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune("/{,}", r) })
	switch {
	case hostpath.Within(p.root, ".."):
		return pattern{}, badPattern(`remove the extra ".."`, "leads out of the repository")
	case slices.Contains(names, ".."):
		return pattern{}, badPattern("write the path without it", `has ".." after a wildcard`)
	case p.root != "" && !ordinary(p.root), slices.ContainsFunc(names, isGitDir):
		if excludes {
			return pattern{excludes: true, root: ".git"}, nil // never covered anyway
		}
		return pattern{}, badPattern("remove it", "names .git, which no job may touch")
	case rest == "":
		return p, nil
	}
	if strings.HasSuffix(text, "/") {
		rest += "/*"
		p.folders = true
	}
	p.globs = glob.Readings(rest)
	if !strings.Contains(rest, `\`) {
		p.literal = strings.Join(parts[fixed:], "/")
	}
	// "src/*" means one level, but "pkg/*/src" and every exclusion mean whole folders.
	p.folders = p.folders || excludes || !strings.ContainsAny(parts[len(parts)-1], "*?")
	return p, nil
}

func checkSyntax(text string) *problem.Problem {
	bare := unescapedOnly(text)
	unpaired := strings.ReplaceAll(text, `\\`, "-") // without its escaped backslashes
	switch {
	case text == "":
		return badPattern(`name a file, folder or glob, or "." for everything`, "is empty")
	case len(text) > maxLength:
		return badPattern("split it", "is longer than %d bytes", maxLength)
	case strings.ContainsRune(text, 0):
		return badPattern("remove it", "holds a NUL byte")
	case absolute.MatchString(text):
		return badPattern("write it relative to cwd", "is absolute")
	case windowsPath.MatchString(unpaired), strings.Contains(unpaired, `\/`):
		return badPattern(`separate folders with "/"`, "has a backslash")
	case strings.ContainsAny(bare, "*?[{") && !doublestar.ValidatePattern(text):
		return badPattern(`pair up each [ ] and { }, or put \ before one that is part of the name`, "is not a valid glob")
	case strings.Count(strings.ReplaceAll(bare, "**", "*"), "*")+strings.Count(bare, "{") > maxWildcards:
		return badPattern("split it", "has more than %d wildcards", maxWildcards)
	}
	return nil
}

func (p pattern) covers(name string) bool {
	if !hostpath.Within(name, p.root) {
		return false
	}
	if len(p.globs) == 0 {
		return true
	}
	rest := strings.TrimPrefix(name[len(p.root):], "/")
	if p.literal != "" && hostpath.Within(rest, p.literal) {
		return true
	}
	for ; rest != "" && rest != "."; rest = path.Dir(rest) {
		if glob.Match(p.globs, rest) {
			return true
		}
		if !p.folders {
			break
		}
	}
	return false
}

// trim drops blanks around a pattern, but not one that is escaped.
func trim(text string) string {
	text = strings.TrimLeftFunc(text, isBlank)
	short := strings.TrimRightFunc(text, isBlank)
	if len(short) < len(text) && strings.HasSuffix(unescapedOnly(short), `\`) {
		return text[:len(short)+1]
	}
	return short
}

func isBlank(r rune) bool { return r < unicode.MaxASCII && unicode.IsSpace(r) }

func unescape(s string) string { return escaped.ReplaceAllString(s, "$1") }

// unescapedOnly blanks out escaped characters, leaving those that have a meaning.
func unescapedOnly(s string) string { return escaped.ReplaceAllString(s, "-") }
