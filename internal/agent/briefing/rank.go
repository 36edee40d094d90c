package briefing

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
)

// place is some lines of a file that are worth showing.
type place struct {
	file *file
	section
	focus  int // the line that matters most
	weight float64
}

const (
	margin        = 6  // lines that are shown on each side of one that is pointed to
	changelogHead = 15 // lines, which show where a new entry goes and what it looks like
	maxAlike      = 4  // places in one file that are shown only for their words
)

// rank returns the places worth showing, the weightiest first.
func (s *Survey) rank() (places []place) {
	likeness := s.likeness()
	for _, f := range s.files {
		places = append(places, f.places(likeness[f])...)
	}
	places = slices.DeleteFunc(places, func(p place) bool { return p.weight < leastWeight })
	slices.SortStableFunc(places, heavierFirst)
	return places
}

func heavierFirst(a, b place) int { return cmp.Compare(b.weight, a.weight) }

// places weighs a file's sections, given how like the task each is.
func (f *file) places(likeness []float64) []place {
	if len(f.lines) == 0 {
		return []place{{file: f, section: section{head: -1}, weight: f.weight}}
	}
	if isRecord(f.name) {
		return f.recordPlaces()
	}
	all := make([]place, len(f.sections))
	marked := slices.Sorted(maps.Keys(f.marks))
	for i, part := range f.sections {
		all[i] = f.placeOf(part, marked)
		all[i].weight += sharedWords * likeness[i]
	}
	slices.SortStableFunc(all, heavierFirst)
	// A pointer to a long file is worth a look at its best part, if there is one or the job names the file.
	if f.named || len(f.content) <= smallFile {
		all[0].weight = max(all[0].weight, f.weight)
	}
	mostAlike := maxAlike
	if f.strongestMark() >= taskName { // the place is known, so others that merely sound like it say little
		mostAlike = 1
	}
	var kept []place
	alike := 0
	for _, p := range all {
		pointedTo := f.marks[p.focus] > 0 || f.marks[p.head] > 0
		if !pointedTo {
			alike++
		}
		if pointedTo || alike <= mostAlike {
			kept = append(kept, p)
		}
	}
	return kept
}

// placeOf weighs a section by its weightiest line, and widens it if that is at the edge of a part.
func (f *file) placeOf(part section, marked []int) place {
	p := place{file: f, section: part, focus: part.start}
	for _, line := range marked {
		if line >= part.start && line < part.end && f.marks[line] > p.weight {
			p.focus = line
			p.weight = f.marks[line]
		}
	}
	if p.weight == 0 {
		// The rest of a definition that is pointed to goes with it.
		p.weight = f.marks[part.head] / 2
		return p
	}
	if p.focus != part.head {
		p.start = max(min(p.start, p.focus-margin), min(part.start, max(part.head, 0)))
	}
	if next := min(p.focus+margin, len(f.lines)-1); f.sectionAt(next).head == part.head {
		p.end = max(p.end, next+1)
	}
	return p
}

// recordPlaces returns the lines of a changelog or lockfile that are pointed to, and the top of a changelog.
func (f *file) recordPlaces() (places []place) {
	for _, line := range slices.Sorted(maps.Keys(f.marks)) {
		around := section{start: max(line-margin, 0), end: min(line+margin+1, len(f.lines)), head: -1}
		places = append(places, place{file: f, section: around, focus: line, weight: f.marks[line] / 2})
	}
	if f.named && isChangelog(f.name) {
		places = append(places, place{file: f, section: section{end: min(changelogHead, len(f.lines)), head: -1}, weight: 2 * leastWeight})
	}
	return places
}

// likeness scores each section from 0 to 1 by the terms that it shares with the task and the
// failing tests' names. As in BM25, a rare term counts for more, and a long section for less.
func (s *Survey) likeness() map[*file][]float64 {
	wanted := map[string]bool{}
	for term := range terms(s.clues.Task) {
		wanted[term] = true
	}
	for _, id := range s.clues.Failing[:min(len(s.clues.Failing), maxFailing)] {
		for term := range terms(testName(id)) {
			wanted[term] = true
		}
	}
	counts := map[*file][]map[string]float64{}
	holders := map[string]float64{}
	total := 0.0
	for _, f := range s.files {
		// One test is much like the next, so only the failing ones are shown.
		if isRecord(f.name) || f.test && !f.named {
			continue
		}
		for _, part := range f.sections {
			count := f.count(part, wanted)
			for term := range count {
				holders[term]++
			}
			counts[f] = append(counts[f], count)
			total++
		}
	}
	scores := map[*file][]float64{}
	best := 0.0
	for _, f := range s.files {
		scores[f] = make([]float64, len(f.sections))
		for i, count := range counts[f] {
			damping := 0.6 + 0.6*float64(f.sections[i].end-f.sections[i].start)/partLines
			for _, term := range slices.Sorted(maps.Keys(count)) {
				scores[f][i] += math.Log(1+total/holders[term]) * count[term] / (count[term] + damping)
			}
			scores[f][i] *= f.promise()
			best = max(best, scores[f][i])
		}
	}
	for _, f := range s.files {
		for i, score := range scores[f] {
			if score > 0 {
				share := score / best
				scores[f][i] = share * share // a near miss is worth much more than a far one
			}
		}
	}
	return scores
}

// count says how often a section has each wanted term. Those of its name count extra.
func (f *file) count(part section, wanted map[string]bool) map[string]float64 {
	const inName = 3
	count := map[string]float64{}
	for term := range terms(strings.Join(f.lines[part.start:part.end], "")) {
		if wanted[term] {
			count[term]++
		}
	}
	for term := range terms(part.name) {
		if wanted[term] {
			count[term] += inName
		}
	}
	return count
}

// promise is how likely a file is to be where the change goes, up to 1.
func (f *file) promise() float64 {
	strongest := max(f.weight, f.strongestMark())
	promise := 0.7 + 0.3*min(strongest/testedFile, 1)
	if !f.writable || f.test || language(f.name) == "" {
		promise *= 0.7
	}
	return promise
}

func (f *file) strongestMark() (strongest float64) {
	for _, weight := range f.marks {
		strongest = max(strongest, weight)
	}
	return strongest
}
