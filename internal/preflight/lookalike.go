package preflight

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// lookAlikes lists what a web page or a word processor puts in the place of the shell's own
// characters. The command then still runs, with other arguments than it seems to have.
var lookAlikes = []struct {
	pattern     *lazyregexp.Regexp
	name, plain string
}{
	{lazyregexp.New(`\x{a0}`), "a non-breaking space", "an ordinary space"},
	{lazyregexp.New(`^[“„‘]|=[“„‘]`), "a curly quote", `" or '`},
	{lazyregexp.New(`^[–—]\pL`), "a long dash", "- or --"},
}

// warnLookAlikes warns of such a character in a word that has no quotes of the shell's around it.
func (r *Report) warnLookAlikes(c *command) {
	words := bareWords(c.spec.Command)
	for _, known := range lookAlikes {
		if slices.ContainsFunc(words, known.pattern.MatchString) {
			r.warn(c.field, "write "+known.plain+", or put it in single quotes if it is meant",
				"%s has %s, which the shell takes for part of a word", c.field, known.name)
		}
	}
}

// bareWords returns the unquoted parts of a command's arguments.
func bareWords(command string) (words []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			return true
		}
		for _, arg := range call.Args {
			for _, part := range arg.Parts {
				if bare, ok := part.(*syntax.Lit); ok {
					words = append(words, bare.Value)
				}
			}
		}
		return true
	})
	return words
}
