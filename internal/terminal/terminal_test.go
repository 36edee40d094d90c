package terminal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/proto"
)

func fakeTerminal(width, height int) (*Screen, *bytes.Buffer) {
	out := &bytes.Buffer{}
	s := New(out)
	s.size = func() (int, int) { return width, height }
	return s, out
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"plain\ttext\r\nnaïve 日本":             "plain\ttext\nnaïve 日本",
		"\x1b[31mred\x1b[0m\x1b[2J":           "red",
		"\x1b]0;title\aa\x1b]52;c;eA==\x1b\\": "a",
		"pass\rfail\b":                        "pass\ufffdfail\ufffd",
		"\x1b\x1b[0m[2J":                      "\ufffd[2J",
		"title\x1b]: fail, \x1bP: reverted":   "title\ufffd]: fail, \ufffdP: reverted",
		"\u009b2J\x9b\u202e":                  "\ufffd2J\ufffd\ufffd",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzFitOfCleanText(f *testing.F) {
	f.Add("\x1b[31m日本語\u200d e\u0301\x00", 5)
	f.Add(strings.Repeat("1\ufe0f\u20e3", 8), 5) // a keycap: one wide glyph that starts in ASCII
	f.Fuzz(func(t *testing.T, text string, width int) {
		got := Fit(Line(text), width)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || Width(got) > max(0, width) {
			t.Errorf("Fit(Line(%q), %d) = %q", text, width, got)
		}
	})
}

func TestFitCountsColumnsAndEndsItsColour(t *testing.T) {
	for text, want := range map[string]string{
		"abcde":                 "abcde",
		"abcdef":                "abcd…",
		"a日本語":                  "a日…",
		"\x1b[31mabcde\x1b[0m":  "\x1b[31mabcde\x1b[0m",
		"\x1b[31mabcdef\x1b[0m": "\x1b[31mabcd…\x1b[0m",
	} {
		if got := Fit(text, 5); got != want {
			t.Errorf("Fit(%q, 5) = %q, want %q", text, got, want)
		}
	}
}

func TestWritesGoAboveTheLiveBlock(t *testing.T) {
	s, out := fakeTerminal(12, 4)
	other := s.Beside(out)
	other.size = s.size
	s.redraw([]string{"a line that is too long", "b", "c", "d"})
	fmt.Fprint(other, "half")
	fmt.Fprintln(other, " a log")
	s.redraw(nil)

	const block, erase = "a line tha…\nb\n… and 2 mo…\n", "\r\x1b[3A\x1b[K\x1b[C\x1b[J\r"
	if diff := cmp.Diff(block+erase+"half a log\n"+block+erase, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestANarrowedTerminalIsErasedWhole(t *testing.T) {
	s, out := fakeTerminal(40, 10)
	s.redraw([]string{strings.Repeat("x", 25)})
	s.size = func() (int, int) { return 10, 10 }
	out.Reset()
	s.redraw(nil)
	if got, want := out.String(), "\r\x1b[3A\x1b[K\x1b[C\x1b[J\r"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProgress(t *testing.T) {
	start := time.Now()
	events := []proto.Event{
		{Stage: proto.StageBaseline, Message: "running", Time: start},
		{Stage: proto.StageBaseline, Message: "fails", Time: start.Add(time.Second)},
		{Stage: proto.StageRounds, Round: 1, Message: "wrote\na.go", Time: start.Add(2 * time.Second)},
		{Stage: proto.StageDone, Message: "pass", Time: start.Add(5 * time.Second)},
	}
	play := func(show func(proto.Event)) {
		for _, e := range events {
			e.JobID, e.TaskID = "j", "t"
			show(e)
		}
	}

	var plain bytes.Buffer
	show, stop := New(&plain).Progress()
	play(show)
	stop()
	want := "[t] baseline: running\n[t] baseline: fails\n[t] round 1: wrote a.go\n[t] done: pass\n"
	if diff := cmp.Diff(want, plain.String()); diff != "" {
		t.Error(diff)
	}

	s, out := fakeTerminal(36, 10)
	p := &progress{screen: s}
	play(p.show)
	want = "  baseline: fails              2.0s\n  round 1: wrote a.go          3.0s\n"
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
	if lines := p.render(); len(lines) > 0 {
		t.Errorf("an ended job is still live: %q", lines)
	}
}

func TestSummary(t *testing.T) {
	result := func() *proto.Result {
		return &proto.Result{
			JobID: "j-261225-062442-b2pdwayp6o", TaskID: "7", Title: "Fix add", Status: proto.StatusPass, DoDPassed: true, Rounds: 1, Branch: "main",
			ChangedPaths: []string{"a.go"}, Diffstat: proto.Diffstat{Files: 1, Insertions: 2, Deletions: 1},
			PatchArtifact: "/my results/7.patch", Artifacts: map[string]string{"7.patch": "/my results/7.patch"},
			Usage: proto.Usage{Calls: 2, TotalTokens: 2200, CostUSD: 0.0123}, Timings: map[string]int64{"total": 1500},
		}
	}
	reverted := result()
	reverted.Status, reverted.Reason = proto.StatusFail, proto.ReasonConflict
	reverted.SourceCommit, reverted.RevertCommit, reverted.SourceRollbackApplied = "0123456789abcdef", "fedcba9876543210", true
	reverted.Warnings = []string{"the source has commit hooks, and none of them will run"}
	reverted.CourseCorrection = &proto.CourseCorrection{
		Rationale: "It moved.", Retryable: true, RecommendedAction: proto.ActionRerouteOrAmend,
		PlanPatch: json.RawMessage(`{"job_id": null, "allowlist": ["a.go", "b.go"]}`),
	}

	s, out := fakeTerminal(60, 24)
	for _, r := range []*proto.Result{result(), reverted} {
		if err := s.Summary(r); err != nil {
			t.Fatal(err)
		}
	}
	const want = `✓ pass  7  Fix add
  change   1 file, +2 -1: a.go
  checks   definition of done passed after 1 round
  commit   none: the source is untouched
  took     1.5s, 2 model calls, 2.2k tokens, $0.0123
  files    /my results
  next     code-runner apply b2pdwayp6o
✗ fail  7  Fix add
  reason   conflict: It moved.
  change   1 file, +2 -1: a.go
  checks   definition of done passed after 1 round
  commit   0123456789ab on main, reverted by fedcba987654
  amend    allowlist: ["a.go","b.go"]
  warning  the source has commit hooks, and none of them
           will run
  took     1.5s, 2 model calls, 2.2k tokens, $0.0123
  files    /my results
  advice   It may pass as it is. (reroute_or_amend)
  next     code-runner retry b2pdwayp6o
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

// poison puts escape codes in every string of a value, so that a field added
// later is covered too.
func poison(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("\x1b[2J\x1bc\a\r\u009b")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		poison(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		poison(v.Index(0))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		poison(key)
		poison(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				poison(field)
			}
		}
	}
}

func TestNoFieldCanSteerTheTerminal(t *testing.T) {
	var r proto.Result
	var e proto.Event
	poison(reflect.ValueOf(&r).Elem())
	poison(reflect.ValueOf(&e).Elem())
	r.CourseCorrection.PlanPatch = json.RawMessage(`{"\u001b[2J\u001bc": "` + "\u009b" + `"}`)
	patch := r
	patch.ApplyToSource = false
	patch.Status, patch.SourceCommit, patch.Baseline = proto.StatusPass, "", &proto.CheckRun{OutputTail: r.Title, FailingTests: r.Warnings}

	s, out := fakeTerminal(200, 24)
	for _, err := range []error{s.Summary(&r), s.Summary(&patch), s.Checked(&patch, r.Title), s.Finding("!", r.Title, r.Title, r.Title)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	var applied proto.ApplyOutput
	poison(reflect.ValueOf(&applied).Elem())
	entry, _ := json.Marshal(map[string]any{"kind": r.Title, "tool": r.Title, "text": r.Title, "backend": r.Title, "arguments": map[string]string{r.Title: r.Title}})
	shown := proto.ShowOutput{Result: &r, Diff: r.Title, Transcript: []json.RawMessage{entry}}
	if err := errors.Join(s.Show(&shown), s.Applied(&r, &applied, r.Title), s.SummaryThen(&r, r.Title, r.Title)); err != nil {
		t.Fatal(err)
	}
	p := &progress{screen: s}
	p.show(e)
	text := out.String() + EventLine(e) + p.render()[0]
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("a control character got through:\n%q", text)
	}
}
