package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// declarations are those of one package, as released and as they are later.
var declarations = []struct {
	released, later string
	breaks          string // the start of the change that must be reported, if any
}{
	{"", "func Added() {}", ""},
	{"type Grown struct{ A int }", "type Grown struct{ A, B int }", ""},
	{"func Removed() {}", "", "Removed: removed"},
	{"func Retyped(int) error { return nil }", "func Retyped(string) error { return nil }", "Retyped: changed"},
	{"const Limit = 1", "const Limit = 2", "Limit: value changed"},
	{"type Key struct{ A int }", "type Key struct{ A int; B []int }", "Key: old is comparable"},
	{"type Sink interface{ Put(inner.T) }", "type Sink interface{ Put(int); Flush() }", "Sink.Flush: added"},

	// Only the released type counts, and only the declaration's own.
	{"func Later(int) {}", "func Later(inner.T) {}", "Later: changed"},
	{"type Mixed struct{ Open int; Closed *inner.T }", "type Mixed struct{ Open string }", "Mixed.Open: changed"},
	{"func Takes(Mixed) {}", "", "Takes: removed"},
	{"type Gone struct{ Closed inner.T }", "", "Gone: removed"},
	{"func (*Grown) Open() {}", "", "(*Grown).Open: removed"},

	{"func (*Grown) Closed() []inner.T { return nil }", "", ""},
	{"func (Grown) ByValue(inner.T) {}", "func (Grown) ByValue() {}", ""},
	{"func Nested(func(map[string]chan inner.T)) {}", "", ""},
	{"type List[T any] []T; var Items List[inner.T]", "type List[T any] []T", ""},
	{"type Hook func(inner.T)", "type Hook func()", ""},
	{"type Alias = inner.T", "", ""},
	{"type Embeds struct{ inner.T }", "type Embeds struct{}", ""},
}

func TestOnlyChangesThatCouldBreakAnotherModuleAreReported(t *testing.T) {
	const header = "package public\nimport \"example.com/m/internal/inner\"\nvar _ inner.T\n"
	released, later := header, header
	var want []string
	for _, d := range declarations {
		released += d.released + "\n"
		later += d.later + "\n"
		if d.breaks != "" {
			want = append(want, "public: "+d.breaks)
		}
	}
	module := testenv.NewRepo(t, map[string]string{
		"go.mod":                  "module example.com/m\ngo 1.24\n",
		"internal/inner/inner.go": "package inner\ntype T struct{ Field int }\nfunc (T) Method() {}\nfunc Unused() {}\n",
		"public/public.go":        released,
	})
	dir := t.TempDir()
	if _, err := check(module.Dir, dir); err == nil {
		t.Error("the check passed with no export data")
	}
	if err := record(module.Dir, dir); err != nil {
		t.Fatal(err)
	}
	if got, err := check(module.Dir, dir); err != nil || len(got) > 0 {
		t.Fatalf("an unchanged module gave %q, %v", got, err)
	}

	module.Write("public/public.go", later)
	module.Write("internal/inner/inner.go", "package inner\ntype T struct{}\n")
	got, err := check(module.Dir, dir)
	slices.Sort(want)
	if err != nil || !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %v and\n%s\nwant\n%s", err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}

	if err := os.RemoveAll(filepath.Join(module.Dir, "public")); err != nil {
		t.Fatal(err)
	}
	if _, err := check(module.Dir, dir); err == nil {
		t.Error("the check passed though a package has gone")
	}
}
