package dod

import (
	"fmt"
	"slices"
)

// Repeated gets the check's verdict from as many runs as its repeat asks for. once
// runs the script and judges that run. The verdict is a pass only if every run is.
// No run follows one that timed out.
func (c *Check) Repeated(once func() (Verdict, error)) (Verdict, error) {
	var verdicts []Verdict
	for range c.repeat {
		v, err := once()
		if err != nil {
			return Verdict{}, err
		}
		verdicts = append(verdicts, v)
		if v.TimedOut {
			break
		}
	}
	return together(verdicts), nil
}

// Against judges the runs of one of this check's verdicts anew, against a baseline.
func (c *Check) Against(v, baseline Verdict) Verdict {
	if len(v.runs) == 0 {
		return v
	}
	var verdicts []Verdict
	for _, o := range v.runs {
		verdicts = append(verdicts, c.judge(o, &baseline))
	}
	return together(verdicts)
}

// And returns the verdict of v's runs and those of another of the same check on the same tree.
func (v Verdict) And(other Verdict) Verdict { return together([]Verdict{v, other}) }

// HasResults reports whether a test runner's results were read.
func (v Verdict) HasResults() bool { return slices.ContainsFunc(v.runs, observation.hasResults) }

// MayRunTests reports whether the command could report tests on another tree, even if it did not here.
func (v Verdict) MayRunTests() bool { return len(v.runs) > 0 && v.runs[0].mayRunTests }

// together returns the first verdict that failed, or else the first, with the runs of all.
func together(verdicts []Verdict) Verdict {
	shown := max(0, slices.IndexFunc(verdicts, func(v Verdict) bool { return !v.Passed }))
	all := verdicts[shown]
	passes := 0
	for i, v := range verdicts {
		if i != shown {
			all.runs = slices.Concat(all.runs, v.runs)
		}
		if v.Passed {
			passes++
		}
		all.Flaky = all.Flaky || v.Flaky
	}
	if passes > 0 && !all.Passed {
		all.Flaky = true
		all.Why = fmt.Sprintf("it passed in only %d of %d runs; in another, %s", passes, len(verdicts), all.Why)
	}
	return all
}

// twinOf returns a run other than the ith, or nil if there is only one.
func (v Verdict) twinOf(i int) *observation {
	if len(v.runs) < 2 {
		return nil
	}
	return &v.runs[(i+1)%len(v.runs)]
}
