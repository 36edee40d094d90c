package chaos

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// job adds one line. A bad one passes its definition of done, and fails its blind test.
type job struct {
	id      string
	bad     bool
	place   place
	gate    proto.BlindGate
	timeout int // seconds

	// rival is a job beside whose line this one fails a check. Each passes alone.
	rival     string
	rivalSeen checkKind

	before func(context.Context) // runs before the model replies
	setup  string
	check  string // runs at the start of the definition of done
	blind  string // runs at the start of the blind test
}

func (j job) text() string {
	if j.bad {
		return j.id + " is wrong"
	}
	return j.id + " is right"
}

func (j job) lines() []line { return j.place.lines(j.text()) }

// reason is how the job ends if no fault stops it. It is empty for a pass.
func (j job) reason() proto.Reason {
	if j.bad {
		return proto.ReasonBlindTestsFailed
	}
	return ""
}

// blamesRival reports whether a result is one that the job can have only beside its rival's line.
func (j job) blamesRival(r *proto.Result) bool {
	switch j.rivalSeen {
	case blindTest:
		return r.Reason == proto.ReasonBlindTestsFailed
	case definitionOfDone:
		failedMerged := r.Reason == proto.ReasonConflict && strings.Contains(r.Error, "no longer passes")
		return failedMerged || r.Reason == proto.ReasonRoundsExhausted
	}
	return false
}

// marker is the part of the prompt by which the scripted model knows the job.
func (j job) marker() string { return "<" + j.id + ">" }

func (j job) round() scripted.Round {
	return scripted.Round{Calls: []scripted.Call{scripted.Shell(j.place.command(j.text()))}, Before: j.before}
}

// contract returns the job's JSON. Like a regression test, its blind test also
// passes without the change, so it cannot hide that the wrong tree was tested.
func (j job) contract(repo string, w *witness) object {
	file := slot(j.place.slot).file
	return object{
		"job_id": j.id, "task_id": j.id, "prompt": "Add the line " + j.marker(),
		"repo": repo, "apply_to_source": true, "allowlist": []string{file, changelog},
		"setup":              j.setup,
		"definition_of_done": object{"command": j.command(w, definitionOfDone, j.check, fmt.Sprintf("grep -q '^%s is ' %s", j.id, file))},
		"blind_tests":        []string{j.command(w, blindTest, j.blind, lacks(j.id+" is wrong"))},
		"blind_gate":         cmp.Or(j.gate, proto.AfterApply),
		"timeout_seconds":    cmp.Or(j.timeout, 1800),
	}
}

// command returns a check that runs start, and tells the witness if it then passes its test.
func (j job) command(w *witness, kind checkKind, start, test string) string {
	if j.rivalSeen == kind {
		test += " && " + lacks(j.rival+" is right")
	}
	return fmt.Sprintf("%s\n%s && %s", start, test, w.command(j.id, kind))
}

// lacks returns a shell test that no slot has a line.
func lacks(text string) string {
	return fmt.Sprintf(`test -z "$(grep -x '%s' even.txt odd.txt)"`, text)
}
