package preflight_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
)

// fields change a sound job. The word "secret" marks what belongs to a blind test.
type fields = map[string]any

func job(t testing.TB, changes fields) []byte {
	t.Helper()
	text, err := jobfile.ToJSON([]byte(`
task_id: t1
job_id: j1
prompt: Fix add.
cwd: /src
allowlist: calc.py
definition_of_done: python3 -m unittest test_calc
blind_tests: python3 -c 'import calc; secret'
apply_to_source: true
`), changes)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func host() *config.Config {
	cfg := config.Default()
	cfg.Backends = map[string]config.Backend{"main": {Aliases: []string{"codex"}}}
	cfg.Sandbox.Services = []string{"db.example.com:5984"}
	return cfg
}

func static(t testing.TB, changes fields) *preflight.Report {
	return preflight.Static(jobfile.Read(job(t, changes)), host())
}

// verdict returns the report's reason and all its text, which must keep the secret.
func verdict(t *testing.T, r *preflight.Report) (proto.Reason, string) {
	t.Helper()
	c := r.Correction()
	text, err := json.Marshal([]any{c, r.Warnings})
	if err != nil || strings.Contains(string(text), "secret") {
		t.Errorf("a blind test is quoted in %s (%v)", text, err)
	}
	if c == nil {
		return "", string(text)
	}
	for _, e := range c.Errors {
		if e.Field == "" || e.Error == "" || e.Fix == "" || e.Fix == "correct it" {
			t.Errorf("incomplete error %+v", e)
		}
	}
	return c.Reason, string(text)
}

func TestStaticReasons(t *testing.T) {
	const done = "definition_of_done"
	for _, tc := range []struct {
		changes fields
		reason  proto.Reason
		says    string
	}{
		{nil, "", "[null,null]"},
		{fields{"backend": "codex", "apply_to_source": nil, "blind_tests": nil}, "", "[null,null]"},
		{fields{"prompt": " ", "max_rounds": -1}, proto.ReasonNotACodeTask, `"recommended_action":"use_local"`},
		{fields{"prompt": nil, done: nil, "command": "make"}, proto.ReasonNotACodeTask, ""},
		{fields{"allowlist": []string{}, done: fields{}}, proto.ReasonNoContract, `"recommended_action":"use_scillm"`},
		{fields{"task_id": nil, "allowlist": nil, "max_rounds": -1}, proto.ReasonIncompleteContract, `"missing_fields":["task_id","allowlist"]`},
		{fields{done: fields{"assertion": "ok"}}, proto.ReasonIncompleteContract, `"missing_fields":["definition_of_done.command"]`},
		{fields{"blind_tests": fields{"assertion": "secret"}}, proto.ReasonIncompleteContract, `["blind_tests[0].command"]`},
		{fields{"blind_tests": []any{"", nil}}, proto.ReasonIncompleteContract, `"missing_fields":["blind_tests"]`},
		{fields{"blind_tests": nil, "blind_test": "secret"}, proto.ReasonInvalidJob, "rename it to blind_tests"},
		{fields{"allowlist": []string{"a", ".git/config"}}, proto.ReasonInvalidJob, ".git/config"},
		{fields{"allowlist": "../x.py"}, "", ""}, // cwd may be a folder inside the repository
		{fields{"allowlist": "../x.py", "cwd": nil, "repo": "/r.git"}, proto.ReasonInvalidJob, "leads out"},
		{fields{done: fields{"command": "x", "assertion": "stdout_regex:(?=a): b"}}, proto.ReasonInvalidJob, `"fix":"use RE2`},
		{fields{"blind_tests": fields{"command": "x", "assertion": "stdout_regex:(secret"}}, proto.ReasonInvalidJob, "blind_tests[0].assertion"},
		{fields{"escalation_chain": []string{"main", "huge"}}, proto.ReasonInvalidJob, "escalation_chain[1]"},
		{fields{"network": "setup", done: "curl example.com"}, proto.ReasonInvalidJob, "allow_network"},
		{fields{done: strings.Repeat("cat|", 2000) + "cat"}, proto.ReasonInvalidJob, "2000 shell words"},
		{fields{"apply_to_source": nil, "apply_to_sorce": true, "blind_tests": nil}, proto.ReasonInvalidJob, "1 more problem"},
		{fields{"max_cost_usd": 1}, proto.ReasonInvalidJob, "has no price"},
		{fields{"setup": "npm ci &&", done: "if"}, proto.ReasonSetupFailed, "1 more problem"},
		{fields{done: "pytest 'a"}, proto.ReasonDoDBroken, "syntax error"},
		{fields{done: "All of the tests pass"}, proto.ReasonDoDBroken, "sentence"},
		{fields{"blind_tests": "Verify that the secret page loads"}, proto.ReasonBlindTestBroken, "sentence"},
		{fields{"blind_tests": "cat <<secret"}, proto.ReasonBlindTestBroken, "syntax error"},
	} {
		if reason, text := verdict(t, static(t, tc.changes)); reason != tc.reason || !strings.Contains(text, tc.says) {
			t.Errorf("%v: got %s, want %q and %q", tc.changes, text, tc.reason, tc.says)
		}
	}
}

func TestAPlanPatchMakesTheJobReady(t *testing.T) {
	for _, tc := range []struct {
		changes  fields
		approval bool
	}{
		{fields{"rollback_on_failure": false}, false},
		{fields{"backend": "gone", "maxRounds": 2}, false},
		{fields{"definition_of_done": fields{"command": "make", "asertion": "ok"}}, false},
		{fields{"blind_tests": nil, "commit_on_success": false}, true},
		{fields{"apply_to_source": nil, "apply_to_sorce": true}, true},
	} {
		c := static(t, tc.changes).Correction()
		patched, err := jsonpatch.MergePatch(job(t, tc.changes), c.PlanPatch)
		if err != nil {
			t.Fatalf("%v: %v", tc.changes, err)
		}
		f := jobfile.Read(patched)
		if r := preflight.Static(f, host()); r.Failed() || f.Job.JobID != "" || c.NeedsApproval != tc.approval {
			t.Errorf("%v: patch %s, approval %t, leaves %v", tc.changes, c.PlanPatch, c.NeedsApproval, r.Problems())
		}
	}
	if c := static(t, fields{"blind_tests": nil, "max_rounds": -1}).Correction(); c.PlanPatch != nil || c.NeedsApproval {
		t.Errorf("a patch that would leave a problem: %s", c.PlanPatch)
	}
}

func TestAHostWithNoModel(t *testing.T) {
	r := preflight.Static(jobfile.Read(job(t, nil)), config.Default())
	if reason, text := verdict(t, r); reason != proto.ReasonInvalidJob || !strings.Contains(text, "--model") || r.Blocked() {
		t.Errorf("got %s, blocked = %t", text, r.Blocked())
	}
	if r.GreenBaseline(true); !r.Blocked() || len(r.Problems()) != 2 {
		t.Errorf("later findings are lost: %v", r.Problems())
	}
	if r := preflight.Static(jobfile.Read(job(t, fields{"patch": "fix.patch"})), config.Default()); r.Failed() {
		t.Errorf("a ready-made patch needs no model: %v", r.Problems())
	}
}

func TestLiveEndpoints(t *testing.T) {
	for command, live := range map[string]bool{
		"curl -sf http://127.0.0.1:8000/health":                           true,
		"pytest && timeout 5 /usr/bin/wget -qO- localhost:8000":           true,
		`test "$(curl -s -o out.txt -H 'A: b' $API/x)" = ok`:              true,
		"bash -c 'curl --url https://example.com'":                        true,
		"./app & curl -f https://example.com":                             true,
		"pytest tests/test_server.py && curl localhost:1":                 true,
		"curl $UNSET/x; curl localhost:1":                                 true,
		"python3 -m http.server 8123 & sleep 1; curl -f localhost:8123":   false,
		"(./app >log &) && curl --retry 5 http://[::1]:$PORT/":            false,
		"./scripts/start.sh && curl -f 127.0.0.1:3000":                    false,
		"make serve-test && curl -f 127.0.0.1:3000":                       false,
		"curl -f -o out.json localhost:5984 && curl db.example.com:5984/": false,
		"curl -e https://example.com $DB/_up":                             false,
		"curl -s file://$PWD/out.txt; curl --version":                     false,
		"grep -q 'curl http://example.com' install.sh":                    false,
		"curl() { echo ok; }; curl example.com":                           false,
	} {
		r := static(t, fields{"definition_of_done": command, "env": fields{"API": "https://example.com", "DB": "http://localhost:5984"}})
		if reason, text := verdict(t, r); (reason == proto.ReasonLiveEndpoint) != live || reason != "" && !live {
			t.Errorf("%s: got %s, want live = %t", command, text, live)
		}
	}
}

func TestSplitTasksHoldBothHalves(t *testing.T) {
	const command = "cd api && pytest -q; curl -f localhost:8000"
	r := static(t, fields{"definition_of_done": command})
	verdict(t, r)
	c := r.Correction()
	if len(c.SplitTasks) != 2 || c.RecommendedAction != proto.ActionSplitTask {
		t.Fatalf("got %+v", c)
	}
	code := jobfile.Read(c.SplitTasks[0]).Job
	if code.Prompt != "Fix add." || !slices.Equal(code.Allowlist, []string{"calc.py"}) || code.DefinitionOfDone.Command != "cd api && pytest -q" ||
		code.JobID != "" || !strings.Contains(string(c.SplitTasks[0]), `"runner":"code-runner"`) {
		t.Errorf("the code half is %s", c.SplitTasks[0])
	}
	var check struct {
		Runner, Command string
		DependsOn       []string `json:"depends_on"`
	}
	if err := json.Unmarshal(c.SplitTasks[1], &check); err != nil || check.Runner != "local" || check.Command != command || !slices.Equal(check.DependsOn, []string{code.TaskID}) {
		t.Errorf("the local half is %s", c.SplitTasks[1])
	}
}

func TestTheFirstRowGivesTheReason(t *testing.T) {
	r := static(t, nil)
	add := func(reason proto.Reason) *proto.CourseCorrection {
		r.Add(reason, proto.FieldError{Field: "cwd", Error: string(reason), Fix: "x"})
		return r.Correction()
	}
	if c := add(proto.ReasonSourceDirty); !c.Retryable || c.RecommendedAction != proto.ActionRerouteOrAmend {
		t.Errorf("got %+v", c)
	}
	if c := add(proto.ReasonDoDBroken); c.Reason != proto.ReasonSourceDirty || c.Retryable {
		t.Errorf("got %+v", c)
	}
	if c := add(proto.ReasonRepoNotAllowed); c.Reason != proto.ReasonRepoNotAllowed || len(c.Errors) != 3 {
		t.Errorf("got %+v", c)
	}
	if c := add(proto.ReasonIncompleteContract); !slices.Equal(c.MissingFields, []string{"cwd"}) {
		t.Errorf("got %+v", c)
	}
}

func TestACorrectionFitsInAMessage(t *testing.T) {
	long := strings.Repeat("<", 3000)
	many := fields{"definition_of_done": "curl localhost:1/" + strings.Repeat("\x01", 60_000), "prompt": strings.Repeat("<", 500_000)}
	hostile := fields{"allowlist": slices.Repeat([]string{".git/" + long}, 100), "maxRounds": long}
	for i := range 100 {
		hostile[fmt.Sprint(i, long)] = 1
		hostile["allowlist"].([]string)[i] += fmt.Sprint(i)
	}
	for _, changes := range []fields{many, hostile} {
		if reason, text := verdict(t, static(t, changes)); reason == "" || len(text) > 512<<10 || strings.Contains(text, "limit of") {
			t.Errorf("%s takes %d bytes: %.300s", reason, len(text), text)
		}
	}
}

// FuzzPreflight checks that no job can crash the checks or get an incomplete error.
func FuzzPreflight(f *testing.F) {
	f.Add("cd a && ./b; curl -so x $U | grep y", "PATH=bin:$PATH timeout 5 bash -c 'python3 ~/t.py' &", "../a/**")
	f.Fuzz(func(t *testing.T, done, blind, path string) {
		text, _ := json.Marshal(fields{"task_id": "a", "prompt": "p", "allowlist": path, "read_context": path, "definition_of_done": done, "blind_tests": blind})
		r, tree := inspected(t, text)
		r.Baseline(redBaseline("bash: line 1: "+done+": command not found"), tree)
		if c := r.Correction(); c != nil && slices.ContainsFunc(c.Errors, func(e proto.FieldError) bool { return e.Field == "" || e.Fix == "" }) {
			t.Errorf("incomplete errors %+v", c.Errors)
		}
	})
}

func BenchmarkStatic(b *testing.B) {
	text := job(b, nil)
	for b.Loop() {
		preflight.Static(jobfile.Read(text), nil)
	}
}
