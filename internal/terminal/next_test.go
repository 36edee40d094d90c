package terminal

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

const someID = "j-261225-062442-b2pdwayp6o"

func summaryOf(t *testing.T, r proto.Result, typed Typed) (whole, lastLine string) {
	t.Helper()
	var out strings.Builder
	s := New(&out)
	s.Remember(typed)
	r.JobID = someID
	if err := s.Summary(&r); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	return out.String(), lines[len(lines)-1]
}

func TestEverySummaryEndsWithACommand(t *testing.T) {
	var schema struct {
		Properties map[string]struct{ Enum []string }
	}
	text, _ := proto.Schema("result")
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	for _, status := range schema.Properties["status"].Enum {
		for _, reason := range schema.Properties["reason"].Enum {
			for _, role := range schema.Properties["model_role"].Enum {
				_, last := summaryOf(t, proto.Result{Status: proto.Status(status), Reason: proto.Reason(reason), Role: proto.Role(role)}, Typed{})
				if !strings.HasPrefix(last, "  next     code-runner ") {
					t.Errorf("%s, %s, %s: the last line is %q", status, reason, role, last)
				}
			}
		}
	}
}

func TestTheNextCommand(t *testing.T) {
	typed := Typed{Place: []string{"--state-dir", "/my state"}, Model: []string{"--model", "ollama/m"}, Again: []string{"run", "a job.yaml"}}
	const place, both = " --state-dir '/my state'", " --state-dir '/my state' --model ollama/m"
	failed := func(reason proto.Reason, c proto.CourseCorrection, checks ...proto.BlindCheck) proto.Result {
		return proto.Result{Status: proto.StatusFail, Reason: reason, CourseCorrection: &c, BlindTests: proto.BlindSummary{Checks: checks}}
	}
	denied := proto.CourseCorrection{Evidence: proto.Evidence{DeniedPaths: []string{"b.go", "$(c)"}}}
	for want, r := range map[string]proto.Result{
		"apply b2pdwayp6o" + place:                            {Status: proto.StatusPass, PatchArtifact: "a"},
		"show b2pdwayp6o" + place:                             {Status: proto.StatusPass, PatchArtifact: "a", ApplyToSource: true, SourceCommit: "abc"},
		"run 'a job.yaml'":                                    {Status: proto.StatusPreflightFail, Reason: proto.ReasonDoDBroken},
		"retry b2pdwayp6o" + both:                             {Status: proto.StatusError, Reason: proto.ReasonPushRejected},
		`retry b2pdwayp6o "…"` + both:                         failed(proto.ReasonBlindTestsFailed, proto.CourseCorrection{}, proto.BlindCheck{}),
		"retry b2pdwayp6o --allow b.go --allow '$(c)'" + both: failed(proto.ReasonAllowlistTooNarrow, denied),
		"artifacts b2pdwayp6o blind-2.log" + place: failed(proto.ReasonBlindTestsFailed, proto.CourseCorrection{},
			proto.BlindCheck{Passed: true, Origin: proto.OriginModel}, proto.BlindCheck{Origin: proto.OriginModel}),
	} {
		if _, last := summaryOf(t, r, typed); last != "  next     code-runner "+want {
			t.Errorf("got %q, want %q", last, want)
		}
	}
}

func TestASummarySaysHowFarItsChecksGo(t *testing.T) {
	for want, r := range map[string]proto.Result{
		"! not proved": {NotProved: true},
		"no person has confirmed them: definition of done, blind-1": {ModelWritten: []string{"definition_of_done", "blind-1"}},
		"every hunk is tested":                             {UntestedHunks: []proto.Hunk{}},
		"no check turns red without a.go:3-5, b.go:7, c\n": {UntestedHunks: []proto.Hunk{{Path: "a.go", StartLine: 3, EndLine: 5}, {Path: "b.go", StartLine: 7, EndLine: 7}, {Path: "c"}}},
		"command  go test\n  allows   a.go, b.go":          {Proposal: &proto.Proposal{Command: "go test", Allowlist: []string{"a.go", "b.go"}}},
		"pull     https://git.example.com/a/b/pulls/3":     {PullRequest: &proto.PullRequest{URL: "https://git.example.com/a/b/pulls/3"}},
	} {
		r.Status = proto.StatusPass
		got, _ := summaryOf(t, r, Typed{})
		if !strings.Contains(got, want) || r.NotProved && strings.Contains(got, "✓") || r.UntestedHunks == nil && strings.Contains(got, "hunk") {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}
