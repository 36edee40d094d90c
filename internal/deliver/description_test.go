package deliver

import (
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

func sampleDescription() description {
	return description{conceal: func(s string) string { return s }, job: proto.Job{
		JobID: "j", DefinitionOfDone: &proto.Check{Command: "make test", Origin: proto.OriginModel}, Hidden: []string{"checks/SECRET"},
		BlindTests: []proto.BlindTest{{Check: proto.Check{Command: "run SECRET"}, Hint: "A SECRET hint", Files: map[string]string{"t/SECRET.py": ""}}},
	}}
}

func TestAReportLeavesOutWhatQuotesABlindTest(t *testing.T) {
	warnings := []string{"`run SECRET` is slow", "A SECRET hint is short", "SECRET.py is empty", "checks/SECRET matches nothing", "ask @bob about #1"}
	report := sampleDescription().report("abc", Outcome{}, warnings, proto.Usage{Calls: 3, TotalTokens: 900, CostUSD: 0.25})
	for part, want := range map[string]bool{
		"SECRET": false, "4 more warnings": true, "ask @\u200bbob about #\u200b1": true, "A model wrote it": true, "3 model calls and 900 tokens, for 0.2500 US dollars": true,
	} {
		if strings.Contains(report, part) != want {
			t.Errorf("having %q should be %v:\n%s", part, want, report)
		}
	}
}

func TestAReportStaysSmall(t *testing.T) {
	d := sampleDescription()
	many := slices.Repeat([]string{strings.Repeat("#1 ", 1000)}, 100)
	d.job.Retry = &proto.Retry{Feedback: strings.Join(many, "\n"), Fixed: append(many, "another")}
	report := d.report("abc", Outcome{}, many, proto.Usage{})
	if len(report) > 16_000 || !strings.Contains(report, "more\n") {
		t.Errorf("the report has %d bytes:\n%s", len(report), report)
	}
}
