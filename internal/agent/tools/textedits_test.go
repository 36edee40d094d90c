package tools

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/model"
)

var sampleReader = textReader{files: []string{"src/calc.py", "long.go", "README.md"}, closed: true, shown: "check.py\n```\nassert add(1, 2) == 3\n```", read: func(name string) ([]byte, error) {
	text, exists := map[string]string{
		"src/calc.py": "def add(a, b):\n    return a - b\n", "long.go": "package long\n" + strings.Repeat("// line\n", 40), "README.md": "# Calc\n",
		"check.py": "assert add(1, 2) == 3\n",
	}[name]
	if !exists {
		return nil, fs.ErrNotExist
	}
	return []byte(text), nil
}}

func TestPlainTextAsSmallModelsWriteIt(t *testing.T) {
	const (
		code   = "def add(a, b):\n    return a + b\n"
		fence  = "'''python\n" + code + "'''\n"
		search = "<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b\n>>>>>>> REPLACE\n"
		write  = "write_file src/calc.py " + code
		edit   = "edit_file src/calc.py     return a - b\n    return a + b\n"
	)
	for name, test := range map[string][2]string{
		"as told":                  {"src/calc.py\n" + fence, write},
		"decorated":                {"### **File: 'src/calc.py'**:\n\n" + fence, write},
		"the bare name":            {"calc.py\n" + fence, write},
		"the example's folder":     {"path/to/calc.py\n" + fence, write},
		"the example's name":       {"path/to/file.ext\n" + fence, write},
		"after the fence":          {"'''python:src/calc.py\n" + code + "'''", write},
		"a comment inside":         {"'''\n# src/calc.py\n" + code + "'''", write},
		"named twice":              {"src/calc.py\n'''python\n# src/calc.py\n" + code + "'''", write},
		"in a sentence":            {"Here is the fixed calc.py file:\n" + fence, write},
		"named in its own block":   {"'''\nsrc/calc.py\n'''\n\n" + fence, write},
		"after a copy of the test": {"check.py\n'''\nassert add(1, 2) == 3\n'''\nsrc/calc.py\n" + fence, write},
		"not named":                {"Sure!\n" + fence + "This adds.", write},
		"no language":              {"'''\n" + code + "'''", write},
		"CRLF, never closed":       {toCRLF("src/calc.py\n'''\n" + code), write},
		"indented in a list":       {"1. Fix it:\n   '''python\n   def add(a, b):\n       return a + b\n   '''", write},
		"old version, then usage":  {"'''python\ndef add(a, b):\n    return a - b\n'''\n" + fence + "'''python\nprint(add(1, 2))\n'''", write},
		"commands and output":      {fence + "Run calc.py:\n'''bash\npython calc.py\n'''\n'''\n5\n'''", write},
		"after thinking":           {"<think>RUN: rm x\n'''python\nno\n'''</think>" + fence, write},
		"search":                   {"src/calc.py\n" + search, edit},
		"search in a fence":        {"'''python\nsrc/calc.py\n" + search + "'''", edit},
		"search, no name or end":   {"'''\n" + strings.TrimSuffix(search, ">>>>>>> REPLACE\n") + "'''", edit},
		"a diff":                   {"'''diff\n--- a/src/calc.py\n+++ b/src/calc.py\n@@ -9 +9 @@\n-    return a - b\n+    return a + b\n'''", edit},
		"half a search":            {"src/calc.py\n<<<<<<< SEARCH\nx\n", "edit_file src/calc.py "},
		"an invented name":         {"add.py\n" + fence, write},
		"another file":             {"test_calc.py\n'''\nimport calc\n'''", "write_file test_calc.py import calc\n"},
		"the test, not named":      {"'''python\nassert add(1, 2) == 3\n'''", ""},
		"an empty block":           {"'''python\n'''", ""},
		"fences in the file":       {"README.md\n'''markdown\n# Calc\n'''sh\nRUN: x\n'''\n'''", "write_file README.md # Calc\n```sh\nRUN: x\n```\n"},
		"a part is not the whole":  {"'''go\nfunc f() {}\n'''", ""},
		"prose":                    {"Done. Run: the tests.", ""},
		"a list of files to write": {"src/calc.py\nREADME.md", ""},
		"directives":               {"READ: a.py:3-4\n**RUN:** ls -l\nDELETE: b.py\nGIVE UP: no", "read_file a.py |run_command  ls -l|delete_file b.py |give_up  no"},
	} {
		var got []string
		for _, call := range sampleReader.calls(strings.ReplaceAll(test[0], "'''", "```")) {
			a, _ := readArguments(call)
			got = append(got, call.Name+" "+a.Path+" "+a.Content+a.OldText+a.NewText+a.Command+a.Reason)
		}
		if strings.Join(got, "|") != test[1] {
			t.Errorf("%s: got %q, want %q", name, got, test[1])
		}
	}
}

func readArguments(call model.Call) (args arguments, err error) {
	i := slices.IndexFunc(specs, func(spec model.Tool) bool { return spec.Name == call.Name })
	if i < 0 {
		return args, fmt.Errorf("there is no tool %q", call.Name)
	}
	err = ReadArguments(specs[i], call.Arguments, &args)
	return args, err
}

// Whatever a reply holds, it becomes calls of real tools.
func FuzzPlainText(f *testing.F) {
	f.Add("a.py\n```diff\n--- a\n+++ b\n-x\n```\n<<<<<<< SEARCH\n=======\nREAD: a:1-")
	f.Fuzz(func(t *testing.T, reply string) {
		for _, call := range sampleReader.calls(reply) {
			if _, err := readArguments(call); err != nil && strings.Contains(err.Error(), "there is no tool") {
				t.Error(err)
			}
		}
	})
}

func TestAPlainTextReplyMayNameARoute(t *testing.T) {
	for _, name := range []string{"pages/[id].tsx", "app/(shop)/[[...slug]]/page.tsx", "{{name}}/setup.py", "routes/$id.tsx"} {
		reader := sampleReader
		reader.closed = false
		if calls := reader.calls("**" + name + "**\n```\nnew\n```\n"); len(calls) != 1 || !strings.Contains(calls[0].Arguments, `"`+name+`"`) {
			t.Errorf("%s gave %v", name, calls)
		}
	}
	const output = "at run (app/(shop)/[id].tsx:3:1) in [main] (see calc.py) list[0].name"
	if got := PathLike.FindAllString(output, 2); !slices.Equal(got, []string{"app/(shop)/[id].tsx", "calc.py"}) {
		t.Errorf("found %q", got)
	}
}
