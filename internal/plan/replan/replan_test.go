package replan

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/proposal"
)

const planText = `tasks:
- {id: code, prompt: Do it, allowlist: [src, "!src/keep.py", "lib/*.py"], definition_of_done: pytest a b, blind_tests: [secret], hidden: h.py}
- {id: gate, depends_on: code, command: make}
`

func TestWhatAProposalMakesOfATask(t *testing.T) {
	for _, c := range []struct{ failed, tasks, revision, demands string }{
		{"code", `{"id": "code", "title": "T", "prompt": "So", "files": ["src/a.py"], "check": "pytest a b"}`, `{"advice":"So"}`, ""},
		{"code", `{"id": "again", "title": "T", "prompt": "So", "check": "pytest a b"}, {"id": "gate", "title": "T", "command": "true"}`, `{"advice":"So"}`, ""},
		{"code", `{"id": "b", "title": "B", "files": ["lib/b.py"], "depends_on": "code"}, {"id": "code", "title": "A", "prompt": "So"}`,
			`{"parts":[{"id":"code","title":"A","prompt":"So"},{"id":"b","title":"B","files":["lib/b.py"]}]}`, ""},
		{"code", `{"id": "code", "title": "T", "command": "pytest"}`, `{"before":[{"id":"codea","title":"T","command":"pytest"}]}`, ""},
		{"code", `{"id": "code", "title": "T", "check": "pytest a"}`, `{"check":"pytest a"}`, "replace its check"},
		{"code", `{"id": "code", "title": "T", "files": ["src/keep.py", "lib", "lib/**", "src/../x"]}`, `{"allow":["src/keep.py","lib","lib/**","src/../x"]}`, "widen its allowlist"},
		{"code", `{"id": "new", "title": "T", "files": ["x.py"]}`, `{"before":[{"id":"new","title":"T","files":["x.py"]}]}`, "add task new, which may write x.py"},
		{"code", `{"id": "gate", "title": "T"}`, `{"drop":true}`, "drop the task"},
		{"gate", `{"id": "gate", "title": "T", "command": "true"}`, `{"command":"true"}`, "replace its command"},
		{"gate", `{"id": "fix", "title": "T", "prompt": "So"}`, `{"before":[{"id":"fix","title":"T","prompt":"So"}]}`, "add task fix"},
	} {
		p := planfile.Parse("/plan.yaml", []byte(planText), planfile.Options{})
		proposed, faults := proposal.Read(`{"tasks": [` + c.tasks + `]}`)
		failed := p.Graph().Task(c.failed)
		r, ok := Read(p, failed, proposed)
		got, _ := json.Marshal(r)
		demands := strings.Join(r.Demands(failed), "; ")
		if !ok || faults != nil || string(got) != c.revision || !strings.HasPrefix(demands, c.demands) || c.demands == "" && demands != "" {
			t.Errorf("%s\n got %s (%s) %v\nwant %s (%s)", c.tasks, got, demands, faults, c.revision, c.demands)
		}
		tasks := p.Revised(failed, r)
		if last := tasks[len(tasks)-1]; last.Job.Prompt != failed.Job.Prompt || len(last.Job.BlindTests) != len(failed.Job.BlindTests) {
			t.Errorf("%s: the task lost its prompt or its blind tests", c.tasks)
		}
	}
}

func TestThePlannerIsKeptFromBlindTests(t *testing.T) {
	p := planfile.Parse("/plan.yaml", []byte(planText), planfile.Options{})
	for _, failed := range p.Tasks {
		job := Job(p, failed, Closure{})
		if data, _ := json.Marshal(job); strings.Contains(string(data), "secret") || job.MaxTokens == 0 {
			t.Errorf("%s", data)
		}
	}
}
