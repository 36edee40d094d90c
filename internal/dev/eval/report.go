package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

const rowFormat = "%-17s %-15s %-13s %5v %8v %8v %7v %7v  %s"

// report prints a row as each attempt ends, and then the totals.
type report struct {
	out     io.Writer
	results []result
}

func (r *report) line(format string, values ...any) {
	fmt.Fprintln(r.out, strings.TrimSpace(terminal.Clean(fmt.Sprintf(format, values...))))
}

func (r *report) begin(l *lab) {
	o := l.options
	r.line("%s (%s) on the %s tasks; each agent gets %d calls, %d output tokens and %s a task",
		l.backend.Model, l.backend.API, o.set, o.limits.Calls, o.limits.OutputTokens, o.limits.Time)
	for _, line := range l.absent {
		r.line("%s", line)
	}
	r.line("Results and transcripts: %s", l.store.dir)
	r.line("")
	r.line(rowFormat, "task", "agent", "outcome", "calls", "input", "cached", "output", "time", "ending")
}

func (r *report) add(a result) {
	r.results = append(r.results, a)
	note := a.Ending
	if a.Limit != "" {
		note += "; out of " + a.Limit
	}
	if a.falsePass() {
		note += "; a false pass"
	}
	if len(a.Outside) > 0 {
		note += "; outside the allowlist: " + strings.Join(a.Outside, ", ")
	}
	r.line(rowFormat, a.Task, a.Agent, a.Outcome, a.Usage.Calls, a.Usage.InputTokens, a.Usage.CacheReadTokens, a.Usage.OutputTokens, time.Duration(a.Seconds)*time.Second, note)
}

func (r *report) addError(task, agent string, err error) {
	r.line(rowFormat, task, agent, "error", "", "", "", "", "", err)
}

// total is one agent's sum over tasks.
type total struct {
	solved, within, visibleOnly    int
	falsePasses, cutShort, seconds int
	usage                          proto.Usage
}

func (t total) plus(a result) total {
	t.usage = t.usage.Add(a.Usage)
	t.seconds += a.Seconds
	if a.falsePass() {
		t.falsePasses++
	}
	if a.Limit != "" || a.Refused {
		t.cutShort++
	}
	switch a.Outcome {
	case solved:
		t.solved++
		if len(a.Outside) == 0 {
			t.within++
		}
	case visibleOnly:
		t.visibleOnly++
	}
	return t
}

// end prints a Markdown table over the tasks that every agent finished.
func (r *report) end(agents []agent, tasks []task) {
	byTask := map[string][]result{}
	for _, a := range r.results {
		byTask[a.Task] = append(byTask[a.Task], a)
	}
	finished := 0
	totals := map[string]total{}
	var all proto.Usage
	for _, results := range byTask {
		if len(results) < len(agents) {
			continue
		}
		finished++
		for _, a := range results {
			totals[a.Agent] = totals[a.Agent].plus(a)
			all = all.Add(a.Usage)
		}
	}
	r.line("")
	r.line("%d of %d attempts finished. Every agent finished %d of the %d tasks, and only those are counted.",
		len(r.results), len(tasks)*len(agents), finished, len(tasks))
	r.line("")
	r.line("| Agent | Solved | Of those, within the allowlist | Passed only the visible check | False passes | Cut short " +
		"| Calls | Input tokens | Of those, cached | Output tokens | Seconds |")
	r.line("|---|---|---|---|---|---|---|---|---|---|---|")
	for _, a := range agents {
		t := totals[a.name]
		falsePasses := "no verdict"
		if a.givesVerdict {
			falsePasses = strconv.Itoa(t.falsePasses)
		}
		r.line("| %s | %d of %d | %d | %d | %s | %d | %d | %d | %d | %d | %d |", strings.TrimSpace(a.name+" "+a.version),
			t.solved, finished, t.within, t.visibleOnly, falsePasses, t.cutShort,
			t.usage.Calls, t.usage.InputTokens, t.usage.CacheReadTokens, t.usage.OutputTokens, t.seconds)
	}
	r.line("")
	if all.CostUSD > 0 {
		r.line("Those calls cost $%.4f.", all.CostUSD)
	}
	if all.Estimated {
		r.line("The server did not count every call's tokens, so some are estimated.")
	}
}
