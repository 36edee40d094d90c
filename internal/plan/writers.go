package plan

import (
	"math/bits"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/glob"
)

// Scope is what one task may write: a valid allowlist, from a folder of a source.
type Scope struct {
	Task     *Task
	Source   string // tasks with different ones share no file
	Dir      string
	Patterns []string
}

// Writers finds the tasks that may write a path, without trying each task's allowlist on it.
type Writers struct {
	graph    *Graph
	patterns map[string][]*sharedPattern // by source
	indexes  map[string]*glob.Index      // of those
}

// sharedPattern is a pattern, less some exclusions, that any number of tasks have.
type sharedPattern struct {
	text    string // from the source's root
	list    func() *allowlist.List
	holders []setWord
}

// setWord is a word of a [Set] that is not zero, and its place among that set's words.
type setWord struct {
	place int
	bits  uint
}

// Writers indexes the scopes of some of the graph's tasks.
func (g *Graph) Writers(scopes []Scope) *Writers {
	type setting struct{ source, dir, exclusions string }
	w := &Writers{graph: g, patterns: map[string][]*sharedPattern{}, indexes: map[string]*glob.Index{}}
	known := map[setting]map[string]*sharedPattern{}
	inOrder := func(a, b Scope) int { return g.position[a.Task] - g.position[b.Task] }
	for _, s := range slices.SortedFunc(slices.Values(scopes), inOrder) {
		covering, exclusions := splitExclusions(s.Patterns)
		key := setting{s.Source, s.Dir, strings.Join(exclusions, "\x00")}
		if known[key] == nil {
			known[key] = map[string]*sharedPattern{}
		}
		alike := known[key]
		for _, pattern := range covering {
			if alike[pattern] == nil {
				alike[pattern] = newSharedPattern(s.Dir, pattern, exclusions)
				w.patterns[s.Source] = append(w.patterns[s.Source], alike[pattern])
			}
			alike[pattern].add(g.position[s.Task])
		}
	}
	for source, patterns := range w.patterns {
		texts := make([]string, len(patterns))
		for i, p := range patterns {
			texts[i] = p.text
		}
		w.indexes[source] = glob.NewIndex(texts)
	}
	return w
}

func splitExclusions(patterns []string) (covering, exclusions []string) {
	for _, pattern := range patterns {
		if strings.HasPrefix(strings.TrimSpace(pattern), "!") {
			exclusions = append(exclusions, pattern)
		} else {
			covering = append(covering, pattern)
		}
	}
	return covering, exclusions
}

func newSharedPattern(dir, pattern string, exclusions []string) *sharedPattern {
	return &sharedPattern{
		text: path.Join(allowlist.Literal(dir), strings.TrimSpace(pattern)),
		list: sync.OnceValue(func() *allowlist.List {
			list, _ := allowlist.New(dir, append([]string{pattern}, exclusions...)) // a scope is valid
			return list
		}),
	}
}

// add takes a position that is no lower than any before it.
func (p *sharedPattern) add(position int) {
	place := position / bits.UintSize
	if len(p.holders) == 0 || p.holders[len(p.holders)-1].place != place {
		p.holders = append(p.holders, setWord{place: place})
	}
	p.holders[len(p.holders)-1].bits |= 1 << (position % bits.UintSize)
}

// firstIn returns the lowest position of a holder that is in among.
func (p *sharedPattern) firstIn(among Set) (position int, found bool) {
	words := among.bits().Bits()
	for _, word := range p.holders {
		if word.place >= len(words) {
			break
		}
		if both := word.bits & uint(words[word.place]); both != 0 {
			return word.place*bits.UintSize + bits.TrailingZeros(both), true
		}
	}
	return 0, false
}

// Find returns a task of a set that may write a path of a source, or nil. Of
// those that have the same pattern, it is the earliest in the graph's order.
func (w *Writers) Find(source, name string, among Set) *Task {
	index := w.indexes[source]
	if index == nil || among.IsEmpty() {
		return nil
	}
	for i := range index.Candidates(name) {
		p := w.patterns[source][i]
		at, found := p.firstIn(among)
		if found && p.list().Allows(name) {
			return w.graph.Order[at]
		}
	}
	return nil
}
