package jobfile_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// awkward holds what means something to JSON, YAML or a shell.
var awkward = []string{
	"null", "true", "1.10", "~", "é", "😀", "\u2028", " ", "\t", "\n", `"`, "'", `\`, `\u0041`, "/", "//", "/*", "*/", "#", " #",
	": ", "- ", "! ", "*", "&", "<<", "{", "}", "[", "]", ",", ",]", "|", ">", "%", "@", "`", "$(x)", "\n---\n",
}

func randomText(r *rand.Rand) string {
	text := ""
	for range 1 + r.IntN(5) {
		text += awkward[r.IntN(len(awkward))]
	}
	if strings.TrimSpace(text) == "" || strings.ContainsAny(text, "\n\u2028") {
		return "x" + text // yaml.Marshal cannot write every block that starts with white space
	}
	return text
}

func TestAnyJobReadsBackFromJSONAndYAML(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		want := proto.Job{
			TaskID: fmt.Sprintf("%d.%d0", r.IntN(9), r.IntN(9)), Title: "t", CommitMessage: randomText(r), Prompt: randomText(r),
			Allowlist: []string{"*.go", "!a_test.go"}, DefinitionOfDone: new(check(randomText(r))), Baseline: proto.BaselineAny,
			BlindTests: []proto.BlindTest{{Name: "b", Check: check(randomText(r)), Hint: randomText(r), Files: map[string]string{"t": randomText(r)}}},
			BlindGate:  proto.AfterApply, BlindAttempts: 1 + r.IntN(3), CommitOnSuccess: new(r.IntN(2) == 0), RollbackOnFailure: new(r.IntN(2) == 0),
			Setup: randomText(r), Network: proto.NetworkSetup, Env: map[string]string{"A": randomText(r)},
			MaxRounds: 1 + r.IntN(100), TimeoutSeconds: 1 + r.IntN(9999), MaxTokens: 1 + r.Int64N(1e12), MaxCostUSD: 0.01 + r.Float64(),
		}
		asJSON := must(json.MarshalIndent(want, "", "\t"))
		var plain any
		if err := json.Unmarshal(asJSON, &plain); err != nil {
			t.Fatal(err)
		}
		asYAML := must(yaml.Marshal(plain))
		for _, text := range []string{
			string(asJSON), strings.ReplaceAll(string(asJSON), "\n", " // \"note\",\r\n"),
			string(asYAML), "\ufeff# note\r\n" + strings.ReplaceAll(string(asYAML), "\n", "\r\n"),
			string(must(jobfile.ToJSON(asYAML, nil))),
		} {
			if f := jobfile.Read([]byte(text)); f.Errors != nil || !cmp.Equal(want, f.Job) {
				t.Fatalf("seed %d: %s\n%v%s", seed, text, f.Errors, cmp.Diff(want, f.Job))
			}
		}
	}
}

func must(data []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return data
}

// FuzzRead checks that every error is complete, and that a job means the same
// after ToJSON, which is how it reaches a worker.
func FuzzRead(f *testing.F) {
	f.Add([]byte(shortJob))
	f.Add(must(jobfile.ToJSON([]byte(shortJob), nil)))
	f.Add([]byte("x: &x {command: a}\ndefinition_of_done: {<<: *x, asertion: b}\nallowlist: |\n  a\n  b\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file := jobfile.Read(data)
		for _, e := range file.Errors {
			if e.Field == "" || e.Cause == "" || e.Fix == "" {
				t.Fatalf("incomplete error %+v", e)
			}
		}
		text, err := jobfile.ToJSON(data, nil)
		if (err != nil) != file.Unreadable {
			t.Fatalf("ToJSON gives %v, but Read gives %v", err, file.Errors)
		}
		if again := jobfile.Read(text); err == nil && file.Errors == nil && (again.Errors != nil || !cmp.Equal(file.Job, again.Job)) {
			t.Fatalf("%s: %v%s", text, again.Errors, cmp.Diff(file.Job, again.Job))
		}
	})
}
