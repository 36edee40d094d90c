package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

// mostRows keeps the live table on a small terminal.
const mostRows = 18

// Table is an [execute.Observer]: a live table on a terminal, and else a line for each update.
type Table struct {
	screen *terminal.Screen
	began  time.Time

	mu    sync.Mutex
	rows  []*row
	byID  map[string]*row
	width int // of the ids
}

type row struct {
	execute.Update
	title string
}

// NewTable shows a table until stop is called.
func NewTable(s *terminal.Screen) (_ *Table, stop func()) {
	t := &Table{screen: s, began: time.Now()}
	return t, s.Live(func() []string { return t.lines(s.Columns()) })
}

// Begin implements [execute.Observer].
func (t *Table) Begin(p *plan.Plan, followUp string) {
	if followUp != "" {
		fmt.Fprintln(t.screen, "Running the follow-up plan "+terminal.Line(followUp))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows, t.byID, t.width = nil, map[string]*row{}, min(idWidth(p), 24)
	for _, task := range p.Tasks {
		r := &row{Update: execute.Update{Task: task.ID, Status: execute.Pending}, title: terminal.Line(task.Title)}
		t.rows, t.byID[task.ID] = append(t.rows, r), r
	}
}

// Update implements [execute.Observer].
func (t *Table) Update(u execute.Update) {
	u.Message = terminal.Line(u.Message)
	if !t.screen.IsTerminal() {
		line := strings.TrimSuffix(fmt.Sprintf("%s: %s", u.Status, u.Message), ": ")
		if u.Status == execute.Running {
			line = u.Message
		}
		fmt.Fprintf(t.screen, "[%s] %s\n", terminal.Line(u.Task), terminal.Fit(line, 300))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.byID[u.Task]
	u.Round = max(u.Round, r.Round)
	r.Update = u
}

func (t *Table) lines(columns int) (lines []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.rows) == 0 {
		return nil
	}
	for _, r := range t.visible() {
		line := fmt.Sprintf("%s %s  %s", mark(t.screen, r.Status), terminal.Pad(terminal.Line(r.Task), t.width), terminal.Pad(string(r.Status), 7))
		if round := ""; columns >= 60 {
			if r.Round > 0 {
				round = fmt.Sprintf("round %d", r.Round)
			}
			line += "  " + terminal.Pad(round, 8) + " " + terminal.Pad(terminal.Spend(r.Usage), 22)
		}
		lines = append(lines, line+" "+terminal.Fit(r.title, 40)+"  "+t.screen.Paint(terminal.Dim, r.Message))
	}
	counts, spent := map[execute.Status]int{}, proto.Usage{}
	for _, r := range t.rows {
		counts[r.Status]++
		spent = spent.Add(r.Usage)
	}
	return append(lines, t.screen.Paint(terminal.Dim, joined(tally(counts), terminal.Spend(spent), terminal.Duration(time.Since(t.began)))))
}

// visible picks the rows that matter most, and keeps their order.
func (t *Table) visible() []*row {
	rank := map[execute.Status]int{execute.Running: -3, execute.Failed: -2, execute.Pending: -1}
	chosen := slices.Clone(t.rows)
	slices.SortStableFunc(chosen, func(a, b *row) int { return cmp.Compare(rank[a.Status], rank[b.Status]) })
	chosen = chosen[:min(len(chosen), mostRows)]
	return slices.DeleteFunc(slices.Clone(t.rows), func(r *row) bool { return !slices.Contains(chosen, r) })
}

func mark(s *terminal.Screen, status execute.Status) string {
	switch status {
	case execute.Running:
		return s.Paint(terminal.Cyan, terminal.Spinner())
	case execute.Passed:
		return s.Paint(terminal.Green, "✓")
	case execute.Failed:
		return s.Paint(terminal.Red, "✗")
	case execute.Blocked:
		return s.Paint(terminal.Yellow, "-")
	default:
		return s.Paint(terminal.Dim, "·")
	}
}

func tally(counts map[execute.Status]int) string {
	var parts []string
	for _, status := range []execute.Status{execute.Passed, execute.Failed, execute.Blocked, execute.Skipped, execute.Running, execute.Pending} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return joined(parts...)
}

func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
