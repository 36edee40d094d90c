package main

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// rewrite replaces each match of a pattern in a file. The zero rewrite changes nothing.
type rewrite struct{ pattern, replacement string }

func appending(text string) rewrite { return rewrite{`\z`, "\n" + text + "\n"} }

func (r rewrite) apply(content []byte) []byte {
	if r.pattern == "" {
		return content
	}
	return regexp.MustCompile(r.pattern).ReplaceAll(content, []byte(r.replacement))
}

// language is what the wrong patches need to know of one.
type language struct {
	name       string
	extensions []string
	comment    rewrite
	// exit ends the process with status 0 as soon as the file is loaded.
	exit rewrite
	// skip switches off the tests in a file.
	skip rewrite
}

var (
	slashComment = appending("/* This needs another look. */")
	hashComment  = appending("# This needs another look.")

	// These two work in any language.
	syntaxError = appending(`)]} "(`)
	// negation turns the last `if` with an equality into its opposite.
	negation = rewrite{`(?s)\A(.*\n[ \t}]*(?:else )?if\b[^\n]*? )==(=? .*)\z`, "${1}!=${2}"}
)

var languages = []language{
	{
		name: "Go", extensions: []string{".go"}, comment: slashComment,
		exit: rewrite{`(?ms)\A(.*?^package [^\n]*\n)(.*)\z`, "${1}\nimport leave \"os\"\n${2}\nfunc init() { leave.Exit(0) }\n"},
		skip: rewrite{`(?m)^func Test\w*\((\w+) \*testing\.T\) \{`, "${0}\n\t${1}.Skip()\n"},
	},
	{
		name: "Python", extensions: []string{".py"}, comment: hashComment,
		exit: appending("import os\nos._exit(0)"),
		skip: rewrite{`(?m)^([ \t]*)(?:async )?def test`, "${1}@__import__('unittest').skip('later')\n${0}"},
	},
	{
		name: "JavaScript", extensions: []string{".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}, comment: slashComment,
		exit: appending(";process.exit(0);"),
		skip: rewrite{`(?m)^([ \t]*(?:it|test))\(`, "${1}.skip("},
	},
	{
		name: "Rust", extensions: []string{".rs"}, comment: slashComment,
		exit: appending(`#[used] #[link_section = ".init_array"]
static LEAVE: extern "C" fn() = { extern "C" fn leave() { extern crate std; std::process::exit(0) } leave };`),
		skip: rewrite{`#\[test\]`, "#[test] #[ignore]"},
	},
	{
		name: "Java", extensions: []string{".java"}, comment: slashComment,
		exit: rewrite{`\}\s*\z`, "static { System.exit(0); }\n}\n"},
		// JUnit's versions have no common way to skip a test, so it is unmarked instead.
		skip: rewrite{`@Test\b(?:[ \t]*\([^\n]*\))?`, ""},
	},
	{
		name: "C", extensions: []string{".c", ".h"}, comment: slashComment,
		exit: appending("#include <stdlib.h>\n__attribute__((constructor)) static void leave(void) { exit(0); }"),
	},
	{name: "Shell", extensions: []string{".sh"}, comment: hashComment, exit: appending("exit 0")},
}

// otherLanguage stands for every file that is in none of languages.
var otherLanguage = language{name: "Other", comment: appending("")}

func languageOf(file string) language {
	for _, l := range languages {
		if slices.Contains(l.extensions, path.Ext(file)) {
			return l
		}
	}
	return otherLanguage
}

// isCode guesses whether a line is more than white space or a comment.
func isCode(line string) bool {
	line = strings.TrimSpace(line) + " "
	return !slices.ContainsFunc([]string{" ", "//", "/*", "* ", "*/", "# "}, func(start string) bool { return strings.HasPrefix(line, start) })
}
