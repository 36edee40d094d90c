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

// WithGate returns a job whose change must also pass a gate, unless that is nil.
//
// Where one verdict can serve both, the gate joins the job's own check. Otherwise it is
// judged apart, so that neither has a say in the verdict of the other.
func WithGate(job proto.Job, gate *proto.Check) proto.Job {
	own := job.DefinitionOfDone
	switch {
	case gate == nil, reflect.DeepEqual(own, gate):
	case own == nil:
		job.DefinitionOfDone = gate
	case canShareVerdict(*own, *gate):
		job.DefinitionOfDone = &proto.Check{Command: shell.All(own.Command, gate.Command)}
	default:
		job = BesideGate(job, *gate)
		if canRunBeside(*own) && canRunBeside(*gate) {
			job.DefinitionOfDone = new(followedBy(*own, shell.Quietly(gate.Command, "The project's gate fails:")))
		}
	}
	return job
}

// BesideGate returns a job whose change must also pass a gate, which leaves its own check as it is, or yet to be written.
func BesideGate(job proto.Job, gate proto.Check) proto.Job {
	return judgedApart(job, gate, plan.GateTest, "The project's gate")
}

// judgedApart returns a job that lands only once a second check has passed, as a blind
// test. A model never sees the output of that, so its check should run the command too.
func judgedApart(job proto.Job, check proto.Check, name, what string) proto.Job {
	if len(job.BlindTests) == 0 && job.MaxRounds != 1 {
		job.BlindAttempts = maxFixes
	}
	job.BlindGate = proto.BeforeApply
	job.BlindTests = append(slices.Clip(job.BlindTests), proto.BlindTest{
		Check: check, Name: fmt.Sprintf("%s-%d", name, len(job.BlindTests)+1),
		Hint: what + ", which the task quotes, does not pass, or does not run the tests that it should. Run it, and mend what it shows.",
	})
	job.Prompt += "\n\n" + what + " must pass too, with none of its tests skipped or gone:\n" + fenced(check.Command)
	return job
}

const exitsWithZero = "exit_code == 0"

// canRunBeside reports whether a check has no limit or count of its own, and fails on any status but 0.
func canRunBeside(check proto.Check) bool {
	return check.TimeoutSeconds == 0 && check.Repeat <= 1 && !slices.ContainsFunc(check.Assertion, func(assertion string) bool {
		return assertion != exitsWithZero && !strings.HasPrefix(assertion, "contains:")
	})
}

// canShareVerdict reports whether running both commands as one asks all that each does alone.
func canShareVerdict(own, gate proto.Check) bool {
	var read []*dod.Check
	for _, check := range []proto.Check{own, gate} {
		if slices.Equal(check.Assertion, []string{exitsWithZero}) {
			check.Assertion = nil
		}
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
		if strings.HasPrefix(test.Name, plan.GateTest) {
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
		if lacksCheck && t.WriteTests && t.MakesChange() {
			t.Job = BesideGate(t.Job, *gate)
		} else if !t.Runner.OnHost() && job.Edits != proto.EditsNone && !lacksCheck {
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
