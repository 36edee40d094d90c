// Package shell reads bash commands without running them: which programs they
// call, whether they can fail, and how to rewrite them so that a pipe does not
// hide a failure. Its answers are for advice and for choosing how to read
// output; nothing that confines a command rests on them.
package shell

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// maxNesting bounds how many levels of `bash -c` are read.
const maxNesting = 4

// Script is a parsed command. It does not change once parsed.
type Script struct {
	source string
	file   *syntax.File
	calls  []Call
	nested map[*syntax.CallExpr]nestedScript
}

// nestedScript is the text after `bash -c`.
type nestedScript struct {
	script      *Script
	shell, word *syntax.Word
	cleanEnv    bool // it starts without the outer script's variables
}

// Parse reads a bash command. The error gives the line and column of a syntax error.
func Parse(command string) (*Script, error) { return parse(command, place{}) }

func parse(command string, at place) (*Script, error) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, fmt.Errorf("shell syntax error at %w", err)
	}
	s := &Script{source: command, file: file, nested: map[*syntax.CallExpr]nestedScript{}}
	s.collect(at)
	return s, nil
}

var plainWord = lazyregexp.New(`^[\w./:@%+,-][\w./:@%+,=-]*$`)

// Quote returns text as one shell word that expands to nothing else.
func Quote(text string) string {
	if plainWord.MatchString(text) && !syntax.IsKeyword(text) && (text[0] == '-' || !strings.Contains(text, "=")) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

var (
	bareEscape   = lazyregexp.New(`(?s)\\(.)`)
	quotedEscape = lazyregexp.New("\\\\([$`\"\\\\])")
)

// text returns a word without its quotes. Expansions stay as typed, and make it not literal.
func (s *Script) text(word *syntax.Word) (value string, literal bool) {
	return s.join(word.Parts, bareEscape)
}

func (s *Script) join(parts []syntax.WordPart, escape *lazyregexp.Regexp) (string, bool) {
	var b strings.Builder
	literal := true
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.WriteString(escape.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
			literal = literal && (!part.Dollar || !strings.Contains(part.Value, `\`))
		case *syntax.DblQuoted:
			inner, ok := s.join(part.Parts, quotedEscape)
			b.WriteString(inner)
			literal = literal && ok
		default:
			b.WriteString(s.typed(part))
			literal = false
		}
	}
	return b.String(), literal
}

// typed returns a node's source text.
func (s *Script) typed(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.source))
	return s.source[min(int(node.Pos().Offset()), end):end]
}

// words returns the words of a simple command, or nil for any other statement.
func (s *Script) words(stmt *syntax.Stmt) []string {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	words := make([]string, len(call.Args))
	for i, word := range call.Args {
		words[i], _ = s.text(word)
	}
	return words
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

// stages flattens a pipeline.
func stages(cmd *syntax.BinaryCmd) []*syntax.Stmt {
	var all []*syntax.Stmt
	for _, side := range []*syntax.Stmt{cmd.X, cmd.Y} {
		if inner, ok := side.Cmd.(*syntax.BinaryCmd); ok && isPipe(inner) {
			all = append(all, stages(inner)...)
		} else {
			all = append(all, side)
		}
	}
	return all
}

// decider returns the index of the stage whose status a pipeline should have:
// the last one that does more than pass its input along.
func (s *Script) decider(pipeline []*syntax.Stmt) int {
	i := len(pipeline) - 1
	for i > 0 && passesAlong[s.program(pipeline[i])] {
		i--
	}
	return i
}

// program returns the base name of what a simple command runs, or "".
func (s *Script) program(stmt *syntax.Stmt) string {
	words := s.words(stmt)
	for len(words) > 0 {
		skip := wrapped(words)
		if skip == 0 {
			return Call{Name: words[0]}.Program()
		}
		words = words[skip:]
	}
	return ""
}

var passesAlong = text.Set("tail head tee cat")
