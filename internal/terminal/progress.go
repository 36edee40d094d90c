package terminal

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coderunner/code-runner/proto"
)

// Progress shows the events of any number of jobs until stop is called. On a
// terminal each running job has one live line, and each finished step leaves a
// line above. Elsewhere each event is a line. show is safe for concurrent use.
func (s *Screen) Progress() (show func(proto.Event), stop func()) {
	if !s.IsTerminal() {
		return func(e proto.Event) { fmt.Fprintln(s, EventLine(e)) }, func() {}
	}
	p := &progress{screen: s}
	return p.show, s.Live(p.render)
}

// EventLine is an event as one plain line, without its time.
func EventLine(e proto.Event) string {
	return fmt.Sprintf("[%s] %s: %s", name(e.TaskID, e.JobID), stepName(e), Line(e.Message))
}

type progress struct {
	screen *Screen
	mu     sync.Mutex
	steps  []step // one for each running job, oldest first
}

// step is a job's current stage or round.
type step struct {
	last  proto.Event
	began time.Time // by the sender's clock, to measure a finished step
	seen  time.Time // by ours, to count up a running one
}

func (p *progress) show(e proto.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.steps, func(s step) bool { return s.last.JobID == e.JobID })
	next := step{last: e, began: e.Time, seen: time.Now()}
	switch {
	case i < 0:
		p.steps = append(p.steps, next)
	case stepName(p.steps[i].last) == stepName(e):
		p.steps[i].last = e
	default:
		past := p.steps[i]
		line := p.line(" ", past.last, Duration(e.Time.Sub(past.began)))
		fmt.Fprintln(p.screen, p.screen.Paint(Dim, line))
		p.steps[i] = next
	}
	p.steps = slices.DeleteFunc(p.steps, func(s step) bool { return s.last.Stage == proto.StageDone })
}

func (p *progress) render() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines []string
	for _, s := range p.steps {
		note := Duration(time.Since(s.seen))
		spent := Spend(s.last.Usage)
		if spent != "" && p.screen.Columns() >= 80 {
			note = spent + ", " + note
		}
		lines = append(lines, p.line(p.screen.Paint(Cyan, Spinner()), s.last, note))
	}
	return lines
}

// line gives the message whatever room the other columns leave. On a narrow
// terminal, a lone job goes unnamed.
func (p *progress) line(mark string, e proto.Event, note string) string {
	width := min(p.screen.Columns()-1, 100)
	head := fmt.Sprintf("%s %s  %s ", mark, Fit(name(e.TaskID, e.JobID), width/4), Pad(stepName(e), 11))
	if width < 60 && len(p.steps) == 1 {
		head = mark + " " + stepName(e) + ": "
	}
	return Fit(head+Pad(Line(e.Message), width-Width(head)-Width(note)-1)+" "+note, width)
}

func stepName(e proto.Event) string {
	switch {
	case e.Stage == proto.StageRounds && e.Round > 0:
		return fmt.Sprintf("round %d", e.Round)
	case e.Stage == proto.StageBlindTests:
		return "blind tests"
	}
	return Line(string(e.Stage))
}

// name is what to call a job. One that could not be read has no task id.
func name(taskID, jobID string) string {
	if taskID == "" {
		return Line(jobID)
	}
	return Line(taskID)
}
