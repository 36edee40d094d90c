package agent

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/model/scripted"
)

// This role has no job and no definition of done. It writes no file, and hands in a number.
func TestTheLoopServesARoleThatOnlyProposes(t *testing.T) {
	proposes := func(number int, first ...scripted.Call) scripted.Round {
		return scripted.Round{Calls: append(first, tool("propose", "number", number)), More: true}
	}
	b := newBench(t, proposes(2, words(solved)), proposes(2), proposes(3))
	b.prepare()
	spec := model.Tool{Name: "propose", Parameters: json.RawMessage(`{"type":"object","required":["number"]}`)}
	propose := loop.Tool{Spec: spec, Run: func(_ context.Context, use loop.Use) (string, error) {
		var args struct{ Number json.Number }
		err := tools.ReadArguments(spec, use.Arguments, &args)
		use.Round.Proposal = args.Number.String()
		return "Noted.", err
	}}
	reading := slices.DeleteFunc(tools.Workspace{Task: b.task}.Tools(), func(tool loop.Tool) bool { return tool.Writes })
	role := loop.Role{
		Task: b.task, Tools: append(reading, propose),
		Judge: func(_ context.Context, s loop.State) (loop.Verdict, error) {
			return loop.Verdict{Passed: s.Proposal == "3", Summary: s.Proposal + " is refused", Fingerprint: s.Proposal}, nil
		},
		System:   func(loop.Format) string { return "You count." },
		Opening:  func(loop.Situation) string { return "Count to three." },
		FollowUp: func(s loop.Situation) string { return s.Best.Verdict.Summary },
	}
	b.agent.loop.Backends = []loop.Backend{{Name: "main", Settings: b.backend}}
	result, err := b.agent.loop.Run(t.Context(), role, 5)
	must(t, err)
	equal(t, story(Outcome{Rounds: records(result.Rounds)}), "direct:fail fix:unchanged diagnose:pass")
	equal(t, []any{result.Passed, result.Best.Proposal, len(b.task.Changed()), b.script.Requests()}, []any{true, "3", 0, 3})
	holds(t, b.script.Request(1), `there is no tool "write_file"`, "2 is refused")
}
