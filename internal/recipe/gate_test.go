package recipe

import (
	"testing"

	"github.com/coderunner/code-runner/proto"
)

func TestAGateRunsApartWhereItCouldSwayTheVerdict(t *testing.T) {
	for _, c := range []struct {
		own   proto.Check
		gate  string
		apart bool
	}{
		{proto.Check{Command: "test -s a"}, "pytest || pytest --lf", false},
		{proto.Check{Command: "pytest a"}, "pytest", false},
		{proto.Check{Command: "pytest a"}, "make precommit", false},
		{proto.Check{Command: "pytest a || true"}, "pytest", true},
		{proto.Check{Command: "pytest a"}, "for d in a b; do pytest $d || exit; done", true},
		{proto.Check{Command: "npm test -- a"}, "npm test", true},
		{proto.Check{Command: "cat a", Assertion: []string{"contains:OK"}}, "pytest", true},
		{proto.Check{Command: "! grep x a", TestResults: proto.TestResultsOff}, "pytest", true},
		{proto.Check{Command: "./slow", TimeoutSeconds: 5}, "pytest", true},
	} {
		job := WithGate(proto.Job{DefinitionOfDone: &c.own}, &proto.Check{Command: c.gate})
		apart := job.DefinitionOfDone == &c.own && len(job.BlindTests) == 1 && job.BlindGate == proto.BeforeApply
		joined := job.DefinitionOfDone.Command != c.own.Command && len(job.BlindTests) == 0
		if apart != c.apart || joined == c.apart {
			t.Errorf("%+v with the gate %q gives %+v and %+v", c.own, c.gate, job.DefinitionOfDone, job.BlindTests)
		}
	}
}
