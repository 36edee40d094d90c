package markdown

import (
	"bytes"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

var (
	frontMatter   = lazyregexp.New(`\A---[ \t]*\n(?:[\w-]+:.*\n)(?s:.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\z)`)
	looksLikeStep = lazyregexp.New(`^(?:\s*[-*+] \[.\]\*? \S*\d|#{1,4} (?:Phase |Step )?\d+[.:)]|\s*<block\b)`)
	// The parser's work grows with the square of the nesting.
	deepNesting = lazyregexp.New(`^(?:[ \t]*(?:>|[-*+][ \t]|\d+[.)][ \t])){64}.*[^-* \t]`)
)

// lineKind is what the Markdown parser made of a line.
type lineKind uint8

const (
	proseLine   lineKind = iota
	fenceLine            // opens or closes a code fence
	codeLine             // inside one
	commentLine          // an HTML comment, or front matter
)

// page is a text and its block structure. Indexes count lines from 0.
type page struct {
	lines    []string
	kinds    []lineKind
	headings []heading
	// unclosed is the line, from 1, of a fence or comment that runs to the end of the text.
	unclosed int
}

type heading struct {
	index, level int
	text         string
}

// commentParser reads HTML comments and no other HTML, since the Markdown inside
// a TDDAB tag must still be read as Markdown.
type commentParser struct{ parser.BlockParser }

func (c commentParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if line, _ := reader.PeekLine(); !bytes.HasPrefix(bytes.TrimSpace(line), []byte("<!--")) {
		return nil, parser.NoChildren
	}
	return c.BlockParser.Open(parent, reader, pc)
}

var blockParser = parser.NewParser(parser.WithBlockParsers(
	util.Prioritized(parser.NewSetextHeadingParser(), 100),
	util.Prioritized(parser.NewThematicBreakParser(), 200),
	util.Prioritized(parser.NewListParser(), 300),
	util.Prioritized(parser.NewListItemParser(), 400),
	util.Prioritized(parser.NewCodeBlockParser(), 500),
	util.Prioritized(parser.NewATXHeadingParser(), 600),
	util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
	util.Prioritized(parser.NewBlockquoteParser(), 800),
	util.Prioritized(commentParser{parser.NewHTMLBlockParser()}, 900),
	util.Prioritized(parser.NewParagraphParser(), 1000),
))

// proseReader returns a line outside code as it is to be read.
type proseReader func(line string) string

func parsePage(content string, prose proseReader) (*page, error) {
	written := strings.Split(content, "\n")
	p := &page{lines: make([]string, len(written))}
	for i, line := range written {
		p.lines[i] = prose(line)
	}
	content = strings.Join(p.lines, "\n")
	p.kinds = make([]lineKind, len(p.lines))
	starts := make([]int, len(p.lines))
	for i, line := range p.lines {
		if i > 0 {
			starts[i] = starts[i-1] + len(p.lines[i-1]) + 1
		}
		if len(line) > 64 && deepNesting.MatchString(line) {
			return nil, &problem.Problem{Code: document.Unreadable, Line: i + 1, Cause: "lists or quotes are nested 64 deep", Fix: "flatten them"}
		}
	}
	lineOf := func(offset int) int {
		i, exact := slices.BinarySearch(starts, offset)
		if exact {
			return i
		}
		return i - 1
	}

	// Front matter is blanked, so that the parser finds no heading in it.
	source := []byte(content)
	for i := range len(frontMatter.FindString(content)) {
		p.kinds[lineOf(i)] = commentLine
		if source[i] != '\n' {
			source[i] = ' '
		}
	}
	err := ast.Walk(blockParser.Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && node.Type() == ast.TypeBlock && node.Lines().Len() > 0 {
			lines := node.Lines()
			p.note(node, lineOf(lines.At(0).Start), lineOf(lines.At(lines.Len()-1).Start), source)
		}
		return ast.WalkContinue, nil
	})
	for i, line := range written {
		if p.kinds[i] == codeLine && line != p.lines[i] {
			p.lines[i] = plainCode(line)
		}
	}
	return p, err
}

// note records a block whose content is on the lines from first to last.
func (p *page) note(node ast.Node, first, last int, source []byte) {
	mark := func(kind lineKind, opening int, closed bool) {
		for i := first; i <= last; i++ {
			p.kinds[i] = kind
		}
		if !closed && last >= len(p.lines)-2 {
			p.unclosed = opening + 1
		}
	}
	switch node := node.(type) {
	case *ast.FencedCodeBlock:
		closed := last+1 < len(p.lines) && (strings.Contains(p.lines[last+1], "```") || strings.Contains(p.lines[last+1], "~~~"))
		mark(codeLine, first-1, closed)
		p.kinds[max(first-1, 0)] = fenceLine
		if closed {
			p.kinds[last+1] = fenceLine
		}
	case *ast.HTMLBlock:
		if node.HasClosure() {
			last = min(last+1, len(p.lines)-1)
		}
		mark(commentLine, first, strings.Contains(p.lines[last], "-->"))
	case *ast.Heading:
		h := heading{index: first, level: node.Level, text: strings.Join(strings.Fields(string(node.Lines().Value(source))), " ")}
		// Three dashes straight under a paragraph are meant as a rule.
		rule := !strings.HasPrefix(strings.TrimSpace(p.lines[first]), "#") && last+1 < len(p.lines) && strings.TrimSpace(p.lines[last+1]) == "---"
		if node.Parent().Kind() == ast.KindDocument && (!rule || first == last && phaseHeading.MatchString(h.text)) {
			p.headings = append(p.headings, h)
		}
	}
}

// hasHeading reports whether a range of lines holds a heading.
func (p *page) hasHeading(from, to int) bool { return len(p.headingsIn(from, to)) > 0 }

// headingsIn returns the headings in a range of lines.
func (p *page) headingsIn(from, to int) []heading {
	find := func(line int) int {
		i, _ := slices.BinarySearchFunc(p.headings, line, func(h heading, index int) int { return h.index - index })
		return i
	}
	return p.headings[find(from):find(max(from, to))]
}

// title is the text of an opening top-level heading.
func (p *page) title() string {
	if len(p.headings) > 0 && p.headings[0].level == 1 {
		return p.headings[0].text
	}
	return ""
}

// text joins the lines of a range, less comments and the blank lines and rule that end it.
func (p *page) text(from, to int) string {
	var kept []string
	for i := from; i < to; i++ {
		if p.kinds[i] != commentLine {
			kept = append(kept, p.lines[i])
		}
	}
	joined := strings.TrimRight(strings.Join(kept, "\n"), " \t\n")
	return strings.Trim(dedent(strings.TrimSuffix(joined, "\n---")), "\n")
}

// dedent removes the indentation that all lines share.
func dedent(block string) string {
	lines := strings.Split(block, "\n")
	common := len(block)
	for _, line := range lines {
		if strings.TrimSpace(line) != "" {
			common = min(common, indent(line))
		}
	}
	for i, line := range lines {
		lines[i] = line[min(common, indent(line)):]
	}
	return strings.Join(lines, "\n")
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
