package briefing

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/testfile"
)

// One search reads no more than this, the likeliest files first.
const (
	maxSearchedFiles = 2000
	maxSearchedBytes = 16 << 20
)

// sighting is where one name was found.
type sighting struct {
	definitions []location
	users       []string // the files that hold it
}

type location struct {
	name string
	line int // from 0
}

// search looks for names in the source files that keep admits.
func (s *Survey) search(names []string, keep func(file string) bool) map[string]*sighting {
	found := map[string]*sighting{}
	for _, name := range names {
		found[name] = &sighting{}
	}
	if len(names) == 0 {
		return found
	}
	room := maxSearchedBytes
	for _, name := range s.searchOrder(names, keep) {
		content, _ := s.repo.Scan(name) // a file that cannot be read holds nothing
		room -= len(content)
		mayHold := func(wanted string) bool { return bytes.Contains(content, []byte(wanted)) } // far quicker than splitting it into words
		if len(content) <= maxFileBytes && slices.ContainsFunc(names, mayHold) {
			sight(found, name, string(content))
		}
		if room <= 0 {
			break
		}
	}
	return found
}

// sight adds what one file holds to found.
func sight(found map[string]*sighting, name, content string) {
	number := -1
	for line := range strings.Lines(content) {
		number++
		for _, word := range identifiers(line) {
			seen := found[word]
			if seen == nil {
				continue
			}
			if len(seen.users) == 0 || seen.users[len(seen.users)-1] != name {
				seen.users = append(seen.users, name)
			}
			here := location{name, number}
			if len(seen.definitions) < 100 && definedBy(line) == word && !slices.Contains(seen.definitions, here) {
				seen.definitions = append(seen.definitions, here)
			}
		}
	}
}

// searchOrder puts first the files that are named like one of the names, and then
// those that lie near what is already pointed to.
func (s *Survey) searchOrder(names []string, keep func(file string) bool) []string {
	loosely := strings.NewReplacer("_", "", "-", "")
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[loosely.Replace(strings.ToLower(name))] = true
	}
	type candidate struct {
		name  string
		score int
	}
	var candidates []candidate
	for _, name := range s.repo.Files {
		if language(name) == "" || isBorrowed(name) || strings.HasSuffix(name, ".min.js") || !keep(name) {
			continue
		}
		score := s.nearness(name)
		if wanted[loosely.Replace(strings.ToLower(stem(name)))] {
			score += 100
		}
		candidates = append(candidates, candidate{name, score})
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(b.score-a.score, strings.Compare(a.name, b.name)) })
	var order []string
	for _, c := range candidates[:min(len(candidates), maxSearchedFiles)] {
		order = append(order, c.name)
	}
	return order
}

// nearness is higher for a file that may be written, and for one that is beside,
// and in the language of, the first files that were pointed to.
func (s *Survey) nearness(name string) int {
	const anchors = 6
	score := 0
	for _, f := range s.files[:min(len(s.files), anchors)] {
		if language(f.name) == language(name) {
			score = max(score, 4+2*closeness(f.name, name))
		}
	}
	if s.repo.mayWrite(name) {
		score += 3
	}
	return score
}

// followNames points to the definitions of what the task, the failure and the failing tests name.
func (s *Survey) followNames() {
	const mostNames, fewUsers = 40, 4
	ofTask := codeNames(s.clues.Task, mostNames)
	ofFailure := slices.DeleteFunc(codeNames(s.clues.Failure, 4*mostNames), func(name string) bool { return !isCompound(name) })
	ofTests := s.namesInTests(2 * mostNames)
	found := s.search(slices.Concat(ofTask, ofFailure, ofTests), func(string) bool { return true })
	for _, name := range ofTask {
		s.markDefinitions(found[name], taskName)
		users := slices.DeleteFunc(slices.Clone(found[name].users), testfile.ByPath)
		if isCompound(name) && len(users) <= fewUsers {
			for _, user := range users {
				s.pointAt(user, usingFile)
			}
		}
	}
	for _, name := range ofTests {
		s.markDefinitions(found[name], testedName)
	}
	for _, name := range ofFailure {
		s.markDefinitions(found[name], failureName)
	}
}

// markDefinitions shares a weight among a name's nearest definitions outside the tests.
// A name that many files use, or that has many definitions, says less.
func (s *Survey) markDefinitions(seen *sighting, weight float64) {
	const mostDefinitions, manyUsers = 4, 20
	definitions := slices.DeleteFunc(slices.Clone(seen.definitions), func(at location) bool { return testfile.ByPath(at.name) })
	definitions = bestBy(definitions, func(at location) int { return s.nearness(at.name) })
	if len(definitions) > mostDefinitions {
		return
	}
	if len(seen.users) > manyUsers {
		weight /= 2
	}
	for _, at := range definitions {
		s.mark(at.name, at.line, weight*2/float64(1+len(definitions)))
	}
}
