package view

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

func TestASmallTerminalShowsTheTotalsAndWhatIsRunning(t *testing.T) {
	p := &plan.Plan{}
	for i := range 30 {
		p.Tasks = append(p.Tasks, &plan.Task{ID: fmt.Sprint(i), Title: strings.Repeat("long ", 20)})
	}
	table, stop := NewTable(terminal.New(io.Discard))
	defer stop()
	table.Begin(p, "")
	for _, task := range p.Tasks {
		table.Update(execute.Update{Task: task.ID, Status: execute.Passed})
	}
	table.Update(execute.Update{Task: "29", Status: execute.Running, Round: 2, Usage: proto.Usage{TotalTokens: 1500, CostUSD: 0.25}, Message: "asking"})

	lines := table.lines(80)
	for i, want := range [][]string{{"29 passed, 1 running"}, {"29  running", "round 2, 1.5k tokens, $0.25", "long", "asking"}} {
		for _, text := range want {
			if line := terminal.Fit(lines[i], 79); !strings.Contains(line, text) {
				t.Errorf("line %d lacks %q: %s", i+1, text, line)
			}
		}
	}
}
