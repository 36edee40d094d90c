package dod

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod/internal/runners"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// A test's id may change between two runs although the test is the same: it holds a
// random value, or the data that the change corrects. This file pairs each id that has
// gone with at most one that is new, so a case that was dropped finds no partner.

// pairing is an earlier run's reports, under the ids of a later run.
type pairing struct {
	reports []runners.Report
	// guessed lists the new ids that were paired only because they share a group with the old.
	guessed []string
	// unsure says that a second earlier run could pair more ids, or confirm a guess.
	unsure bool
}

// follow renames the tests of before that now has under other ids. twin, which may
// be nil or now itself, is another run on the same tree as before, and shows which ids vary.
func follow(before, now observation, twin *observation) pairing {
	var p pairing
	for _, old := range before.reports {
		f := follower{before: old, now: now.report(old.Runner), editedTests: now.editedTests, editedSource: now.editedSource, byCount: !before.cutShort}
		if twin != nil {
			f.varying = varyingIDs(old, twin.report(old.Runner))
		}
		renamed, guessed, leftOver := f.rename()
		p.reports = append(p.reports, renamed)
		p.guessed = append(p.guessed, guessed...)
		p.unsure = p.unsure || twin == nil && (leftOver || len(guessed) > 0)
	}
	return p
}

// follower pairs the ids of one runner.
type follower struct {
	before, now  runners.Report
	varying      map[string]idPattern
	editedTests  map[string]string
	editedSource []string
	byCount      bool // before ran all its tests, so a new id is not merely one that it never reached
}

// rename pairs tests of the same status first. So where cases are missing, it is a
// failing one that stays without a partner.
func (f follower) rename() (renamed runners.Report, guessed []string, leftOver bool) {
	renamed = f.before
	renamed.Tests = slices.Clone(f.before.Tests)
	gone := onlyIn(f.before, f.now)
	fresh := f.freshTests()
	for _, sameStatus := range []bool{true, false} {
		var unpaired []int
		for _, i := range gone {
			old := f.before.Tests[i]
			matches, guess := f.successorOf(old.Name)
			at := slices.IndexFunc(fresh, func(test runners.Test) bool {
				return (test.Status == old.Status || !sameStatus) && matches(test.Name)
			})
			if at < 0 {
				unpaired = append(unpaired, i)
				continue
			}
			renamed.Tests[i].Name = fresh[at].Name
			if guess {
				guessed = append(guessed, fresh[at].Name)
			}
			fresh = slices.Delete(fresh, at, at+1)
		}
		gone = unpaired
	}
	return renamed, guessed, len(gone) > 0 && len(fresh) > 0
}

// freshTests returns the tests with a new id, but for second copies of an old case.
func (f follower) freshTests() []runners.Test {
	old := namesIn(f.before)
	var fresh []runners.Test
	for _, i := range onlyIn(f.now, f.before) {
		test := f.now.Tests[i]
		if !slices.ContainsFunc(originalsOf(test.Name), func(name string) bool { return old[name] }) {
			fresh = append(fresh, test)
		}
	}
	return fresh
}

// successorOf returns the test of whether a new id may be that of an old test.
func (f follower) successorOf(name string) (matches func(string) bool, guess bool) {
	if pattern, varies := f.varying[name]; varies {
		return pattern.matches, false
	}
	family := familyOf(f.before.Runner, name)
	if !f.byCount || family.kind == noFamily || family.isEditedIn(f.editedTests) {
		return func(string) bool { return false }, false
	}
	return func(other string) bool {
		if !strings.HasPrefix(other, family.name) || familyOf(f.before.Runner, other) != family {
			return false
		}
		title := other[len(family.name):]
		return family.kind != module || resemble(name[len(family.name):], title) && !f.isNamedByHand(title)
	}, family.kind != function
}

var identifier = lazyregexp.New(`^\w+$`)

// isNamedByHand reports whether a test's name is a word of the source that the change edits. Tests
// can stand there in forms that are not known, such as a Rust macro's, so the change may have written it.
func (f follower) isNamedByHand(name string) bool {
	if !identifier.MatchString(name) {
		return false
	}
	return slices.ContainsFunc(f.editedSource, regexp.MustCompile(`\b`+name+`\b`).MatchString)
}

// onlyIn returns the places of the single tests of a whose names b lacks.
func onlyIn(a, b runners.Report) []int {
	others := namesIn(b)
	var places []int
	for i, test := range a.Tests {
		single := test.Status == runners.Passed || test.Status == runners.Failed || test.Status == runners.Skipped
		if single && !others[test.Name] {
			places = append(places, i)
		}
	}
	return places
}

func namesIn(report runners.Report) map[string]bool {
	names := make(map[string]bool, len(report.Tests))
	for _, test := range report.Tests {
		names[test.Name] = true
	}
	return names
}

// How runners tell equal ids apart: Go makes kb#01 of a second kb, and pytest makes
// [kb0] and [kb1] of two [kb], or [1_0] and [1_1] of two [1].
var copySuffixes = []*lazyregexp.Regexp{
	lazyregexp.New(`^(.*)#\d\d+()$`),
	lazyregexp.New(`^(.*\D)[1-9]\d*(\])$`),
	lazyregexp.New(`^(.*\d)_[1-9]\d*(\])$`),
}

