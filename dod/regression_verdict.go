package dod

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/text"
)

// Where a regression check follows, a pass of the definition of done is not yet the
// top of the scale. The scores from regressedScore up are for changes that have come that far.
const regressedScore = 0.9

// BeforeRegression returns the verdict of a definition of done that a regression check is
// to follow. A failure then scores below any change that has passed.
func (v Verdict) BeforeRegression() Verdict {
	if !v.Passed && v.Score > testsScore {
		v.Score = testsScore + (v.Score-testsScore)*(regressedScore-testsScore)/(1-testsScore)
	}
	return v
}

// WithRegression returns a pass of the definition of done as the regression check leaves it.
// If that did not hold, the verdict is a failure that tells of the broken tests.
func (v Verdict) WithRegression(r Regression) Verdict {
	v.Regression = &r
	v.Warnings = slices.Concat(v.Warnings, r.Warnings)
	if r.Passed {
		return v
	}
	v.Passed = false
	v.Why = "the definition of done passes, but the regression check does not: " + r.Why
	v.Failing = r.Broken
	v.Output = r.Output
	v.Score = regressedScore
	if len(r.Broken) > 0 { // a failure with no names may be of any size, so it scores least
		v.Score += (1 - regressedScore) / float64(1+len(r.Broken))
	}
	return v
}

// aroundTests returns the output of a run. If that is long and crowded with other
// failures, it returns only the passages that name the given tests.
func aroundTests(output string, tests []string, crowded bool) string {
	const short, mostTests, linesBefore, linesAfter = 2000, 20, 2, 25
	if !crowded || len(output) <= short {
		return output
	}
	var titles []string
	for _, name := range tests[:min(len(tests), mostTests)] {
		titles = append(titles, titleOf(name))
	}
	lines := slices.Collect(strings.Lines(text.Plain(output)))
	var passages strings.Builder
	next := 0 // the first line that has not been taken
	for i, line := range lines {
		if !text.HasAny(line, titles...) {
			continue
		}
		from := max(next, i-linesBefore)
		if from > next {
			passages.WriteString("[...]\n")
		}
		next = min(len(lines), i+linesAfter)
		passages.WriteString(strings.Join(lines[from:next], ""))
	}
	if passages.Len() == 0 {
		return output
	}
	return passages.String()
}

// titleOf returns the part of an id that a runner prints above a failure.
func titleOf(name string) string {
	family := familyOf("", name)
	if word := lastWord.FindStringSubmatch(family.name); family.kind == function && word != nil {
		return word[1]
	}
	return strings.TrimPrefix(name[len(family.name):], " > ")
}
