package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

// filler is white space and comments.
const filler = `(?:[\s\x{a0}]|(?://|#).*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*`

var jsonStart = lazyregexp.New(`^(?:\s*/[/*]|` + filler + `(?:\[` + filler + `)*[{\[]` + filler + `["}])`)

// isJSON reports whether text opens as JSON does. Such a text is never read as
// YAML, which takes much broken JSON and gives it another meaning: it turns a
// line break inside a command into a space.
func isJSON(text string) bool { return jsonStart.MatchString(text) }

func parseJSON(text string, limits Limits) (*yaml.Node, error) {
	source, err := standardize(text)
	if err != nil {
		return nil, err
	}
	r := jsonReader{source: source, decoder: json.NewDecoder(bytes.NewReader(source)), limits: limits, line: 1}
	r.decoder.UseNumber()
	root, err := r.value(0)
	if err != nil {
		return nil, err
	}
	if rest := bytes.TrimSpace(source[r.offset:]); len(rest) > 0 {
		return nil, fault(lineAt(text, bytes.Index(source[r.offset:], rest[:1])+r.offset), "more text follows the end of the document",
			"keep one document in a file, and check that the brackets pair up")
	}
	return root, nil
}

// standardize blanks comments and trailing commas, so that every offset stays as it was.
func standardize(text string) ([]byte, error) {
	out := []byte(text)
	comma := -1       // the offset of a comma that follows a value and has nothing after it so far
	var previous byte // the last byte that was not filler
	for i := 0; i < len(text); {
		length, err := fillerLength(text[i:])
		if err != nil {
			err.Line = lineAt(text, i)
			return nil, err
		}
		if length > 0 {
			blank(out[i : i+length])
			i += length
			continue
		}

		if strings.HasPrefix(text[i:], "“") || strings.HasPrefix(text[i:], "”") || strings.HasPrefix(text[i:], "„") {
			return nil, curlyQuoteError(lineAt(text, i))
		}

		c := text[i]
		if comma >= 0 && (c == '}' || c == ']') {
			out[comma] = ' '
		}
		comma = -1
		if c == ',' && !strings.ContainsRune("[{,:", rune(previous)) {
			comma = i
		}
		previous = c
		length = 1
		if c == '"' {
			length, err = stringLength(text[i:])
		}
		if err != nil {
			err.Line = lineAt(text, i)
			return nil, err
		}
		i += length
	}
	return out, nil
}

// fillerLength measures the white space character or the comment that text starts
// with. It is 0 if text starts with neither.
func fillerLength(text string) (int, *problem.Problem) {
	switch {
	case text[0] == ' ' || text[0] == '\t' || text[0] == '\n':
		return 1, nil
	case strings.HasPrefix(text, "\u00a0"): // indentation copied from a web page
		return len("\u00a0"), nil
	case text[0] == '#' || strings.HasPrefix(text, "//"):
		comment, _, _ := strings.Cut(text, "\n")
		return len(comment), nil
	case strings.HasPrefix(text, "/*"):
		comment, _, closed := strings.Cut(text[2:], "*/")
		if !closed {
			return 0, fault(0, "a /* comment is never closed", "end it with */")
		}
		return len("/*") + len(comment) + len("*/"), nil
	}
	return 0, nil
}

// blank turns all but the line breaks into spaces.
func blank(span []byte) {
	for i, c := range span {
		if c != '\n' {
			span[i] = ' '
		}
	}
}

// stringLength measures the JSON string that text starts with. It refuses half
// a surrogate pair, which the decoder would silently replace.
func stringLength(text string) (int, *problem.Problem) {
	for i := 1; i < len(text) && text[i] != '\n'; i++ {
		switch text[i] {
		case '"':
			return i + 1, nil
		case '\\':
			unit := escapedUnit(text[i:]) &^ 0x3ff
			switch {
			case unit == 0xd800 && escapedUnit(text[i+6:])&^0x3ff == 0xdc00:
				i += 11
			case unit == 0xd800 || unit == 0xdc00:
				return 0, fault(0, `a \u escape is half of a surrogate pair`, "write both halves, or the character itself")
			default:
				i++
			}
		}
	}
	return 0, fault(0, "a JSON string is not closed on its line", `close it; inside a string, write a line break as \n and a quote as \"`)
}

func escapedUnit(text string) uint64 {
	if len(text) < 6 || !strings.HasPrefix(text, `\u`) {
		return 0
	}
	unit, _ := strconv.ParseUint(text[2:6], 16, 16) // the decoder reports bad digits
	return unit
}

type jsonReader struct {
	source       []byte
	decoder      *json.Decoder
	limits       Limits
	nodes        int
	offset, line int // of the end of the last token
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, r.explain(err)
	}
	end := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.source[r.offset:end], []byte("\n"))
	r.offset = end
	return token, nil
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	r.nodes++
	if r.nodes > r.limits.Nodes {
		return nil, tooMany(r.line, r.limits.Nodes)
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Tag: nullTag, Value: "null"}
	switch token := token.(type) {
	case string:
		node.Tag, node.Value = stringTag, token
	case bool:
		node.Tag, node.Value = boolTag, strconv.FormatBool(token)
	case json.Number:
		node.Tag, node.Value = intTag, token.String()
		if strings.ContainsAny(node.Value, ".eE") {
			node.Tag = floatTag
		}
	case json.Delim:
		node.Kind, node.Tag, node.Value = yaml.SequenceNode, "!!seq", ""
		if token == '{' {
			node.Kind, node.Tag = yaml.MappingNode, "!!map"
		}
		return node, r.fill(node, depth+1)
	}
	return node, nil
}

func (r *jsonReader) fill(node *yaml.Node, depth int) error {
	if depth > r.limits.Depth {
		return tooDeep(r.line, r.limits.Depth)
	}
	for r.decoder.More() {
		child, err := r.value(depth)
		if err != nil {
			return err
		}
		node.Content = append(node.Content, child)
	}
	_, err := r.token()
	return err
}

// explain rewords the decoder's error, which quotes the document.
func (r *jsonReader) explain(err error) *problem.Problem {
	e := fault(r.line, "the JSON is malformed", `put keys and text in double quotes, and write true, false and null in lower case`)
	var syntax *json.SyntaxError
	if !errors.Is(err, io.EOF) && errors.As(json.Unmarshal(r.source, new(json.RawMessage)), &syntax) {
		e.Line = lineAt(string(r.source), max(int(syntax.Offset)-1, 0)) // only Unmarshal counts from the start
		err = syntax
	}
	message := err.Error()
	switch {
	case errors.Is(err, io.EOF), strings.Contains(message, "unexpected end"):
		e.Cause, e.Fix = "the JSON ends before its brackets are closed", "check that the file is complete"
	case strings.Contains(message, "escape"):
		e.Cause, e.Fix = "a JSON string has an unknown backslash escape", `write a backslash as \\`
	case strings.Contains(message, "in string"):
		e.Cause, e.Fix = "a JSON string holds a control character", `write a tab as \t`
	case strings.Contains(message, "after object key:value"), strings.Contains(message, "after array element"):
		e.Cause, e.Fix = "the JSON lacks a comma or a closing bracket here or on the line before", `add it; inside a string, write a quote as \"`
	case strings.Contains(message, "after object key"):
		e.Cause, e.Fix = "a JSON key has no colon after it", "add one"
	}
	return e
}
