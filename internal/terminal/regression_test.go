package terminal

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

func TestASummarySaysWhoseFaultEachRedTestIs(t *testing.T) {
	screen, out := fakeTerminal(200, 50)
	err := screen.Summary(&proto.Result{
		Status: proto.StatusFail, Reason: proto.ReasonRegression, DoDPassed: true,
		RegressionCheck:  &proto.RegressionSummary{Broken: []string{"test_mul"}, AlreadyFailing: []string{"test_old"}, Flaky: []string{"test_net"}},
		CourseCorrection: &proto.CourseCorrection{Reason: proto.ReasonRegression, Evidence: proto.Evidence{FailingTests: []string{"test_mul"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(Clean(out.String())), " ")
	for _, want := range []string{"definition of done passed; regression check failed", "broken test_mul was red test_old flaky test_net advice"} {
		if !strings.Contains(got, want) {
			t.Errorf("the summary lacks %q:\n%s", want, got)
		}
	}
}
