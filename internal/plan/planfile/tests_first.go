package planfile

import (
	"cmp"
	"slices"

	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/recipe"
)

// guards gives each task of a list its gate, and its duties to the red tasks before it.
//
// A stretch runs from a red task to the task by whose end its tests must pass. Inside
// it the gate may be red. Stretches that overlap are one, since only the whole gate
// can be seen to pass.
func (c compiler) guards() []recipe.Guard {
	tasks := c.source.Tasks
	guards := make([]recipe.Guard, len(tasks))
	places := map[string]int{}
	for i, t := range slices.Backward(tasks) {
		places[t.ID] = i
	}
	var kept []string
	for first := 0; first < len(tasks); {
		last := first
		for i := first; i <= last; i++ {
			if tasks[i].Kind == markdown.Red {
				last = max(last, greenAt(tasks, i, places[tasks[i].GreenAt]))
			}
		}
		var awaited []string
		stretchGate := c.gateFor(tasks[last].Verify)
		for i := first; i <= last; i++ {
			guards[i] = recipe.Guard{Gate: c.gateFor(tasks[i].Verify), Awaited: slices.Clip(awaited), Kept: slices.Clip(kept)}
			if i < last {
				guards[i].GreenAt = tasks[last].ID
			}
			if tasks[i].Kind == markdown.Red {
				awaited = append(awaited, tasks[i].ID)
			}
			stretchGate = cmp.Or(stretchGate, guards[i].Gate)
		}
		guards[last].Gate = stretchGate // whatever was let off inside the stretch must pass at its end
		kept = append(kept, awaited...)
		first = last + 1
	}
	return guards
}

// greenAt returns the place of the task that answers for the red task at red. If the
// one that the plan names, at named, cannot, it is the next that can, or else the nearest before
// it, or else the red task itself.
func greenAt(tasks []markdown.Task, red, named int) int {
	if named <= red {
		named = greenOf(tasks, red)
		for named > red && named+1 < len(tasks) && tasks[named+1].Joins && tasks[named+1].Kind == markdown.Work {
			named++ // the work of a batch is whole only at its end
		}
	}
	if after := slices.IndexFunc(tasks[named:], canAnswer); after >= 0 {
		return named + after
	}
	for i := named; i > red; i-- {
		if canAnswer(tasks[i]) {
			return i
		}
	}
	return red
}

// canAnswer reports whether a task's pass can stand for the gate's: it counts, and it runs where the gate does.
func canAnswer(t markdown.Task) bool {
	switch t.Kind {
	case markdown.Work, markdown.Yellow, markdown.Checklist:
		return !t.Optional
	case markdown.Gate, markdown.Goal:
		return !t.Optional && !runsOnHost(t)
	default:
		return false
	}
}

// greenOf pairs a [RED] task with its [GREEN]. Several red tasks in a row take as many
// green ones, and green ones in a row belong together. With no marker, it is the next
// task that does work, or else the red task itself.
func greenOf(tasks []markdown.Task, red int) int {
	green, work, waiting := 0, 0, 0
	for i := red; i < len(tasks); i++ {
		switch t := tasks[i]; {
		case t.Green:
			green = i
			waiting--
		case t.Kind == markdown.Red && green+work == 0:
			waiting++
		case t.Kind == markdown.Red && green > 0, waiting <= 0:
			return green
		case t.Kind == markdown.Red && !slices.ContainsFunc(tasks[i:], isGreen):
			return work
		case t.Kind == markdown.Work:
			work = cmp.Or(work, i)
		}
	}
	return cmp.Or(green, work, red)
}

func isGreen(t markdown.Task) bool { return t.Green }

// mayRunTogether reports whether two tasks in a row ask the same of the gate. One that
// needs it green cannot land beside one that turns it red, or has yet to turn it green.
func (c compiler) mayRunTogether(a, b int, guards []recipe.Guard) bool {
	isRed := func(i int) bool { return c.source.Tasks[i].Kind == markdown.Red }
	endsStretch := func(i int) bool { return guards[i].GreenAt == "" && len(guards[i].Awaited) > 0 }
	return isRed(a) == isRed(b) && !endsStretch(a) && !endsStretch(b)
}
