package proof

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// trial is what a command did on the base: twice with the new tests, and once without.
type trial struct {
	run                  dod.Verdict
	with, again, without dod.Tests
	suite                dod.Tests // of the regression check on the base, if that ran
	written              files
	lacking              []string // the names that kept the tests from loading, all of which the task asks for
}

func idsOf(tests dod.Tests) []string { return slices.Concat(tests.Passed, tests.Failed, tests.Skipped) }

// isUnnamed reports whether the runner only counts its tests.
func (t trial) isUnnamed() bool { return len(idsOf(t.with)) == 0 }

// isBlank reports whether the run without the new files ran nothing, as when the command names one of them.
func (t trial) isBlank() bool { return len(idsOf(t.without)) == 0 }

// old returns those of some ids that are known to be of tests which were there before.
func (t trial) old(ids []string) []string {
	known := common(ids, slices.Concat(idsOf(t.without), idsOf(t.suite)))
	if !t.isBlank() || !slices.ContainsFunc(idsOf(t.with), t.written.holds) {
		return known
	}
	// The ids name their files, so those tell.
	return text.Unique(slices.Concat(known, slices.DeleteFunc(slices.Clone(ids), t.written.holds)))
}

// failsAnew reports whether one of the new tests has run and failed.
func (t trial) failsAnew() bool {
	if t.isUnnamed() {
		return t.with.FailedCount > t.without.FailedCount
	}
	failed := except(t.with.Failed, t.old(t.with.Failed))
	if t.isBlank() { // so an old test could pass for a new one
		return slices.ContainsFunc(failed, func(id string) bool { return t.written.holds(id) || t.written.spells(id) })
	}
	return len(failed) > 0
}

// runsAnew reports whether one of the new tests has run.
func (t trial) runsAnew() bool {
	if t.isUnnamed() {
		return t.with.PassedCount+t.with.FailedCount > t.without.PassedCount+t.without.FailedCount
	}
	ran := slices.Concat(t.with.Passed, t.with.Failed)
	return len(except(ran, t.old(ran))) > 0
}

// holds reports whether a test's id names one of the files, as a path or as a module.
func (all files) holds(id string) bool {
	return slices.ContainsFunc(all, func(f file) bool {
		stem := strings.TrimSuffix(path.Base(f.name), path.Ext(f.name))
		return regexp.MustCompile(`(^|[/.])` + regexp.QuoteMeta(stem) + `\.`).MatchString(id)
	})
}

var idSeparator = lazyregexp.New(`::| > |[/.\[]`)

// spells reports whether a part of a test's id is among the new lines.
func (all files) spells(id string) bool {
	added := all.added()
	return slices.ContainsFunc(idSeparator.Split(id, -1), func(part string) bool { return len(part) > len("js") && text.HasWord(added, part) })
}

// agree reports whether two runs on one tree ended alike. Ids that vary by themselves do not count.
func agree(a, b dod.Verdict) bool {
	x, y := a.Tests(), b.Tests()
	return a.Passed == b.Passed && a.TimedOut == b.TimedOut && x.FailedCount == y.FailedCount && slices.Equal(x.Unloaded, y.Unloaded) &&
		len(common(x.Failed, y.Passed))+len(common(x.Passed, y.Failed)) == 0
}

// harmed returns the tests that pass without the new files, and in neither of two runs with them.
func harmed(without, with, again dod.Tests) []string {
	lost := except(without.Passed, slices.Concat(with.Passed, again.Passed))
	isPartial := with.CutShort || len(with.Unloaded) > 0
	idsVary := len(except(idsOf(with), idsOf(again))) > 0
	if isPartial || idsVary { // then only a test that was reported is known to be harmed
		return common(lost, idsOf(with))
	}
	return lost
}

func common(a, b []string) []string { return except(a, except(a, b)) }

func except(names, unwanted []string) []string {
	drop := map[string]bool{}
	for _, name := range unwanted {
		drop[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return drop[name] })
}
