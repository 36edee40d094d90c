package glob

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Index narrows many patterns down to those that may cover a path. It files each
// under the rarest text that every path it covers must contain.
type Index struct {
	byText  map[string][]int
	lengths []int // of the keys of byText, longest first
}

// NewIndex returns the index of some clean patterns.
func NewIndex(patterns []string) *Index {
	needs := make([][]oneOf, len(patterns))
	counts := map[string]int{}
	for i, pattern := range patterns {
		needs[i] = neededTexts(pattern)
		for _, text := range slices.Concat(needs[i]...) {
			counts[text]++
		}
	}
	x := &Index{byText: map[string][]int{}}
	lengths := map[int]bool{}
	for i := range patterns {
		for _, text := range rarest(needs[i], counts) {
			x.byText[text] = append(x.byText[text], i)
			lengths[len(text)] = true
		}
	}
	x.lengths = slices.Sorted(maps.Keys(lengths))
	slices.Reverse(x.lengths)
	return x
}

// Candidates yields the place of each pattern that, in any of its [Readings], matches
// name or a folder above it. It yields some others too, and may yield one twice.
func (x *Index) Candidates(name string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, length := range x.lengths {
			for start := 0; start+length <= len(name) && (length > 0 || start == 0); start++ {
				for _, i := range x.byText[name[start:start+length]] {
					if !yield(i) {
						return
					}
				}
			}
		}
	}
}

// oneOf holds texts of which a path must contain at least one.
type oneOf []string

// rarest returns the need that fewest patterns share. With none, it is the empty text, which every path contains.
func rarest(needs []oneOf, counts map[string]int) oneOf {
	best, fewest := oneOf{""}, 0
	for _, need := range needs {
		count := 0
		for _, text := range need {
			count += counts[text]
		}
		if fewest == 0 || count < fewest {
			best, fewest = need, count
		}
	}
	return best
}

// neededTexts returns each run of plain characters in a pattern, and each choice between plain alternatives.
func neededTexts(pattern string) (needs []oneOf) {
	add := func(texts ...string) {
		for i := range texts {
			texts[i] = strings.Trim(texts[i], "/") // a ** takes the slash beside it when it stands for nothing
		}
		if !slices.Contains(texts, "") && !slices.Contains(texts, ".") {
			needs = append(needs, texts)
		}
	}
	for {
		at := strings.IndexAny(pattern, special)
		if at < 0 {
			add(pattern)
			return needs
		}
		add(pattern[:at])
		end := at + specialLength(pattern[at:])
		inside, closed := strings.CutSuffix(pattern[at+1:end], "}")
		if pattern[at] == '{' && closed && !strings.ContainsAny(inside, special) {
			add(strings.Split(inside, ",")...)
		}
		pattern = pattern[end:]
	}
}

const special = `*?[{\`

// specialLength measures the character, escape, class or braces that text starts with. What is never closed takes all the rest.
func specialLength(text string) int {
	depth, inClass := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case inClass:
			inClass = c != ']'
		case c == '[':
			inClass = true
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
		if depth == 0 && !inClass {
			return min(i+1, len(text))
		}
	}
	return len(text)
}
