package proto_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
)

func validate(t *testing.T, name string, value any) error {
	t.Helper()
	var schema jsonschema.Schema
	var instance any
	text, err := proto.Schema(name)
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(value)
	if err != nil || json.Unmarshal(text, &schema) != nil || json.Unmarshal(data, &instance) != nil {
		t.Fatalf("not JSON: %v", err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(instance)
}

func TestTheJobSchemaAgreesWithTheReader(t *testing.T) {
	const base = "task_id: 1.10\nprompt: p\n"
	const short = base + "allowlist: a.py\ndefinition_of_done: pytest\n"
	for text, valid := range map[string]bool{
		short: true,
		base + "allowlist: [a, b]\ndefinition_of_done: {command: x, assertion: [a, b], timeout_seconds: '5', test_results: off}": true,
		short + "read_context: [a, 'b:1-2', {path: c, start_line: 3}]\nhidden: t.py\nescalation_chain: big":                      true,
		short + "blind_tests: [x, {name: n, command: y, assertion: ok, files: {t.py: ''}}]":                                      true,
		short + "blind_tests: {command: y}\napply_to_source: 'true'\nmax_cost_usd: '0.5'":                                        true,
		short + "env: {A: 1, B: true, C: null}\nmetadata: {a: [1]}\nlang: go\nnetwork: false":                                    true,
		short + "cwd: .\nrepo: null\nbaseline: null\nblind_tests: null\nmax_rounds: null":                                        true,
		short + "schema_version: 2\nregression_check: false\nformat: false\nnetwork: dependencies":                               true,
		short + "schema_version: v9\nregression_check: {command: x, repeat: 3}\nformat: fmt\nsetup: ''":                          true,
		short + "blind_tests: x\npull_request: true":                                                                             true,
		short + "blind_tests: x\npull_request: {title: t, draft: true}":                                                          true,
		short + "pull_request: false":                         true,
		short + "blind_tests: x\npull_request: soon":          false,
		short + "schema_version: 3":                           false,
		short + "regression_check: true":                      false,
		short + "regression_check: {repeat: 2}":               false,
		short + "regression_check: {command: x, repeat: 101}": false,
		short + "cwd: .\nrepo: r":                             false,
		short + "baseline: green":                             false,
		short + "max_rounds: 0":                               false,
		short + "blind_attempts: 4":                           false,
		short + "job_id: a.b":                                 false,
		short + "apply_to_source: x":                          false,
		short + "metadata: [1]":                               false,
		short + "blind_tests: [{name: n}]":                    false,
		base + "allowlist: a":                                 false,
	} {
		asJSON, err := jobfile.ToJSON([]byte(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		file := jobfile.Read(asJSON)
		err = validate(t, "job", json.RawMessage(asJSON))
		if report := preflight.Static(file, nil); (err == nil) != valid || report.Failed() == valid {
			t.Errorf("%s\nwant valid = %t; the schema says %v, and the reader %v", text, valid, err, report.Problems())
		}
		if err := validate(t, "job", file.Job); valid && err != nil {
			t.Errorf("%s\nas a proto.Job: %v", text, err)
		}
	}
}

func TestOutcomesValidate(t *testing.T) {
	job := jobfile.Read([]byte("{task_id: a, prompt: p, allowlist: a, definition_of_done: 'curl localhost:1'}"))
	correction := preflight.Static(job, nil).Correction()
	refused := proto.Result{Status: proto.StatusPreflightFail, Reason: correction.Reason, CourseCorrection: correction}
	passed := proto.Result{
		Status: proto.StatusPass, Metadata: json.RawMessage(`{"a":1}`), Baseline: &proto.CheckRun{ExitCode: 1},
		RoundDetails: []proto.Round{{Round: 1}}, Timings: map[string]int64{"total": 5}, Artifacts: map[string]string{"a": "b"},
	}
	for _, tc := range []struct {
		schema string
		value  any
		valid  bool
	}{
		{"correction", correction, true},
		{"result", refused, true},
		{"result", passed, true},
		{"event", proto.Event{Time: time.Now(), Stage: proto.StageDone}, true},
		{"event", proto.Event{Stage: "lunch"}, false},
		{"result", proto.Result{Status: "ok"}, false},
		{"result", correction, false},
	} {
		if err := validate(t, tc.schema, tc.value); (err == nil) != tc.valid {
			t.Errorf("%s %+v: got %v, want valid = %t", tc.schema, tc.value, err, tc.valid)
		}
	}
}

func TestEveryConstantIsInAnEnum(t *testing.T) {
	var schemas strings.Builder
	for _, name := range proto.SchemaNames() {
		text, err := proto.Schema(name)
		if err != nil {
			t.Fatal(err)
		}
		schemas.Write(text)
	}
	for _, name := range []string{"job.go", "reason.go", "event.go", "correction.go", "result.go"} {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && spec.Type != nil && len(spec.Values) == 1 {
				if value, ok := spec.Values[0].(*ast.BasicLit); ok && !strings.Contains(schemas.String(), " "+value.Value) {
					t.Errorf("%s is in no schema", spec.Names[0])
				}
			}
		}
	}
}

func TestAnUnknownSchemaListsTheKnownOnes(t *testing.T) {
	if _, err := proto.Schema("jobs"); err == nil || !strings.Contains(err.Error(), "correction, event, job, result") {
		t.Errorf("got %v", err)
	}
}
