package correction_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/proto"
)

type fields = map[string]any

var tooLong = strings.Repeat("x", correction.MaxRemedyBytes)

func TestAReasonGivesItsAction(t *testing.T) {
	for _, test := range []struct {
		reason    proto.Reason
		action    proto.Action
		retryable bool
	}{
		{proto.ReasonDoDAlreadyPasses, proto.ActionUseLocal, false},
		{proto.ReasonNoContract, proto.ActionUseScillm, false},
		{proto.ReasonLiveEndpoint, proto.ActionSplitTask, false},
		{proto.ReasonAllowlistTooNarrow, proto.ActionAmendContract, false},
		{proto.ReasonRoundsExhausted, proto.ActionRerouteOrAmend, false},
		{proto.ReasonConflict, proto.ActionRerouteOrAmend, true},
	} {
		c := correction.New(proto.StageRounds, test.reason, "why")
		if c.RecommendedAction != test.action || c.Retryable != test.retryable {
			t.Errorf("%s: got %s, retryable = %t", test.reason, c.RecommendedAction, c.Retryable)
		}
		if encoded, _ := json.Marshal([]any{c.MissingFields, c.Errors, c.SplitTasks}); string(encoded) != "[[],[],[]]" {
			t.Errorf("%s: the empty lists are %s", test.reason, encoded)
		}
	}
}

func TestPropose(t *testing.T) {
	for name, test := range map[string]struct {
		reason   proto.Reason
		fields   fields
		patch    string
		approval bool
	}{
		"a harmless field":    {proto.ReasonInvalidJob, fields{"max_rounds": 2, "job_id": "a"}, `{"job_id":null,"max_rounds":2}`, false},
		"wider writes":        {proto.ReasonGaveUp, fields{"allowlist": "."}, `{"allowlist":".","job_id":null}`, true},
		"a field taken away":  {proto.ReasonInvalidJob, fields{"network": nil}, `{"job_id":null,"network":null}`, false},
		"a dropped assertion": {proto.ReasonAssertionUnmet, fields{"definition_of_done": fields{}}, `{"definition_of_done":{},"job_id":null}`, true},
		"too large to send":   {proto.ReasonGaveUp, fields{"allowlist": tooLong}, "", false},
	} {
		c := correction.New(proto.StageRounds, test.reason, "why")
		correction.Propose(c, test.fields)
		if string(c.PlanPatch) != test.patch || c.NeedsApproval != test.approval {
			t.Errorf("%s: got %.80s, approval = %t", name, c.PlanPatch, c.NeedsApproval)
		}
	}
}

func TestSplitLeavesOutWhatIsTooLarge(t *testing.T) {
	c := correction.New(proto.StagePreflight, proto.ReasonLiveEndpoint, "why")
	correction.Split(c, []fields{{"id": "a", "prompt": tooLong}, {"id": "b", "prompt": "p"}})
	if encoded, _ := json.Marshal(c.SplitTasks); string(encoded) != `[{"id":"a"},{"id":"b","prompt":"p"}]` {
		t.Errorf("got %.200s", encoded)
	}
}
