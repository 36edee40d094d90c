package dod

import (
	"maps"
	"slices"

	"github.com/coderunner/code-runner/internal/text"
)

// Sightings gathers what all checks have said of one tree, to find out whether a
// definition of done is flaky there. Its zero value is ready for use.
type Sightings struct {
	green, red bool // the definition of done as a whole
	flaky      bool
	tests      map[testID]sighting
}

// sighting is what has been seen under one name. Several tests may share it, so a
// failure contradicts a pass only in a run that has fewer passes.
type sighting struct {
	own          bool // the definition of done runs it
	failed       bool
	mostPasses   int
	fewestPasses int // in a run in which it failed
}

// AddOwn notes a verdict of the definition of done.
func (s *Sightings) AddOwn(v Verdict) {
	s.flaky = s.flaky || v.Flaky
	for _, o := range v.runs {
		s.green = s.green || o.passed
		s.red = s.red || !o.passed
		s.addTests(o, true)
	}
}

// Add notes the verdict of another check, which has the same test files.
func (s *Sightings) Add(v Verdict) {
	for _, o := range v.runs {
		s.addTests(o, false)
	}
}

// Disputes reports whether another check's verdict would be the first to show a test both red and green.
func (s *Sightings) Disputes(v Verdict) bool {
	with := Sightings{tests: maps.Clone(s.tests)}
	with.Add(v)
	_, was := s.Flaky()
	_, is := with.Flaky()
	return is && !was
}

func (s *Sightings) addTests(o observation, own bool) {
	if s.tests == nil {
		s.tests = map[testID]sighting{}
	}
	for id, counts := range o.outcomes() {
		seen := s.tests[id]
		seen.own = seen.own || own
		seen.mostPasses = max(seen.mostPasses, counts.passed)
		failed := counts.failed > 0 && !o.run.TimedOut && !o.cutOff(id)
		if failed && (!seen.failed || counts.passed < seen.fewestPasses) {
			seen.failed = true
			seen.fewestPasses = counts.passed
		}
		s.tests[id] = seen
	}
}

// Flaky reports whether the definition of done, or one of its tests, has been both red
// and green. It names those tests, if there are any.
func (s *Sightings) Flaky() (tests []string, flaky bool) {
	for id, seen := range s.tests {
		if seen.own && seen.failed && seen.fewestPasses < seen.mostPasses {
			tests = append(tests, id.name)
		}
	}
	slices.Sort(tests)
	return text.Unique(tests), len(tests) > 0 || s.flaky || s.green && s.red
}

// MayShareFailure reports whether a test that failed in v has the name of one that the
// definition of done runs. Until that has been noted, any failed test may.
func (s *Sightings) MayShareFailure(v Verdict) bool {
	noted := s.green || s.red
	for _, o := range v.runs {
		for id, counts := range o.outcomes() {
			if counts.failed > 0 && (s.tests[id].own || !noted) {
				return true
			}
		}
	}
	return false
}
