package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

// mostSteps bounds a timeline. Of a longer one, the middle is left out.
const mostSteps = 400

// step is one event of a timeline.
type step struct {
	At      string // since the first
	Stage   string // only where it begins
	Message string
	Tone    string
}

func timeline(events []proto.Event) (steps []step) {
	var stage proto.Stage
	for _, e := range events {
		s := step{At: terminal.Duration(e.Time.Sub(events[0].Time).Round(100 * time.Millisecond)), Message: fit(300, e.Message), Tone: toneOf(e)}
		if e.Stage != stage {
			stage = e.Stage
			s.Stage = words(stage)
		}
		steps = append(steps, s)
	}
	if over := len(steps) - mostSteps; over > 0 {
		gap := step{Message: fmt.Sprintf("%d more events, which code-runner logs prints", over)}
		steps = slices.Replace(steps, mostSteps/2, mostSteps/2+over, gap)
	}
	return steps
}

func toneOf(e proto.Event) string {
	switch {
	case e.Outcome == string(proto.StatusPass), e.Kind == proto.EventBlindVerdict && e.Passed == e.Total:
		return "good"
	case e.Outcome == string(proto.StatusCancelled), e.Outcome == "interrupted":
		return "idle"
	case e.Outcome != "", e.Kind == proto.EventBlindVerdict, e.Kind == proto.EventRevert:
		return "bad"
	}
	return ""
}
