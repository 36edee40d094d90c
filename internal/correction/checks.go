package correction

import (
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const outputBytes = 4000

// Regression is the correction for a change that passes its definition of done, and
// breaks other tests. when ends the rationale's first clause, as "after 3 rounds" does.
func Regression(stage proto.Stage, when string, r dod.Regression) *proto.CourseCorrection {
	why := text.FitLine(r.Why, 1000)
	c := New(stage, proto.ReasonRegression, "The definition of done passes "+when+", but the regression check does not: "+why+".")
	c.Errors = []proto.FieldError{{
		Field: "regression_check", Error: "the change breaks tests that the definition of done does not run",
		Fix: "say in the prompt what must keep working; if those tests are meant to change, let the job write them, " +
			"and if it renames or removes them, set regression_check: false",
	}}
	c.Evidence.FailingTests = r.Broken
	c.Evidence.Output = text.Excerpt(r.Output, outputBytes)
	return c
}

// Flaky is the correction for a check, in the job's field of that name, that gave both verdicts on one tree.
func Flaky(stage proto.Stage, field, rationale string) *proto.CourseCorrection {
	c := New(stage, proto.ReasonFlakyCheck, rationale)
	c.Errors = []proto.FieldError{{
		Field: field, Error: "its verdict does not follow from the code alone",
		Fix: "make the test give one result on one tree, whichever check runs it and with whatever options, or leave it out of the check",
	}}
	return c
}
