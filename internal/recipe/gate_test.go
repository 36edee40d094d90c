package recipe

import (
	"reflect"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

func TestAGateIsJudgedApartWhereItCouldSwayTheVerdict(t *testing.T) {
	const joined, apart, unseen = "joined", "apart", "apart, and unseen by the model"
	for _, c := range []struct {
		own        proto.Check
		gate, want string
	}{
		{proto.Check{Command: "test -s a"}, "pytest || pytest --lf", joined},
		{proto.Check{Command: "pytest a"}, "pytest", joined},
		{proto.Check{Command: "pytest a", Assertion: []string{"exit_code == 0"}}, "make precommit", joined},
		{proto.Check{Command: "pytest a || true"}, "pytest", apart},
		{proto.Check{Command: "pytest a"}, "for d in a b; do pytest $d || exit; done", apart},
		{proto.Check{Command: "npm test -- a"}, "npm test", apart},
		{proto.Check{Command: "cat a", Assertion: []string{"contains:OK"}}, "pytest", apart},
		{proto.Check{Command: "! grep x a", TestResults: proto.TestResultsOff}, "pytest", apart},
		{proto.Check{Command: "./slow", TimeoutSeconds: 5}, "pytest", unseen},
		{proto.Check{Command: "./refuse", Assertion: []string{"exit_code == 1"}}, "pytest", unseen},
	} {
		job := WithGate(proto.Job{DefinitionOfDone: &c.own}, &proto.Check{Command: c.gate})
		check := *job.DefinitionOfDone
		isBlind := len(job.BlindTests) == 1 && job.BlindTests[0].Command == c.gate && job.BlindGate == proto.BeforeApply
		keepsRules := reflect.DeepEqual(check.Assertion, c.own.Assertion) && check.TestResults == c.own.TestResults
		got := ""
		switch {
		case len(job.BlindTests) == 0 && strings.Contains(check.Command, c.gate):
			got = joined
		case isBlind && reflect.DeepEqual(check, c.own):
			got = unseen
		case isBlind && keepsRules && strings.Contains(check.Command, c.gate):
			got = apart
		}
		if got != c.want {
			t.Errorf("%+v with the gate %q gives %+v and %+v, want it %s", c.own, c.gate, check, job.BlindTests, c.want)
		}
	}
}
