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

// fewRows fit even an editor's terminal pane, and mostRows an ordinary terminal.
const fewRows, mostRows = 8, 18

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
	last  execute.Update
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
	t.rows, t.byID = nil, map[string]*row{}
	t.width = min(idWidth(p), 24)
	for _, task := range p.Tasks {
		r := &row{last: execute.Update{Task: task.ID, Status: execute.Pending}, title: terminal.Line(task.Title)}
		t.rows = append(t.rows, r)
		t.byID[task.ID] = r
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
	u.Round = max(u.Round, r.last.Round)
	r.last = u
}

// lines puts the totals first, since a short terminal keeps only the first lines.
func (t *Table) lines(columns int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.rows) == 0 {
		return nil
	}
	counts := map[execute.Status]int{}
	var spent proto.Usage
	spendWidth := 0
	for _, r := range t.rows {
		counts[r.last.Status]++
		spent = spent.Add(r.last.Usage)
		spendWidth = max(spendWidth, terminal.Width(r.spend()))
	}
	lines := []string{t.screen.Paint(terminal.Dim, joined(tally(counts), terminal.Spend(spent), terminal.Duration(time.Since(t.began))))}
	for _, r := range t.visible() {
		line := fmt.Sprintf("%s %s  %s  ", mark(t.screen, r.last.Status), terminal.Pad(terminal.Line(r.last.Task), t.width), terminal.Pad(string(r.last.Status), 7))
		if columns >= 60 && spendWidth > 0 {
			line += terminal.Pad(r.spend(), spendWidth) + "  "
		}
		room := columns - terminal.Width(line)
		if r.last.Message != "" {
			room /= 2
		}
		lines = append(lines, line+terminal.Fit(r.title, max(min(room, 40), 10))+"  "+t.screen.Paint(terminal.Dim, r.last.Message))
	}
	return lines
}

func (r *row) spend() string {
	if r.last.Round == 0 {
		return terminal.Spend(r.last.Usage)
	}
	return joined(fmt.Sprintf("round %d", r.last.Round), terminal.Spend(r.last.Usage))
}

// visible keeps a few rows in the file's order. Of more, it puts first those that matter most.
func (t *Table) visible() []*row {
	if len(t.rows) <= fewRows {
		return t.rows
	}
	rank := map[execute.Status]int{execute.Running: -3, execute.Failed: -2, execute.Pending: -1}
	chosen := slices.Clone(t.rows)
	slices.SortStableFunc(chosen, func(a, b *row) int { return cmp.Compare(rank[a.last.Status], rank[b.last.Status]) })
	return chosen[:min(len(chosen), mostRows)]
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