// originalsOf returns the ids of which name could be a further copy.
func originalsOf(name string) []string {
	var originals []string
	for _, suffix := range copySuffixes {
		if m := suffix.FindStringSubmatch(name); m != nil {
			originals = append(originals, m[1]+m[2])
		}
	}
	return originals
}

// family is the part of an id that stays when its data changes.
type family struct {
	name string
	kind familyKind
}

type familyKind int

const (
	noFamily familyKind = iota
	function            // its cases are parameters or subtests
	group               // a file or describe block, whose tests have free titles
	module              // a class or module, or the whole run
)

var (
	parametrised = lazyregexp.New(`^(\S*?::[^\s\[]+|[\w.$]+(?:\([^)]*\))?)\[.*\]`)
	withData     = lazyregexp.New(`^([\w.:\\]+)(?: with data set |\(.+\)$)`) // PHPUnit and .NET
	goSubtest    = lazyregexp.New(`^(.*?\.(?:Test|Fuzz|Example)[^/.]*)/`)
	qualified    = lazyregexp.New(`^(\S*(?:::|\.))\w+$`)
	lastWord     = lazyregexp.New(`(\w+)\W*(\(.*\))?$`)
)

func familyOf(runner, name string) family {
	if m := goSubtest.FindStringSubmatch(name); m != nil && !strings.Contains(name, " ") {
		return family{m[1], function}
	}
	if runner == "go test" { // its other tests are functions, whose names hold no data
		return family{}
	}
	for _, form := range []*lazyregexp.Regexp{parametrised, withData} {
		if m := form.FindStringSubmatch(name); m != nil {
			return family{m[1], function}
		}
	}
	if i := strings.LastIndex(name, " > "); i >= 0 {
		return family{name[:i], group}
	}
	if m := qualified.FindStringSubmatch(name); m != nil {
		return family{m[1], module}
	}
	return family{"", module}
}

// isEditedIn reports whether the change may have edited the family's own code. A new
// id may then be another test, put in the place of the one that failed.
func (f family) isEditedIn(editedTests map[string]string) bool {
	word := lastWord.FindStringSubmatch(f.name)
	for file, content := range editedTests {
		if f.kind != function || word == nil || strings.Contains(content, word[1]) || strings.Contains(f.name, path.Base(file)) {
			return true
		}
	}
	return false
}

// resemble reports whether at least half of two titles is the same, at their two ends.
func resemble(a, b string) bool {
	a = strings.TrimPrefix(strings.ToLower(a), "test_")
	b = strings.TrimPrefix(strings.ToLower(b), "test_")
	return 2*sharedEnds(a, b).size() >= max(len(a), len(b))
}

// idPattern is the start and the end of an id whose middle varies.
type idPattern struct{ prefix, suffix string }

func (p idPattern) size() int { return len(p.prefix) + len(p.suffix) }

func (p idPattern) matches(name string) bool {
	return len(name) >= p.size() && strings.HasPrefix(name, p.prefix) && strings.HasSuffix(name, p.suffix)
}

func sharedEnds(a, b string) idPattern {
	most := min(len(a), len(b))
	start, end := 0, 0
	for start < most && a[start] == b[start] {
		start++
	}
	for start+end < most && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return idPattern{a[:start], a[len(a)-end:]}
}

// Two random values may begin or end alike by chance, so a pattern stops at a whole word or number.
var (
	startOfValue = lazyregexp.New(`(\d[\d.:T-]*)?[[:alnum:]]*$`)
	endOfValue   = lazyregexp.New(`^[[:alnum:]]*([\d.:-]*\d[[:alnum:]]*)?`)
)

// varyingIDs returns the pattern of each id of one run that another, with as many
// tests on the same tree, has in a different form.
func varyingIDs(first, second runners.Report) map[string]idPattern {
	gone, fresh := onlyIn(first, second), onlyIn(second, first)
	if len(first.Tests) != len(second.Tests) || len(gone) != len(fresh) {
		return nil
	}
	const reach = 200 // how far from its own place an id's other form is looked for
	patterns := map[string]idPattern{}
	for n, i := range gone {
		name := first.Tests[i].Name
		var best idPattern
		for _, j := range fresh[max(0, n-reach):min(len(fresh), n+reach)] {
			if shared := sharedEnds(name, second.Tests[j].Name); shared.size() > best.size() {
				best = shared
			}
		}
		patterns[name] = idPattern{startOfValue.ReplaceAllString(best.prefix, ""), endOfValue.ReplaceAllString(best.suffix, "")}
	}
	return patterns
}

var digits = lazyregexp.New(`\d+`)

// shifted reports whether a test that seems fixed has only taken the number of a
// failing case that was dropped: a case that differs from it in its digits has gone.
func shifted(runner, fixed string, gone []string) bool {
	if familyOf(runner, fixed).kind != function && !strings.Contains(fixed, " ") {
		return false
	}
	form := digits.ReplaceAllString(fixed, "0")
	return slices.ContainsFunc(gone, func(name string) bool { return digits.ReplaceAllString(name, "0") == form })
}
