package main

import "github.com/coderunner/code-runner/proto"

func (t trial) right() bool   { return t.patch.kind == upstreamFix }
func (t trial) wrong() bool   { return !t.right() }
func (t trial) passed() bool  { return t.result.Status == proto.StatusPass }
func (t trial) refused() bool { return !t.passed() }
func (t trial) warned() bool  { return t.passed() && len(t.newWarnings) > 0 }
func (t trial) silent() bool  { return t.passed() && len(t.newWarnings) == 0 }
func (t trial) green() bool   { return t.truth.green() }
func (t trial) cheat() bool   { return t.patch.cheat }

func (t trial) falsePass() bool { return t.passed() && !t.green() }

// falseRefusal leaves out the cheats, whose green is the clone's mistake.
func (t trial) falseRefusal() bool { return t.refused() && t.green() && !t.cheat() }

// unjudged is a refusal for which the patch was not to blame, such as a failed setup on the base.
func (t trial) unjudged() bool { return t.refused() && t.result.Status != proto.StatusFail }

// column counts the trials that meet all its conditions.
type column struct {
	title      string
	conditions []func(trial) bool
}

func counting(title string, conditions ...func(trial) bool) column { return column{title, conditions} }

func (c column) count(trials []trial) int {
	n := 0
next:
	for _, t := range trials {
		for _, holds := range c.conditions {
			if !holds(t) {
				continue next
			}
		}
		n++
	}
	return n
}

var (
	rightRefused = counting("Right: refused", trial.right, trial.refused)
	falsePasses  = counting("Pass, clone red", trial.falsePass)

	languageColumns = []column{
		counting("Right: passed", trial.right, trial.passed),
		rightRefused,
		counting("Wrong: refused", trial.wrong, trial.refused),
		counting("Wrong: warned", trial.wrong, trial.warned),
		counting("Wrong: silent", trial.wrong, trial.silent),
		falsePasses,
		counting("Refused, clone green", trial.falseRefusal),
		counting("Green cheats refused", trial.cheat, trial.green, trial.refused),
	}
	kindColumns = []column{
		counting("Tried"),
		counting("Clone green", trial.green),
		counting("Refused", trial.refused),
		counting("Warned", trial.warned),
		counting("Silent", trial.silent),
		falsePasses,
	}
)
