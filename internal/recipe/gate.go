package recipe

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

// gateTest starts the name of a blind test that stands for a gate.
const gateTest = "the-gate"

// WithGate returns a job whose change must also pass a gate, unless that is nil.
//
// Where one verdict can serve both, the gate joins the job's own check, so that the
// model sees how it fails. Otherwise it runs apart, as a blind test before landing,
// and neither has a say in the verdict of the other.
func WithGate(job proto.Job, gate *proto.Check) proto.Job {
	own := job.DefinitionOfDone
	switch {
	case gate == nil, reflect.DeepEqual(own, gate):
	case own == nil:
		job.DefinitionOfDone = gate
	case canShareVerdict(*own, *gate):
		job.DefinitionOfDone = &proto.Check{Command: shell.All(own.Command, gate.Command)}
	default:
		if len(job.BlindTests) == 0 && job.MaxRounds != 1 {
			job.BlindAttempts = maxFixes
		}
		job.BlindGate = proto.BeforeApply
		job.BlindTests = append(slices.Clip(job.BlindTests), proto.BlindTest{
			Check: *gate, Name: fmt.Sprintf("%s-%d", gateTest, len(job.BlindTests)+1),
			Hint: "The project's gate, which the task quotes, fails or has lost a test. Run it, and mend what it shows.",
		})
		job.Prompt += "\n\nThe project's gate must pass too, with none of its tests skipped or gone:\n" + fenced(gate.Command)
	}
	return job
}

// canShareVerdict reports whether running both commands as one asks all that each does alone.
func canShareVerdict(own, gate proto.Check) bool {
	var read []*dod.Check
	for _, check := range []proto.Check{own, gate} {
		parsed, err := dod.New(check)
		if err != nil || !reflect.DeepEqual(check, proto.Check{Command: check.Command}) {
			return false
		}
		read = append(read, parsed)
	}
	return !read[0].MayBeMaskedBy(read[1])
}

// explainChecks says what a job's change must pass, for a dry run.
func explainChecks(job proto.Job) (steps []string) {
	if job.DefinitionOfDone != nil {
		steps = append(steps, "check: "+job.DefinitionOfDone.Command)
	}
	for _, test := range job.BlindTests {
		if strings.HasPrefix(test.Name, gateTest) {
			steps = append(steps, "gate: "+test.Command)
		}
	}
	return steps
}

// Bind makes a task of a YAML plan pass a gate too, if a model may edit files in it.
// The task's digest stays as it was.
func Bind(t *plan.Task, command string) {
	t.PinDigest()
	gate := &proto.Check{Command: command}
	switch r := t.Recipe.(type) {
	case interface{ guard() *Guard }:
		r.guard().add(command)
	case *Block:
		t.Job.DefinitionOfDone = new(followedBy(checkOf(t), command))
		if r.Sweep != nil && r.Sweep.Command != "" {
			r.Sweep.Command = shell.All(r.Sweep.Command, command)
		}
	case *Phase:
		t.Job = WithGate(t.Job, gate)
	case nil:
		job := t.Contract()
		lacksCheck := job.DefinitionOfDone == nil // which is for validation to report
		if !t.Runner.OnHost() && job.Edits != proto.EditsNone && !lacksCheck {
			t.Job.MaxRounds = job.MaxRounds
			t.Job = WithGate(t.Job, gate)
		}
	}
}

// followedBy returns a check that runs more commands after its own.
func followedBy(check proto.Check, commands ...string) proto.Check {
	check.Command = shell.All(append([]string{check.Command}, commands...)...)
	return check
}
