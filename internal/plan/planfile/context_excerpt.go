package planfile

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	// maxPassage is the size at which a long section goes on in another passage.
	maxPassage = 2 << 10
	maxBinding = 6
	gap        = "[...]\n"
)

// reference is a text of which each task is shown as much as there is room for.
type reference struct {
	path string // where a job finds all of it; "" for a part of the plan, which no job sees
	text string
	// These are made when it is first cut.
	passages []string
	binding  []int            // the first passage, and the first few that bear on every task
	holding  map[string][]int // the passages that each word is in
}

func newReference(path, content string) *reference { return &reference{path: path, text: content} }

var (
	keyword = lazyregexp.New(`[\pL\pN]+(?:[_.-][\pL\pN]+)*`)
	// binding matches the start of a passage that bears on every task.
	binding = lazyregexp.New(`(?i)^(?:#+ |\*\*)[^\pL\n]*(?:global |non-)?(?:goals?|architecture|constraints|overview|summary|why)\b`)
)

// keywords returns a text's words in lower case. A name such as cart_total.py
// counts both whole and by its parts.
func keywords(content string) []string {
	var words []string
	for _, word := range keyword.FindAllString(strings.ToLower(content), -1) {
		words = append(words, word)
		words = append(words, strings.FieldsFunc(word, func(r rune) bool { return r == '_' || r == '.' || r == '-' })...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// index cuts the text into passages, at its headings and where a section grows long.
func (r *reference) index() {
	start, at := 0, 0
	fenced := false
	for line := range strings.Lines(r.text) {
		opens := !fenced && (strings.HasPrefix(line, "#") || binding.MatchString(line))
		long := at-start > maxPassage && (line == "\n" && !fenced || at-start > 2*maxPassage)
		if at > start && (opens || long) {
			r.passages = append(r.passages, r.text[start:at])
			start = at
		}
		fenced = fenced != strings.HasPrefix(strings.TrimSpace(line), "```")
		at += len(line)
	}
	r.passages = append(r.passages, r.text[start:]+"\n")
	r.holding = map[string][]int{}
	for i, passage := range r.passages {
		if i == 0 || len(r.binding) < maxBinding && binding.MatchString(passage) {
			r.binding = append(r.binding, i)
		}
		for _, word := range keywords(passage) {
			r.holding[word] = append(r.holding[word], i)
		}
	}
}

// excerpt returns the text in about limit bytes. If it must cut, it keeps the
// passages that share the rarest words with the task, and says where the rest is.
func (r *reference) excerpt(words []string, limit int) string {
	if len(r.text) <= limit {
		return r.text
	}
	closing := "[Cut for length.]"
	if r.path != "" {
		closing = "[Cut for length. The rest is in " + r.path + ".]"
	}
	room := limit - len(closing)
	if room < maxPassage/4 {
		return strings.TrimSpace(text.Clip(r.text, max(room, 0)) + "\n" + closing)
	}
	kept := map[int]string{}
	for _, i := range r.ranked(words) {
		if kept[i] != "" {
			continue
		}
		passage := r.passages[i]
		if len(passage)+len(gap) > room && (len(kept) < 2 || len(passage) > 4*maxPassage) { // too good or too long to pass over
			passage = text.Clip(passage, room/2) + "\n"
		}
		if len(passage)+len(gap) <= room {
			kept[i] = passage
			room -= len(passage) + len(gap)
		}
		if room < maxPassage/16 {
			break
		}
	}
	var out strings.Builder
	last := -1
	for _, i := range slices.Sorted(maps.Keys(kept)) {
		if i > last+1 {
			out.WriteString(gap)
		}
		out.WriteString(kept[i])
		last = i
	}
	return out.String() + closing
}

// ranked orders the passages by what they have to do with a task, and else as written.
func (r *reference) ranked(words []string) []int {
	if r.passages == nil {
		r.index()
	}
	scores := make([]float64, len(r.passages))
	for _, word := range words {
		rarity := math.Log(float64(len(r.passages)) / float64(max(len(r.holding[word]), 1)))
		for _, i := range r.holding[word] {
			scores[i] += rarity * rarity
		}
	}
	order := make([]int, len(r.passages))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	// The best passage is followed by those that bear on every task.
	return slices.Concat(order[:1], r.binding, order[1:])
}
