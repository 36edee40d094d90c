package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/proto"
)

// breachKind is a way to break the fleet's promises. docs/chaos.md defines each.
type breachKind string

const (
	lost        breachKind = "lost"
	doubled     breachKind = "doubled"
	unverified  breachKind = "unverified"
	misreported breachKind = "misreported"
	unreleased  breachKind = "unreleased"
)

var breachKinds = []breachKind{lost, doubled, unverified, misreported, unreleased}

type breach struct {
	kind breachKind
	job  string // the job that it concerns, if any
	text string
}

func (b breach) String() string { return string(b.kind) + ": " + b.text }

// report is what an audit found.
type report struct {
	breaches    []breach
	endings     map[string]int // by reason, or "pass"
	republished int
	reverts     int
	ownedUp     int // jobs that ended as revert_failed with good cause

	landed        map[string]int // the jobs' commits, by the kind of worker
	checkedAhead  int            // those whose definition of done had passed before their parent landed
	beatenByRival int
}

func (r report) count(kind breachKind) int {
	count := 0
	for _, b := range r.breaches {
		if b.kind == kind {
			count++
		}
	}
	return count
}

// evidence is what was asked of a fleet, and what it said and did.
type evidence struct {
	jobs       map[string]job
	outcomes   map[string][]string // every published result, by job
	history    history
	pushed     pushes
	sightings  map[string][]sighting
	leftInLine []lineEntry
}

// auditor holds the evidence to the promises.
type auditor struct {
	evidence
	results map[string]proto.Result
	owners  map[line]string // the job that each line is of
	report  report
}

func audit(seen evidence) report {
	a := &auditor{evidence: seen, results: map[string]proto.Result{}, owners: map[line]string{}}
	a.report = report{endings: map[string]int{}, landed: map[string]int{}, reverts: a.history.reverts()}
	ids := slices.Sorted(maps.Keys(a.jobs))
	for _, id := range ids {
		a.readOutcome(id, a.outcomes[id])
		for _, l := range a.jobs[id].lines() {
			a.owners[l] = id
		}
	}

	known := slices.Concat(firstLines(), a.pushed.lines)
	for _, l := range known {
		a.wantOnce("", l)
	}
	for _, id := range ids {
		a.checkJob(a.jobs[id])
	}
	for l := range a.history.copies {
		if a.owners[l] == "" && !slices.Contains(known, l) {
			a.lineBreach(unverified, "", l, "is nobody's line")
		}
	}
	a.checkCommits()
	a.checkRefs()
	return a.report
}

func (a *auditor) readOutcome(id string, published []string) {
	var r proto.Result
	if len(published) == 0 || json.Unmarshal([]byte(published[0]), &r) != nil {
		a.breach(lost, id, "%s has no outcome", id)
		return
	}
	a.results[id] = r
	a.report.endings[a.ending(id)]++
	a.report.republished += len(published) - 1
	if distinct := slices.Compact(slices.Clone(published)); len(distinct) > 1 {
		a.breach(doubled, id, "%s has the outcomes %v", id, distinct)
	}
}

func (a *auditor) ending(id string) string {
	return cmp.Or(string(a.results[id].Reason), string(a.results[id].Status), "nothing")
}

func (a *auditor) checkJob(j job) {
	r := a.results[j.id]
	switch {
	case r.Status == proto.StatusPass:
		a.checkPass(j, r)
	case r.Reason == proto.ReasonRevertFailed:
		a.checkRevertFailed(j, r)
	default:
		a.checkRival(j, r)
		for _, l := range j.lines() {
			if a.history.copies[l] > 0 {
				a.lineBreach(unverified, j.id, l, fmt.Sprintf("stands, though its job ended as %s (%s)", a.ending(j.id), r.Error))
			}
		}
	}
}

func (a *auditor) checkPass(j job, r proto.Result) {
	if j.bad || r.BlindTests.Passed != 1 {
		a.breach(unverified, j.id, "%s passed, though its change did not pass its blind test", j.id)
	}
	for _, l := range j.lines() {
		a.wantOnce(j.id, l)
	}
	if !a.history.added(r.SourceCommit, j.lines()) {
		a.breach(misreported, j.id, "%s passed with the commit %q, which did not add its line to the branch", j.id, r.SourceCommit)
		return
	}
	a.checkKept(j, a.history.ever[r.SourceCommit])
}

// checkRevertFailed excuses a failed job's line only where git could not have
// reverted it. Otherwise a fleet that never reverts could pass by saying so.
func (a *auditor) checkRevertFailed(j job, r proto.Result) {
	named := r.CourseCorrection.Evidence.Commit
	stands := slices.ContainsFunc(j.lines(), func(l line) bool { return a.history.copies[l] > 0 })
	switch {
	case !stands:
		a.breach(misreported, j.id, "%s ended as revert_failed, though nothing of it stands", j.id)
	case !a.history.added(named, j.lines()):
		a.breach(misreported, j.id, "%s ended as revert_failed with the commit %q, which did not add its line to the branch", j.id, named)
	case !overlap(j.lines(), a.pushed.neighbours):
		a.breach(unverified, j.id, "%s ended as revert_failed, though no person added a line next to its own (%s)", j.id, r.Error)
	default:
		a.report.ownedUp++
	}
}

func (a *auditor) checkRefs() {
	for _, hash := range a.history.dropped {
		a.breach(lost, "", "the commit %s was forced off the branch, and not by a person", hash)
	}
	for _, c := range a.history.branch {
		// A second commit of the same change may be empty, and show only by its trailer.
		if c.job != "" && len(c.diff.added)+len(c.diff.removed) == 0 {
			a.breach(doubled, c.job, "%s made the empty commit %s", c.job, c.hash)
		}
	}
	for _, id := range a.history.holders {
		a.breach(unreleased, id, "%s still holds the branch's turn", id)
	}
	for _, entry := range a.leftInLine {
		a.breach(unreleased, entry.JobID, "%s still has a place in the line", entry.JobID)
	}
}

// wantOnce checks a line that must stand. owner is its job, if it has one.
func (a *auditor) wantOnce(owner string, l line) {
	switch copies := a.history.copies[l]; {
	case copies == 0:
		a.lineBreach(lost, owner, l, "is not on the branch")
	case copies > 1:
		a.lineBreach(doubled, owner, l, fmt.Sprintf("is on the branch %d times", copies))
	}
}

// lineBreach records what is wrong with a line, and which commit changed it last.
func (a *auditor) lineBreach(kind breachKind, owner string, l line, wrong string) {
	c, changed := a.history.lastChange(l)
	switch {
	case !changed:
		a.breach(kind, owner, "%s %s", l, wrong)
	case c.job == "":
		a.breach(kind, owner, "%s %s; last changed by %.12s", l, wrong, c.hash)
	default:
		a.breach(kind, c.job, "%s %s; last changed by %.12s of %s, which ended as %s", l, wrong, c.hash, c.job, a.ending(c.job))
	}
}

func (a *auditor) breach(kind breachKind, job, format string, args ...any) {
	a.report.breaches = append(a.report.breaches, breach{kind: kind, job: job, text: fmt.Sprintf(format, args...)})
}
