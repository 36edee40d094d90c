package markdown

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/coderunner/code-runner/internal/document"
)

var samples = []string{"phases.md", "tasks.md", "tddab.md", "kiro.md", "spec-kit.md", "openspec.md"}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func read(t testing.TB, text string) *Plan {
	t.Helper()
	p, err := Read([]byte(text), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func taskOf(t *testing.T, p *Plan, id string) Task {
	t.Helper()
	i := slices.IndexFunc(p.Tasks, func(task Task) bool { return task.ID == id })
	if i < 0 {
		t.Fatalf("there is no task %s", id)
	}
	return p.Tasks[i]
}

func same(t *testing.T, got, want any, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(Task{}, Plan{}))...); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// wantProblem looks for a problem that reads like "error 3: start of message".
func wantProblem(t *testing.T, p *Plan, want string) {
	t.Helper()
	var all []string
	for _, problem := range p.Findings {
		kind := map[bool]string{true: "warning", false: "error"}[problem.Warning]
		all = append(all, fmt.Sprintf("%s%s %d: %s", problem.Part, kind, problem.Problem.Line, problem.Problem.Cause))
	}
	if !slices.ContainsFunc(all, func(got string) bool { return strings.HasPrefix(got, want) }) {
		t.Errorf("no problem starts with %q; there are %q", want, all)
	}
}

func wide(order binary.AppendByteOrder, mark string) func(string) []byte {
	return func(text string) (data []byte) {
		for _, unit := range utf16.Encode([]rune(mark + strings.ReplaceAll(text, "\n", "\r\n"))) {
			data = order.AppendUint16(data, unit)
		}
		return data
	}
}

var encodings = map[string]func(string) []byte{
	"utf-8":            func(s string) []byte { return []byte(s) },
	"bom":              func(s string) []byte { return []byte("\ufeff" + s) },
	"crlf":             func(s string) []byte { return []byte(strings.ReplaceAll(s, "\n", "\r\n")) },
	"cr":               func(s string) []byte { return []byte(strings.ReplaceAll(s, "\n", "\r")) },
	"no last line end": func(s string) []byte { return []byte(strings.TrimSuffix(s, "\n")) },
	"utf-16le":         wide(binary.LittleEndian, "\ufeff"),
	"utf-16be":         wide(binary.BigEndian, "\ufeff"),
	"utf-16, no mark":  wide(binary.LittleEndian, ""),
}

func TestEveryEncodingReadsTheSame(t *testing.T) {
	for _, name := range samples {
		text := sample(t, name)
		for encoding, encode := range encodings {
			t.Run(name+"/"+encoding, func(t *testing.T) { same(t, read(t, string(encode(text))), read(t, text)) })
		}
	}
}

func TestStepsLostInAnOpenFenceAreReported(t *testing.T) {
	wantProblem(t, read(t, "## 1. One\n\n```sh\nmake\n\n## 2. Two\n"), "error 3: this code fence or comment is never closed")
}

func fuzzReader(f *testing.F, name string) {
	f.Add(encodings["utf-8"](sample(f, name)))
	f.Add(encodings["utf-16le"](sample(f, name)))
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Read(data, folder)
		if err != nil {
			return
		}
		text, _ := document.Text(data)
		for _, problem := range p.Findings {
			if problem.Problem.Line < 1 || problem.Problem.Line > strings.Count(text, "\n")+1 || problem.Problem.Cause == "" || problem.Problem.Fix == "" {
				t.Fatalf("a problem lacks its line, message or fix: %+v", problem)
			}
		}
		if len(p.Phases)+len(p.Tasks)+len(p.Blocks)+len(p.Findings) == 0 {
			t.Fatal("a plan has no step, and no problem says so")
		}
		if i := slices.IndexFunc(p.Tasks, func(task Task) bool { return !task.Done && len(task.Boxes) > 0 }); i >= 0 {
			ticked, err := withMarks(data, folder, p.Tasks[i], true)
			if err != nil {
				t.Fatal(err)
			}
			after := read(t, string(ticked))
			same(t, len(ticked), len(data))
			same(t, after.Tasks, p.Tasks, cmpopts.IgnoreFields(Task{}, "Done", "Section"))
			for j, task := range after.Tasks {
				same(t, task.Done, p.Tasks[j].Done || j == i)
			}
		}
	})
}

func FuzzPhases(f *testing.F)   { fuzzReader(f, "phases.md") }
func FuzzTasks(f *testing.F)    { fuzzReader(f, "tasks.md") }
func FuzzKiro(f *testing.F)     { fuzzReader(f, "kiro.md") }
func FuzzSpecKit(f *testing.F)  { fuzzReader(f, "spec-kit.md") }
func FuzzOpenSpec(f *testing.F) { fuzzReader(f, "openspec.md") }
func FuzzBlocks(f *testing.F)   { fuzzReader(f, "tddab.md") }

func TestTheModelsMarkCountsHoweverItIsWrapped(t *testing.T) {
	for opening, want := range map[string]bool{
		"<!-- origin: model. Why. -->": true, "<!--\norigin: model\n-->": true, "<!-- Note.\n  Origin: model -->": true, "---\norigin: model\n---": true,
		"The origin: model is a field.": false,
	} {
		p, err := Read([]byte(opening+"\n\n- [ ] 1.1 Do it\n  - **Verify**: `make`\n"), t.TempDir())
		if err != nil || p.ByModel != want {
			t.Errorf("%q: got %+v, %v", opening, p, err)
		}
	}
}
