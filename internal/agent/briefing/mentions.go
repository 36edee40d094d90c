package briefing

import (
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// mention is what looks like a path in a text, and the lines that come with it, counted from 1.
type mention struct {
	path        string
	first, last int
}

const lineRange = `(\d+)(?:(?:-L?|–| to | through )(\d+))?`

var (
	// lineAfterPath matches the ways in which programs and people give a line:
	// a.go:12, a.go:12-20, "a.py", line 12, a.ts(12,3), A.java:[12,3], a.c#L12 and a.php on line 12.
	lineAfterPath = lazyregexp.New("^(?::\\[?|\\(|#L|[\"'`]?[,:]? \\(?(?:on |at )?lines? )" + lineRange)
	// lineBeforePath matches the start of "lines 12-20 of a.py".
	lineBeforePath = lazyregexp.New(`\b[Ll]ines? ` + lineRange + " (?:of|in) [\"'`]?$")
	// plainName matches the usual files that have no extension.
	plainName = lazyregexp.New(`(?:[\w.-]+/)*(?:Makefile|Dockerfile|Gemfile|Rakefile|Justfile)\b|(?:\./|\b(?:bin|scripts?)/)[\w/-]+`)
	fileURL   = lazyregexp.New(`file://\S+`)
	// lineUnderPath matches a row of ESLint's report, which names each file once, above its rows.
	lineUnderPath = lazyregexp.New(`^ +\d+:\d+ `)
)

// mentions finds the paths in a text. Those of oddNames are found whole.
func mentions(text string, oddNames []string) (found []mention) {
	const most, near = 400, 40
	text = fileURL.ReplaceAllStringFunc(text, pathOfURL)
	for _, at := range slices.Concat(tools.PathLike.FindAllStringIndex(text, most), plainName.FindAllStringIndex(text, most)) {
		start, end := at[0], at[1]
		for _, name := range oddNames {
			if strings.HasSuffix(text[:end], name) {
				start = min(start, end-len(name))
			}
		}
		m := mention{path: text[start:end]}
		lines := lineAfterPath.FindStringSubmatch(text[end:min(end+near, len(text))])
		if lines == nil {
			lines = lineBeforePath.FindStringSubmatch(text[max(start-near, 0):start])
		}
		if lines != nil {
			m.first, _ = strconv.Atoi(lines[1])
			m.last, _ = strconv.Atoi(lines[2]) // 0 if there is none
		}
		if !slices.Contains(found, m) {
			found = append(found, m)
		}
	}
	return found
}

// oddNames returns the paths and bare names that hold a character at which a path in a text usually ends.
func oddNames(files []string) (odd []string) {
	var endsPath [256]bool // on a large repository, strings.ContainsAny takes several times as long
	for _, c := range []byte(" !#$%&'(),=~") {
		endsPath[c] = true
	}
	isOdd := func(name string) bool {
		return slices.ContainsFunc([]byte(name), func(c byte) bool { return endsPath[c] })
	}
	for _, file := range files {
		if !isOdd(file) {
			continue
		}
		odd = append(odd, file)
		if name := path.Base(file); isOdd(name) {
			odd = append(odd, name)
		}
	}
	return odd
}

func pathOfURL(address string) string {
	escaped := strings.TrimPrefix(address, "file://")
	name, err := url.PathUnescape(escaped)
	if err != nil {
		return escaped
	}
	return name
}

// withPathOnEachRow turns the rows under a path into lines that start with it.
func withPathOnEachRow(output string) string {
	var rows strings.Builder
	heading := ""
	for line := range strings.Lines(output) {
		if lineUnderPath.MatchString(line) {
			line = heading + ":" + strings.TrimLeft(line, " ")
		} else {
			heading = strings.TrimSpace(line)
		}
		rows.WriteString(line)
	}
	return rows.String()
}
