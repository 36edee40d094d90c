package agent

import (
	"regexp"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/config"
)

// The strategies. Each but the first has its advice in prompts/advice.txt.
const (
	strategyDirect   = "direct"   // the first round
	strategyFix      = "fix"      // follow the new failure
	strategyDiagnose = "diagnose" // the failure repeated: find its cause first
	strategyRestart  = "restart"  // it repeated again: a fresh conversation, and another approach
	strategyEscalate = "escalate" // a fresh conversation with the next backend
)

// choose sets the next round's strategy and backend, or reports that there is none.
func (a *attempt) choose() bool {
	last, left, reserves := a.last(), a.Rounds-len(a.rounds), len(a.chain)-1
	switch {
	case left <= 0 || a.ended != "" || last != nil && last.status == statusPass:
		return false
	case last == nil:
		a.strategy = strategyDirect
	case reserves > 0 && (a.repeats > 1 || left <= reserves && !last.gained):
		a.strategy, a.chain, a.editor = strategyEscalate, a.chain[1:], nil
		a.repeats, a.idle = 0, 0
	case a.repeats == 0:
		a.strategy = strategyFix
	case a.stalled():
		return false
	// In plain text, a reply that changed nothing is a copy, and would be copied again.
	case a.repeats%2 == 1 && (last.status != statusUnchanged || a.chain[0].EditFormat != config.EditText):
		a.strategy = strategyDiagnose
	default:
		a.strategy, a.editor = strategyRestart, nil
	}
	return true
}

// stalled reports that further rounds would change nothing either. A model that
// is still looking at new things gets one round more than one that repeats itself.
func (a *attempt) stalled() bool {
	n := len(a.rounds)
	return a.idle >= 3 || a.idle == 2 && slices.Equal(a.rounds[n-1].calls, a.rounds[n-2].calls)
}

// incidental matches what differs between two runs of one failure: times, addresses, temporary paths.
var incidental = regexp.MustCompile(`0x[0-9a-fA-F]+|\d+(\.\d+)? ?(ms|[µun]s|s|sec|seconds)\b|\d+[.:]\d+|/tmp/\S+`)

func sameFailure(before, after dod.Verdict) bool {
	if after.Score > before.Score || after.ExitCode != before.ExitCode {
		return false
	}
	if len(before.Failing)+len(after.Failing) > 0 {
		return slices.Equal(slices.Sorted(slices.Values(before.Failing)), slices.Sorted(slices.Values(after.Failing)))
	}
	essence := func(v dod.Verdict) string { return incidental.ReplaceAllString(v.Excerpt(evidenceBytes), "") }
	return essence(before) == essence(after)
}
