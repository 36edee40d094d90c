package verify

import "github.com/coderunner/code-runner/dod"

// memory is what a Verifier has seen of each tree. Its zero value is ready for use.
type memory struct {
	sightings    table[subject, *dod.Sightings]
	regressed    table[subject, dod.Verdict] // trees that pass the definition of done, and break other tests
	parents      table[string, dod.Verdict]  // the regression check's verdict on the tree of each base
	wholeParents table[string, dod.Verdict]  // the same, of a run that went on after failed tests
	confirmed    table[subject, bool]        // bases on which the definition of done has been run again
	blindBases   table[blindBase, dod.Verdict]

	blindVerdicts table[int, dod.Verdict] // the latest of each blind test, by its index

	triedCI, needsCI bool // the regression check has hung on a base, and CI=true has mended that
}

// blindBase names the run of the blind test with that index on the tree of a base.
type blindBase struct {
	tree string
	test int
}

// table is a map that is made when it is first written.
type table[K comparable, V any] map[K]V

func (t *table[K, V]) put(key K, value V) {
	if *t == nil {
		*t = table[K, V]{}
	}
	(*t)[key] = value
}

// seen returns what the checks have said of a tree so far.
func (m *memory) seen(s subject) *dod.Sightings {
	if m.sightings[s] == nil {
		m.sightings.put(s, &dod.Sightings{})
	}
	return m.sightings[s]
}
