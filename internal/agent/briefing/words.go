package briefing

import (
	"iter"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

func isLower(b byte) bool { return b >= 'a' && b <= 'z' }
func isUpper(b byte) bool { return b >= 'A' && b <= 'Z' }

func isWordByte(b byte) bool {
	return isLower(b) || isUpper(b) || b == '_' || b >= '0' && b <= '9' || b >= 0x80
}

// identifiers yields each run of letters, digits and underscores, after its offset.
func identifiers(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := 0; i < len(text); i++ {
			start := i
			for i < len(text) && isWordByte(text[i]) {
				i++
			}
			if i > start && !yield(start, text[start:i]) {
				return
			}
		}
	}
}

// isCompound reports whether a word is in camelCase or snake_case, and so is not prose.
func isCompound(word string) bool {
	for i := 1; i < len(word); i++ {
		if isUpper(word[i]) && isLower(word[i-1]) || word[i] == '_' && word[i-1] != '_' && i+1 < len(word) {
			return true
		}
	}
	return false
}

var quotedCode = lazyregexp.New("`[^`\n]+`|'[\\w.]+'|\"[\\w.]+\"")

// codeNames returns the first words of some prose that look like names in code:
// compound, quoted, called, joined by a dot, or a capital's in mid-sentence.
func codeNames(prose string, most int) (names []string) {
	quotes := quotedCode.FindAllStringIndex(prose, 10*most)
	for at, word := range identifiers(prose) {
		if len(names) == most {
			break
		}
		before, after := prose[:at], prose[at+len(word):]
		quoted := slices.ContainsFunc(quotes, func(span []int) bool { return span[0] < at && at < span[1] })
		member := strings.HasSuffix(before, ".") || strings.HasSuffix(before, "::")
		proper := isUpper(word[0]) && at > 1 && prose[at-1] == ' ' && isLower(prose[at-2])
		isFile := strings.HasPrefix(after, "/") || strings.HasSuffix(before, "/") || startsWithExtension(after)
		looksLikeCode := quoted || member || proper || isCompound(word) || strings.HasPrefix(after, "(")
		if looksLikeCode && !isFile && isName(word) && !slices.Contains(names, word) {
			names = append(names, word)
		}
	}
	return names
}

func startsWithExtension(s string) bool {
	rest, dotted := strings.CutPrefix(s, ".")
	extension, _ := firstWord(rest)
	return dotted && languages["."+extension] != ""
}

// isName reports whether a word could be a name of the project's own.
func isName(word string) bool {
	return len(word) >= 3 && (word[0] < '0' || word[0] > '9') && !statements[word] && !definers[word] && !modifiers[word] && !variables[word] && !fillers[word]
}

// fillers say nothing of where a task lies.
var fillers = text.Set("the and for that this with not but are was has have from when then than should must does its into also only " +
	"any all each can will would which what where there them they make fix add use test tests self true false none nil null err error")

// terms yields what two texts may have in common: the parts of each identifier,
// in lower case and without a plural's or a verb's ending, and a compound one whole.
func terms(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, word := range identifiers(text) {
			if isCompound(word) && !yield(word) {
				return
			}
			start := 0
			for i := 1; i <= len(word); i++ {
				endsPart := i == len(word) || word[i] == '_' || isUpper(word[i]) && isLower(word[i-1])
				if !endsPart {
					continue
				}
				part := strings.ToLower(strings.Trim(word[start:i], "_"))
				start = i
				if len(part) >= 3 && !fillers[part] && !yield(withoutEnding(part)) {
					return
				}
			}
		}
	}
}

func withoutEnding(word string) string {
	for _, ending := range []string{"ing", "ed", "es", "s", "e"} {
		if root, found := strings.CutSuffix(word, ending); found && len(root) >= 3 {
			return root
		}
	}
	return word
}
