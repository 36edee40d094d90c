package runner

import (
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/proto"
)

// modelWritten names the checks that a model wrote, and that no person has confirmed.
func modelWritten(job proto.Job) (names []string) {
	if check := job.DefinitionOfDone; check != nil && check.Origin == proto.OriginModel {
		names = append(names, "definition_of_done")
	}
	if check := job.RegressionCheck; check != nil && check.Origin == proto.OriginModel {
		names = append(names, "regression_check")
	}
	for _, test := range job.BlindTests {
		if test.Origin == proto.OriginModel {
			names = append(names, test.Name)
		}
	}
	return names
}

// withDoubtOfBlindTests rewords a failure of blind tests that only a model has vouched for.
func withDoubtOfBlindTests(failure *proto.CourseCorrection, r *proto.Result) *proto.CourseCorrection {
	checks := r.BlindTests.Checks
	first := slices.IndexFunc(checks, func(check proto.BlindCheck) bool { return !check.Passed })
	personsTestFailed := slices.ContainsFunc(checks, func(check proto.BlindCheck) bool { return !check.Passed && check.Origin != proto.OriginModel })
	if failure == nil || failure.Reason != proto.ReasonBlindTestsFailed || first < 0 || personsTestFailed {
		return failure
	}
	c := *failure
	c.Rationale += " A model wrote that test, so either the change or the test may be wrong. The patch is kept."
	c.Errors = []proto.FieldError{{
		Field: "blind_tests", Error: "the change and " + checks[first].Name + " disagree, and no person has confirmed either",
		Fix: fmt.Sprintf("read the test with `code-runner artifacts %[1]s %[2]s`, and the change with `code-runner show %[1]s`; "+
			"then say what the change missed with `code-runner retry`, or take it as it is with `code-runner apply`", r.JobID, artifact.BlindLog(first+1).Suffix),
	}}
	return &c
}
