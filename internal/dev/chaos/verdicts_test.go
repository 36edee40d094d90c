package chaos

import (
	"slices"

	"github.com/coderunner/code-runner/proto"
)

// checkCommits holds each commit that the fleet has ever had on the branch to what the checks saw.
func (a *auditor) checkCommits() {
	for _, c := range a.history.ever {
		if c.parent == "" || slices.Contains(a.pushed.commits, c.hash) {
			continue
		}
		switch {
		case c.move == 0:
			a.breach(unverified, c.job, "the commit %.12s of %s was carried in below another", c.hash, c.job)
		case len(c.diff.added) > 0:
			a.checkLanded(c)
		}
	}
}

func (a *auditor) checkLanded(c commit) {
	j := a.jobs[c.job]
	for _, l := range c.diff.added {
		if owner := a.owners[l]; owner != "" && owner != c.job {
			a.breach(unverified, c.job, "the commit %.12s of %s brought in %s", c.hash, c.job, l)
			return
		}
	}
	done, passed := firstPass(a.sightings[c.job], definitionOfDone, c)
	if !passed || done.moves >= c.move {
		a.breach(unverified, c.job, "the commit %.12s of %s landed before its definition of done had passed on that tree and parent", c.hash, c.job)
		return
	}
	blind, passed := firstPass(a.sightings[c.job], blindTest, c)
	if j.gate == proto.BeforeApply && (!passed || blind.moves >= c.move) {
		a.breach(unverified, c.job, "the commit %.12s of %s landed before its blind test had passed on that tree and parent", c.hash, c.job)
		return
	}
	a.report.landed[c.author]++
	if done.moves < a.history.ever[c.parent].move {
		a.report.checkedAhead++
	}
}

// checkKept wants both checks to have passed on the commit that a pass names, which may be a person's rewrite.
func (a *auditor) checkKept(j job, c commit) {
	kinds := []checkKind{blindTest}
	if slices.Contains(a.pushed.commits, c.hash) { // checkLanded has covered any other
		kinds = append(kinds, definitionOfDone)
	}
	for _, kind := range kinds {
		if _, passed := firstPass(a.sightings[j.id], kind, c); !passed {
			a.breach(unverified, j.id, "%s passed with the commit %.12s, on which its %s check never did", j.id, c.hash, kind)
		}
	}
}

// checkRival wants a job that its rival has stopped to have met that on the branch, and not only ahead in the line.
func (a *auditor) checkRival(j job, r proto.Result) {
	if !j.blamesRival(&r) {
		return
	}
	landed := func(c commit) bool { return overlap(c.diff.added, a.jobs[j.rival].lines()) }
	for _, c := range a.history.ever {
		if landed(c) {
			a.report.beatenByRival++
			return
		}
	}
	a.breach(misreported, j.id, "%s ended as %s, though its rival %s never landed", j.id, r.Reason, j.rival)
}
