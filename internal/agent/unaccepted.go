package agent

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// nothingAccepted is the correction, less its evidence, of a role whose model was to hand in a
// product, such as a test. A limit that stopped the rounds takes the place of fault.
func nothingAccepted(result loop.Result, product, lastTold string, fault proto.FieldError) *proto.CourseCorrection {
	rounds := text.Count(len(result.Rounds), "round")
	var rationale string
	switch result.Stopped {
	case proto.ReasonBudgetExhausted:
		rationale = result.Shortfall.Error() + "."
		fault = proto.FieldError{Field: result.Shortfall.Limit, Error: rationale, Fix: "raise it"}
	case proto.ReasonTimeout:
		rationale = fmt.Sprintf("The job ran out of time after starting %s.", rounds)
		fault = proto.FieldError{Field: "timeout_seconds", Error: rationale, Fix: "raise it"}
	case proto.ReasonGaveUp:
		rationale = fmt.Sprintf("The model wrote no %s, and says: %s", product, result.Rounds[len(result.Rounds)-1].GaveUp)
	default:
		rationale = fmt.Sprintf("No %s was accepted in %s. The model was last told: %s", product, rounds, text.Sentence(lastTold))
	}
	advice := correction.New(proto.StageRounds, cmp.Or(result.Stopped, proto.ReasonRoundsExhausted), rationale)
	advice.Errors = []proto.FieldError{fault}
	return advice
}

// lastRefused returns the latest state in which the model had made something, or else the first of all.
func lastRefused(rounds []*loop.Round) loop.State {
	for i, r := range slices.Backward(rounds) {
		if r.Status == loop.StatusFail || r.Status == loop.StatusRegressed || i == 0 {
			return r.State
		}
	}
	return loop.State{}
}
