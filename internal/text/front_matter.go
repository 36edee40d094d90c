package text

import "github.com/coderunner/code-runner/internal/lazyregexp"

var frontMatter = lazyregexp.New(`\A(---[ \t]*\n(?:(?s:.*?)\n)??)---[ \t]*(?:\n|\z)`)

// FrontMatter parts a Markdown text into the YAML at its top, if any, and the rest. The YAML keeps its first line, and so the numbers of all.
func FrontMatter(s string) (header, body string) {
	match := frontMatter.FindStringSubmatch(s)
	if match == nil {
		return "", s
	}
	return match[1], s[len(match[0]):]
}
