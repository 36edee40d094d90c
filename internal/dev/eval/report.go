package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

const rowFormat = "%-15s %-9s %6v %6v %8v %8v %8v  %s"

// report prints a row as each task ends, and keeps the totals.
type report struct {
	out io.Writer

	solved, reverted, failed, errors int
	rounds                           int
	usage                            proto.Usage
	elapsed                          time.Duration
}

func (r *report) begin() {
	fmt.Fprintf(r.out, rowFormat+"\n", "task", "outcome", "rounds", "calls", "input", "output", "time", "reason")
}

func (r *report) add(result *proto.Result) {
	outcome := "error"
	reason := string(result.Reason)
	switch {
	case result.Status == proto.StatusPass:
		outcome = "solved"
		r.solved++
	case result.Reason == proto.ReasonBlindTestsFailed:
		outcome = "reverted"
		r.reverted++
	case result.Status == proto.StatusFail:
		outcome = "failed"
		r.failed++
	default:
		reason = result.Error
		r.errors++
	}
	elapsed := time.Duration(result.Timings["total"]) * time.Millisecond
	r.rounds += result.Rounds
	r.usage = r.usage.Add(result.Usage)
	r.elapsed += elapsed
	r.row(result.TaskID, outcome, result.Rounds, result.Usage, elapsed, reason)
}

func (r *report) end() {
	note := ""
	if r.usage.CostUSD > 0 {
		note = fmt.Sprintf("$%.4f", r.usage.CostUSD)
	}
	r.row("total", "", r.rounds, r.usage, r.elapsed, note)
	fmt.Fprintf(r.out, "\nsolved %d of %d, reverted %d, failed %d, errors %d; %d rounds, %d tokens\n",
		r.solved, r.solved+r.reverted+r.failed+r.errors, r.reverted, r.failed, r.errors, r.rounds, r.usage.TotalTokens)
	if r.usage.Estimated {
		fmt.Fprintln(r.out, "The server did not count every call's tokens, so some are estimated.")
	}
}

func (r *report) row(name, outcome string, rounds int, usage proto.Usage, elapsed time.Duration, note string) {
	line := fmt.Sprintf(rowFormat, name, outcome, rounds, usage.Calls, usage.InputTokens, usage.OutputTokens, elapsed.Round(time.Second), note)
	fmt.Fprintln(r.out, strings.TrimSpace(terminal.Clean(line)))
}
