package agent

import (
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// A result stays small: only the last rounds have details, and those are bounded.
const (
	detailedRounds = 10
	tailBytes      = 1000
)

// records returns the rounds as a result shows them.
func records(rounds []*loop.Round) []proto.Round {
	var all []proto.Round
	for i, r := range rounds {
		verdict := verdictOn(r.State, dod.Verdict{ExitCode: -1})
		record := proto.Round{
			Round: r.Number, Status: r.Status, Strategy: r.Strategy, Backend: r.Backend,
			DoDPassed: verdict.DoDPassed(), Score: verdict.Score, ExitCode: verdict.ExitCode,
			ChangedPaths: shortList(r.State.Changed), DeniedPaths: shortList(r.Denied),
		}
		if len(rounds)-i <= detailedRounds {
			record.FailingTests = shortList(verdict.Failing)
			record.StdoutTail = text.Excerpt(verdict.Stdout, tailBytes)
			record.StderrTail = text.Excerpt(verdict.Stderr, tailBytes)
		} else {
			record.ChangedPaths = record.ChangedPaths[:min(len(record.ChangedPaths), 2)]
			record.DeniedPaths = record.DeniedPaths[:min(len(record.DeniedPaths), 2)]
		}
		all = append(all, record)
	}
	return all
}

// shortList returns the first few items, for a result or a prompt. It is never nil.
func shortList(items []string) []string {
	const most, longest = 20, 200
	short := []string{}
	for _, item := range items[:min(len(items), most)] {
		short = append(short, text.Fit(item, longest))
	}
	return short
}
