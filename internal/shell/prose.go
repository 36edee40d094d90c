package shell

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

var (
	sentenceWord = lazyregexp.New("^[(\"'`]?\\pL[\\pL'’-]*[)\"'`,.:;!?]*$")
	assignment   = lazyregexp.New(`^\w+\+?=`)

	// grammar holds words that sentences have and argument lists rarely do.
	grammar = text.Set(`a an the is are was were be been has have does should must shall will can cannot that which when
		with without and or not no of to for from by after before still all each every its it on in
		passes pass returns exits works succeeds fails exists contains shows prints matches compiles`)
	// programs holds commands whose arguments can read like a sentence.
	programs = text.Set(`apt bash bazel brew bun bundle cargo cat cmake composer curl deno diff docker dotnet env find gh git go
		gradle grep just kubectl ls make mix mvn node npm npx pip pnpm poetry pytest python python3 rake rg ruby sh
		task timeout tox uv yarn if for while until case time`)
	// Of those, some also open an English sentence.
	ambiguous = lazyregexp.New(`^(make (sure|it|the|a)|(test|find|go) (that|the|whether|to)|(if|for|while) (the|each|every|all)) `)
	// capitalised holds the programs whose names look like the start of a sentence.
	capitalised = text.Set("Rscript Xvfb Xorg")
)

// IsProse reports whether text reads as a sentence for a person, such as
// "Verify that the page loads", and not as a command. In doubt it says no.
func IsProse(text string) bool {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	words := strings.Fields(line)
	if len(words) < 2 || assignment.MatchString(words[0]) || !sentenceWord.MatchString(words[0]) {
		return false
	}
	first := words[0]
	if capitalised[first] || (programs[first] || builtins[first]) && !ambiguous.MatchString(line) {
		return false
	}
	initial, _ := utf8.DecodeRuneInString(first)
	if unicode.IsUpper(initial) || strings.HasSuffix(first, ":") {
		return !strings.HasPrefix(words[1], "-") || words[1] == "-"
	}
	plain, joining := 0, 0
	for _, word := range words {
		if strings.ContainsAny(word[:1], `-|&<>$"'`) {
			return false
		}
		if sentenceWord.MatchString(word) {
			plain++
		}
		if grammar[strings.TrimRight(word, ".,;")] {
			joining++
		}
	}
	return joining > 0 && plain >= 3 && plain*3 >= len(words)*2
}
