// Package document is the one place that reads the JSON and YAML that people
// write. It takes files as editors save them, refuses what is ambiguous or too
// large, and yields one tree for both syntaxes, with line numbers and with every
// value as it was typed.
//
// An error quotes no value, and no key below one that has "blind" in its name,
// so it is safe to show to whoever must not see a blind test.
package document

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

// Limits bound a document. They hold with its aliases written out. A zero field
// takes a generous default.
type Limits struct {
	Bytes int // of UTF-8 text
	Depth int // lists and maps inside one another
	Nodes int // keys and values in all
}

func (l Limits) withDefaults() Limits {
	return Limits{Bytes: cmp.Or(l.Bytes, 16<<20), Depth: cmp.Or(l.Depth, 64), Nodes: cmp.Or(l.Nodes, 1_000_000)}
}

// Unreadable is the code of every problem with a document.
const Unreadable problem.Code = "unreadable"

// fault returns a problem at a line, or at no one place if line is 0.
func fault(line int, cause, fix string) *problem.Problem {
	return &problem.Problem{Code: Unreadable, Line: line, Cause: cause, Fix: fix}
}

// Parse reads one JSON or YAML document and returns its top value, which is a
// null if the document is empty. The tree holds no alias, merge key or duplicate
// key, and every key is a scalar. Nodes that aliases named are shared, so copy
// one before changing it. The error is a [*problem.Problem].
func Parse(data []byte, limits Limits) (*yaml.Node, error) {
	limits = limits.withDefaults()
	if len(data)/widestEncoding > limits.Bytes {
		return nil, tooLarge(limits.Bytes)
	}
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	if len(text) > limits.Bytes {
		return nil, tooLarge(limits.Bytes)
	}
	text = unfence(text)
	parse := parseYAML
	if isJSON(text) {
		parse = parseJSON
	}
	root, err := parse(text, limits)
	if err != nil {
		return nil, err
	}
	return resolve(root, limits)
}

var openingFence = lazyregexp.New("^\\s*(```+) *\\w* *\n")

// unfence removes the Markdown code fence around a whole document, as copied
// from a chat or written by a model. Line numbers stay as they were.
func unfence(text string) string {
	open := openingFence.FindStringSubmatch(text)
	if open == nil {
		return text
	}
	body, closed := strings.CutSuffix(strings.TrimRight(text[len(open[0]):], " \t\n"), "\n"+open[1])
	if !closed {
		return text
	}
	return strings.Repeat("\n", strings.Count(open[0], "\n")) + body + "\n"
}

// ReadFile reads a file that is meant for [Parse] with Limits.Bytes set to limit.
// It stops once the file is sure to be too large in any encoding, and leaves the
// refusal to Parse, so a huge or endless file costs little.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return ReadAll(file, limit)
}

// ReadAll is [ReadFile] for a stream, such as standard input.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, int64(limit+1)*widestEncoding))
}

func tooLarge(limit int) *problem.Problem {
	return fault(0, fmt.Sprintf("the document is larger than the limit of %d KiB", limit>>10), "keep long text in files and name those instead")
}

func tooDeep(line, limit int) *problem.Problem {
	return fault(line, fmt.Sprintf("lists and maps nest deeper than the limit of %d", limit), "flatten them")
}

func tooMany(line, limit int) *problem.Problem {
	return fault(line, fmt.Sprintf("the document has more than the limit of %d keys and values", limit), "split it up")
}
