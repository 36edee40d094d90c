package document

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

const quoteIt = "put the value in single quotes"

func parseYAML(text string, limits Limits) (*yaml.Node, error) {
	var root *yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag, Line: 1}, nil
		case errors.Is(err, io.EOF):
			return root, findMisreading(text, root)
		case err != nil && strings.Contains(err.Error(), "exceeded max depth"):
			return nil, tooDeep(explainYAML(text, err).Line, limits.Depth)
		case err != nil:
			return nil, explainYAML(text, err)
		case len(document.Content) == 0 || IsNull(document.Content[0]):
		case root != nil:
			return nil, fault(document.Line, "a second YAML document starts here", "keep one document in a file")
		default:
			root = document.Content[0]
		}
	}
}

var (
	nonBreakingLayout = lazyregexp.New(`(?m)^ *(?:-|(?:- +)?[\w.-]+:)?\x{a0}`)
	yamlLineBreak     = lazyregexp.New("[\n\u0085\u2028\u2029]")
	yamlMessage       = lazyregexp.New(`^yaml: (?:line (\d+): )?(?s:(.*))`)
	unknownAnchor     = lazyregexp.New(`^unknown anchor '(.*)' referenced`)
)

// findMisreading refuses three things that YAML accepts with a meaning that nobody
// intends. In "command: ! grep x" it drops the "!" as a tag, without a trace in
// the tree, and so turns a check into its opposite. A non-breaking space, as
// web pages put in indentation and after a colon, is text to it. So are curly
// quotes, and a path or a glob inside them matches nothing.
func findMisreading(text string, root *yaml.Node) error {
	type place struct{ line, column int }
	bangs := map[place]bool{}
	if strings.Contains(text, "! ") || strings.Contains(text, "!\t") {
		for i, line := range yamlLineBreak.Split(text, -1) {
			column := 0
			for _, r := range line {
				column++
				if r == '!' {
					bangs[place{i + 1, column}] = true
				}
			}
		}
	}
	var find func(n *yaml.Node, isName, isFree bool) error
	find = func(n *yaml.Node, isName, isFree bool) error {
		startsAtKey := n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle == 0
		switch {
		case n.Style&yaml.TaggedStyle == 0 && bangs[place{n.Line, n.Column}] && !startsAtKey:
			return bangError(n.Line)
		case n.Style == 0 && strings.Contains(n.Value, "\u00a0") && nonBreakingLayout.MatchString(n.Value):
			return nonBreakingError(n.Line)
		case n.Style == 0 && isName && !isFree && InCurlyQuotes(n.Value):
			return curlyQuoteError(n.Line)
		}
		for i, child := range n.Content {
			isListedName := isName && n.Kind == yaml.SequenceNode
			isRootKey := n == root && n.Kind == yaml.MappingNode && i%2 == 0
			if err := find(child, isListedName || isRootKey || isValueOf(nameKeys, n, i), isFree || isValueOf(freeKeys, n, i)); err != nil {
				return err
			}
		}
		return nil
	}
	return find(root, false, false)
}

// isValueOf reports whether n is a mapping whose ith node is the value of one of keys.
func isValueOf(keys []string, n *yaml.Node, i int) bool {
	return n.Kind == yaml.MappingNode && i%2 == 1 && slices.Contains(keys, n.Content[i-1].Value)
}

// freeKeys hold data whose keys the writer chooses, so that none of those is one of nameKeys.
var freeKeys = []string{"metadata", "env", "files", "skill_args", "params", "headers"}

// nameKeys hold paths, patterns or names. Under any other key, curly quotes are text like any other.
var nameKeys = []string{
	"allowlist", "hidden", "may_be_absent", "never_write", "read_context", "cwd", "repo", "branch", "target_branch", "output_dir", "repo_root",
	"protect", "carry", "repos", "branches", "state_dir", "output_roots", "read_paths", "blind_paths", "base_url", "model", "api_key_env",
}

var curlyQuoted = lazyregexp.New(`^[“„‘]\S*[”“’]$`)

// InCurlyQuotes reports whether a value is one word in curly quotes. [Parse] takes that
// only inside straight ones, so whoever writes YAML must add those.
func InCurlyQuotes(value string) bool { return curlyQuoted.MatchString(value) }

func curlyQuoteError(line int) *problem.Problem {
	return fault(line, "curly quotes stand where straight ones belong", `replace each by ", or put straight quotes around them if they are meant`)
}

func nonBreakingError(line int) *problem.Problem {
	return fault(line, "a non-breaking space stands where YAML needs an ordinary one", "replace each by an ordinary space")
}

func bangError(line int) *problem.Problem {
	return fault(line, "a value starts with !, which YAML reads as a tag", quoteIt)
}

// yamlFixes are matched in order against the parser's message.
var yamlFixes = []struct{ message, fix string }{
	{"mapping values are not allowed", `check the indentation; if a value holds ": ", put it in single quotes`},
	{"unknown escape character", `use single quotes, or write a backslash as \\`},
	{"hexdecimal number", `use single quotes, or write a backslash as \\`},
	{"alphabetic or numeric character", "if a value starts with * or &, as a glob may, put it in single quotes"},
	{"cannot start any token", "if a value starts with @, ` or %, put it in single quotes"},
	{"unexpected end of stream", "close the quote that opens here"},
	{"expected ','", "close the bracket; if a value starts with [ or {, put it in single quotes"},
	{"expected ':'", `write "key: value", with a space after the colon, and indent a value that runs over several lines`},
	{"", "check the indentation from here on, and put a value that holds quotes or punctuation in single quotes as a whole"},
}

// explainYAML adds the line and the fix that the parser's message lacks. Its
// messages are fixed phrases, but for the one that names an anchor.
func explainYAML(text string, err error) *problem.Problem {
	e := fault(1, "the YAML is malformed", "")
	parts := yamlMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		parts = make([]string, 3)
	}
	if line, err := strconv.Atoi(parts[1]); err == nil {
		e.Line = line
	}
	message := parts[2]
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		e.Line = lineAt(text, max(strings.Index(text, "*"+anchor[1]), 0))
		e.Cause, e.Fix = "a value starts with *, which YAML reads as an alias, and no anchor has that name", quoteIt
		return e
	}
	if strings.Contains(message, "control characters") {
		e.Line = lineAt(text, max(strings.IndexFunc(text, isForbiddenInYAML), 0))
		e.Cause, e.Fix = "there is a control character", `remove it, or write it as an escape such as "\e" in double quotes`
		return e
	}
	if at := strings.Index(text, "\n\t"); at >= 0 && (strings.Contains(message, "tab character") || lineAt(text, at+1) == e.Line) {
		e.Cause, e.Fix = "a line is indented with a tab, which YAML forbids", "indent with spaces"
		return e
	}
	if at := nonBreakingLayout.FindStringIndex(text); at != nil && lineAt(text, at[0]) <= e.Line+1 {
		return nonBreakingError(lineAt(text, at[0]))
	}
	if message != "" {
		e.Cause += ": " + message
	}
	for _, known := range yamlFixes {
		if strings.Contains(message, known.message) {
			e.Fix = known.fix
			break
		}
	}
	return e
}

func isForbiddenInYAML(r rune) bool {
	return unicode.IsControl(r) && !strings.ContainsRune("\t\n\u0085", r) || r == 0xfffe || r == 0xffff
}
