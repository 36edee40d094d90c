package planfile

import (
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/proto"
)

// askForTests sets write_tests on each code task that has no blind test. That is no edit of a task.
func askForTests(p *plan.Plan) {
	for _, t := range p.Tasks {
		asJob := *t
		if t.Runner == plan.Scillm && !t.Review && t.Job.Edits != proto.EditsNone { // with tests, it has a whole contract
			asJob.Runner = plan.CodeRunner
		}
		if asJob.IsCodeTask() && !t.HasBlindTests() {
			if asJob.Runner != t.Runner {
				t.PinDigest()
			}
			t.Runner, t.WriteTests = asJob.Runner, true
		}
	}
}

// getsCheck reports whether --write-tests will give a check to a task of a list that has none.
func (c compiler) getsCheck(box markdown.Task, inStretch bool) bool {
	return c.writeTests && box.Kind == markdown.Work && !box.MayChangeNothing && !inStretch && plan.MayHoldCode(box.Files)
}
