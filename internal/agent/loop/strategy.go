package loop

import (
	"slices"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// The strategies, as results and prompts name them.
const (
	strategyDirect   = "direct"   // the first round
	strategyFix      = "fix"      // follow the new failure
	strategyDiagnose = "diagnose" // the failure repeated: find its cause first
	strategyRestart  = "restart"  // it repeated again: a fresh conversation, and another approach
	strategyEscalate = "escalate" // a fresh conversation with the next backend
)

// nextStrategy returns the next round's strategy, or "" if there is to be no next round.
func (r *run) nextStrategy(roundsLeft int) string {
	previous := last(r.result.Rounds)
	backendsLeft := len(r.loop.Backends) - 1
	switch {
	case roundsLeft <= 0 || r.result.Stopped != "":
		return ""
	case previous == nil:
		return strategyDirect
	case previous.Status == StatusPass:
		return ""
	case backendsLeft > 0 && (previous.refused || r.repeats > 1 || roundsLeft <= backendsLeft && !previous.gained):
		return strategyEscalate
	case r.repeats == 0:
		return strategyFix
	case r.stalled():
		return ""
	case previous.Status == StatusUnchanged && r.loop.Backends[0].format() == PlainText:
		return strategyRestart // such a reply is a copy, and would be copied again
	case r.repeats%2 == 1:
		return strategyDiagnose
	}
	return strategyRestart
}

// stalled reports that further rounds would change nothing either. A model that
// is still looking at new things gets one round more than one that repeats itself.
func (r *run) stalled() bool {
	rounds := r.result.Rounds
	idle := r.result.Idle
	return idle >= 3 || idle == 2 && slices.Equal(rounds[len(rounds)-1].Calls, rounds[len(rounds)-2].Calls)
}

var incidental = lazyregexp.New(`0x[0-9a-fA-F]+|\d+(\.\d+)? ?(ms|[µun]s|s|sec|seconds)\b|\d+[.:]\d+|/tmp/\S+`)

// Stable drops what differs between two runs of one command: times, addresses and temporary paths.
func Stable(output string) string { return incidental.ReplaceAllString(output, "") }
