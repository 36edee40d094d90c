package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/proto"
)

// A round's statuses.
const (
	statusPass        = "pass"
	statusFail        = "fail"
	statusRegressed   = "regressed"
	statusUnchanged   = "unchanged"
	statusGaveUp      = "gave_up"
	statusInterrupted = "interrupted"
)

// A result stays small: only the last rounds have details, and those are bounded.
const (
	detailedRounds = 10
	tailBytes      = 1000
)

// round is one turn of edits, and the state that it led to.
type round struct {
	state
	number                    int
	backend, strategy, status string

	gained  bool // it raised the best score
	replies int
	calls   []string // one line for each tool call
	denied  []string // every path whose change was refused or dropped
	wanted  []string // those that the model meant to change, and that a wider allowlist would admit
	gaveUp  string   // the model's reason
	trouble string   // what ended the round, if the model did not
}

func (r *round) deny(path string, wanted bool) {
	const most = 1000
	if len(r.denied) < most && !slices.Contains(r.denied, path) {
		r.denied = append(r.denied, path)
	}
	if wanted && len(r.wanted) < most && !slices.Contains(r.wanted, path) {
		r.wanted = append(r.wanted, path)
	}
}

// record is the round as a result shows it.
func (r *round) record(detailed bool) proto.Round {
	record := proto.Round{
		Round: r.number, Status: r.status, Strategy: r.strategy, Backend: r.backend,
		DoDPassed: r.verdict.Passed, Score: r.verdict.Score, ExitCode: r.verdict.ExitCode,
		ChangedPaths: shortList(r.changed), DeniedPaths: shortList(r.denied),
	}
	if !detailed {
		record.ChangedPaths, record.DeniedPaths = record.ChangedPaths[:min(len(r.changed), 2)], record.DeniedPaths[:min(len(r.denied), 2)]
		return record
	}
	record.FailingTests = shortList(r.verdict.Failing)
	record.StdoutTail, record.StderrTail = excerpt(r.verdict.Stdout, tailBytes), excerpt(r.verdict.Stderr, tailBytes)
	return record
}

// summary says in one line what the round tried and how that went.
func (r *round) summary() string {
	return fmt.Sprintf("round %d (%s, %s): %s", r.number, r.backend, r.strategy, r.outcome())
}

func (r *round) outcome() string {
	var parts []string
	add := func(when bool, part string) {
		if when {
			parts = append(parts, part)
		}
	}
	judged := r.status == statusFail || r.status == statusRegressed
	add(r.status == statusUnchanged, "changed nothing")
	add(r.status != statusUnchanged && len(r.changed) > 0, "changed "+inWords(r.changed))
	add(len(r.denied) > 0, "was refused "+inWords(r.denied))
	add(r.trouble != "", r.trouble)
	add(r.status == statusPass, "passed")
	add(r.status == statusGaveUp, "gave up")
	add(r.status == statusInterrupted, "was interrupted")
	plainFailure := len(r.verdict.Failing) > 0 && r.verdict.ExitCode != 0 // else the tests' names do not say why
	add(judged && plainFailure, "failing: "+inWords(r.verdict.Failing))
	add(judged && !plainFailure, strings.TrimSuffix(oneLine(r.verdict.Why, 200), "."))
	add(judged, fmt.Sprintf("score %.2f", r.verdict.Score))
	add(r.status == statusRegressed, "undone")
	return strings.Join(parts, "; ")
}
