package preflight_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
)

const soundJob = "task_id: a\nprompt: p\nallowlist: calc.py\ndefinition_of_done: pytest\n"

func TestTheRegressionCheckAndFormatAreCheckedAsOtherCommandsAre(t *testing.T) {
	for more, want := range map[string]struct {
		reason proto.Reason
		field  string
	}{
		"regression_check: All the tests should still pass":              {proto.ReasonDoDBroken, "regression_check.command"},
		"regression_check: 'pytest ('":                                   {proto.ReasonDoDBroken, "regression_check.command"},
		"regression_check: tox":                                          {proto.ReasonDoDBroken, "regression_check.command"},
		"regression_check: bash tools/all.sh":                            {proto.ReasonDoDBroken, "regression_check.command"},
		"regression_check: {command: make, assertion: 'stdout_regex:('}": {proto.ReasonInvalidJob, "regression_check.assertion"},
		"format: black .":                                                {proto.ReasonSetupFailed, "format"},
		"format: 'make )'":                                               {proto.ReasonSetupFailed, "format"},
		"network: dependencies":                                          {proto.ReasonInvalidJob, "network"},
		"format: black .\nsetup: pip install black":                      {},
		"format: false\nregression_check: jest":                          {},
	} {
		r, _ := inspected(t, []byte(soundJob+more))
		c := r.Correction()
		if (c == nil) != (want.reason == "") || c != nil && (c.Reason != want.reason || c.Errors[0].Field != want.field) {
			t.Errorf("%s: got %+v, want %+v", more, c, want)
		}
	}
	r, _ := inspected(t, []byte(soundJob+"regression_check: make test || true"))
	if warnings := strings.Join(r.Warnings, "\n"); !strings.Contains(warnings, "regression_check cannot fail") {
		t.Errorf("warnings: %s", warnings)
	}
}

func TestAPatchThatReplacesTheRepositorysCheckNeedsApproval(t *testing.T) {
	c := preflight.Static(jobfile.Read([]byte(soundJob+"regresion_check: false")), nil).Correction()
	if c == nil || c.PlanPatch == nil || !c.NeedsApproval {
		t.Errorf("got %+v", c)
	}
}
