package briefing

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// The lines of an example: the top of its file, and those before and after the line that is most like the task.
const (
	exampleTop    = 15
	exampleBefore = 8
	exampleAfter  = 25
)

// ExampleTest chooses the old test that a new one should resemble. shown holds the files that a model
// sees already, the likeliest first. It returns nothing if no other file of tests defines a test.
func (r Repository) ExampleTest(tests, shown []string, task string) []proto.Excerpt {
	words := distinctWords(task)
	nearFirst := slices.SortedStableFunc(slices.Values(tests), func(a, b string) int { return kinship(b, shown) - kinship(a, shown) })
	best, bestScore := location{}, -1
	for _, name := range nearFirst[:min(len(nearFirst), maxOpened)] {
		content, err := r.readUnasked(name)
		if err != nil || len(content) > maxFileBytes || slices.Contains(shown, name) || !testfile.Defines(content) {
			continue
		}
		if line, score := likestLine(string(content), words); score > bestScore {
			best, bestScore = location{name, line}, score
		}
	}
	start, end := best.line+1-exampleBefore, best.line+1+exampleAfter
	switch {
	case best.name == "":
		return nil
	case start <= exampleTop+1:
		return []proto.Excerpt{{Path: best.name, StartLine: 1, EndLine: end}}
	}
	return []proto.Excerpt{{Path: best.name, StartLine: 1, EndLine: exampleTop}, {Path: best.name, StartLine: start, EndLine: end}}
}

// kinship is higher for a test that is named like one of the files, or lies beside it.
func kinship(test string, files []string) (points int) {
	for i, name := range files {
		weight := len(files) - i
		if stem(name) != "" && strings.Contains(path.Base(test), stem(name)) {
			points += 4 * weight
		}
		if path.Dir(test) == path.Dir(name) || path.Ext(test) == path.Ext(name) {
			points += weight
		}
	}
	return points
}

// likestLine returns the first line, from 0, that has most of some words. A longer word counts for more.
func likestLine(content string, words []string) (best, bestScore int) {
	number := 0
	for line := range strings.Lines(content) {
		score := 0
		for _, word := range distinctWords(line) {
			if slices.Contains(words, word) {
				score += len(word)
			}
		}
		if score > bestScore {
			best, bestScore = number, score
		}
		number++
	}
	return best, bestScore
}

func distinctWords(s string) (words []string) {
	for _, word := range identifiers(s) {
		words = append(words, word)
	}
	return text.Unique(words)
}
