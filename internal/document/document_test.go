package document_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/problem"
)

func asJSON(t *testing.T, data string) string {
	t.Helper()
	root, err := document.Parse([]byte(data), document.Limits{})
	if err != nil {
		t.Fatalf("Parse(%q): %v", data, err)
	}
	text, err := document.JSON(root)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func wide(text string, width int, order binary.AppendByteOrder) string {
	var out []byte
	for _, r := range text {
		if width == 4 {
			out = order.AppendUint32(out, uint32(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = order.AppendUint16(out, unit)
		}
	}
	return string(out)
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const want = `{"text":"é 一 😀\nnext\n","list":[1.10,true]}`
	for _, text := range []string{
		"# 注\ntext: |\n  é 一 😀\n  next\nlist: [1.10, true]\n",
		"{\n\t\"text\": \"é 一 😀\\nnext\\n\",\n\t\"list\": [1.10, true]\n}\n",
	} {
		for _, end := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
			for _, mark := range []string{"", "\ufeff"} {
				saved := mark + strings.ReplaceAll(text, "\n", end)
				for _, data := range []string{
					saved, saved + "\x1a",
					wide(saved, 2, binary.LittleEndian), wide(saved, 2, binary.BigEndian),
					wide(saved, 4, binary.LittleEndian), wide(saved, 4, binary.BigEndian),
				} {
					if got := asJSON(t, data); got != want {
						t.Errorf("%q reads as %s", data, got)
					}
				}
			}
		}
	}
}

func TestParse(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"JSON escapes", `{"a":"\/ \ud83d\ude00 \t \\u0041 <&>"}`, `{"a":"/ 😀 \t \\u0041 <&>"}`},
		{"JSON comments", "// top\n{ /* a\n*b */ \"a\": \"// /* # kept,]\", # note\n \"b\": [1, /**/], } // end", `{"a":"// /* # kept,]","b":[1]}`},
		{"JSON after a YAML comment", "# note\n{\"a\":\"\\/\"}", `{"a":"/"}`},
		{"JSON indented from a web page", "{\n\u00a0\u00a0\"a\": \"\u00a0\"}", "{\"a\":\"\u00a0\"}"},
		{"JSON has no merge key", `{"<<": {"a": 1}}`, `{"<<":{"a":1}}`},
		{"big numbers", `{"a": 12345678901234567890123, "b": 1e400}`, `{"a":12345678901234567890123,"b":1e400}`},
		{"YAML in flow style", "{a: 'x', b: [y]}", `{"a":"x","b":["y"]}`},
		{"YAML after a comment with JSON in it", "# {\"a\": 1}\nb: 2", `{"b":2}`},
		{"YAML as typed", "a: 007\nb: 0x1F\nc: 2026-01-02\nd: no\ne: .inf\n1: ~", `{"a":"007","b":"0x1F","c":"2026-01-02","d":"no","e":".inf","1":null}`},
		{"document marks", "---\na: 1\n...\n---\n", `{"a":1}`},
		{"YAML in a code fence", "\n```yaml\na: |\n  ```\n```\n", `{"a":"` + "```" + `\n"}`},
		{"JSON in a code fence", "```json\n{\"a\": \"\\/\"}\n```", `{"a":"/"}`},
		{"non-breaking spaces in text", "a: 1\u00a0m\nb: |\n  Note:\u00a0x", "{\"a\":\"1\u00a0m\",\"b\":\"Note:\u00a0x\"}"},
		{"curly quotes in text", "a: “Save” is “Keep”\nb: '“x”'", `{"a":"“Save” is “Keep”","b":"“x”"}`},
		{"a name's key in free data", "metadata: {model: “x”, a: [{repo: “y”}]}", `{"metadata":{"model":"“x”","a":[{"repo":"“y”"}]}}`},
		{"one word in curly quotes, as prose", "description: “Save”\nenv: {A: “x”}", `{"description":"“Save”","env":{"A":"“x”"}}`},
		{"only comments", "# nothing\n", `null`},
		{"merges", "x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz: {<<: [*x, *y], a: 3}", `{"x":{"a":1,"b":1},"y":{"b":2,"c":2},"z":{"a":3,"b":1,"c":2}}`},
		{"a ! that is text", "a: test ! -f x\nb: '! y'\nc: |\n  ! z\n", `{"a":"test ! -f x","b":"! y","c":"! z\n"}`},
	} {
		if got := asJSON(t, tc.text); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestFaultsNameTheLineAndTheFixButNoValue(t *testing.T) {
	for _, tc := range []struct {
		text string
		line int
		says string
	}{
		{"a: 1\nb: secret\x00", 2, "NUL"},
		{"a: 1\nb: secret\xe9\n", 2, "save it as UTF-8"},
		{"a: 1\nb: secret\x1b\n", 2, "control character"},
		{wide("\ufeffa: 1\nb: secret", 2, binary.LittleEndian) + "x", 2, "cut short"},
		{"a: 1\nenv:\n  B: secret\n  B: 2", 4, "env.B: the key was already given on line 3"},
		{"{\"a\": 1,\n\"a\": \"secret\"}", 2, "a: the key was already given on line 1"},
		{"blind_tests:\n- files:\n    secret: a\n    secret: b", 4, "blind_tests[0]: the key"},
		{"a: 1\n---\na: secret", 2, "second YAML document"},
		{"{\"a\": 1}\n{\"a\": \"secret\"}", 2, "one document"},
		{"a: 1\nb: *secret", 2, "single quotes"},
		{"a: 1\nb: [*.secret]", 2, "single quotes"},
		{"a:\n- src\n- !secret/**", 3, "starts with !"},
		{"é: 1\né2: ! grep secret x", 2, "starts with !"},
		{"a: 1\nb: echo secret: x", 2, "single quotes"},
		{"a: 1\nb: \"secret\\d\"", 2, "backslash"},
		{"a:\n\tb: secret", 2, "tab"},
		{"a:\n\u00a0\u00a0b: secret", 2, "non-breaking"},
		{"a:\u00a0secret\nb: 1", 1, "non-breaking"},
		{"a:\n  command:\u00a0secret", 2, "non-breaking"},
		{"a: 1\nhidden: [“secret/**”]", 2, "curly"},
		{"protect:\n- ‘secret’", 2, "curly"},
		{"a: 1\ncwd: „secret“", 2, "curly"},
		{"{“a”: “b secret”}", 1, "curly"},
		{"{\"a\": 1,\n\"b\": “a secret”}", 2, "curly"},
		{"```yaml\na: 1\na: secret\n```", 3, "line 2"},
		{"a: 1\nb: {{ secret }}", 2, "template"},
		{"a: &x [secret, *x]", 1, "inside the value"},
		{"a: 1\n<<: secret", 2, "not a map"},
		{"{\n\"a\": \"secret\nmore\"}", 2, `\n`},
		{"{\n\"a\": \"\\ud83d secret\"}", 2, "surrogate"},
		{"{\n\"a\": \"secret\\d\"}", 2, "backslash"},
		{"{\n\"a\": \"secret\tx\"}", 2, `\t`},
		{"{\"a\": 1\n\n\"b\": \"secret\"}", 3, "comma"},
		{"{\"a\": 1,\n\"b\": secret}", 2, "double quotes"},
		{"{\"a\": 1,\n\"b\" \"secret\"}", 2, "colon"},
		{"{\"a\": [,]}", 1, "malformed"},
		{"{\"a\": 1,\n\"b\": [\"secret\"", 2, "complete"},
		{"{\"a\": 1 /* secret", 1, "*/"},
	} {
		_, err := document.Parse([]byte(tc.text), document.Limits{})
		var fault *problem.Problem
		if !errors.As(err, &fault) {
			t.Errorf("%q: got %v, want a fault", tc.text, err)
		} else if fault.Line != tc.line || fault.Fix == "" || !strings.Contains(err.Error(), tc.says) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %q, want line %d and %q", tc.text, err, tc.line, tc.says)
		}
	}
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 80 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d, *a%[3]d, *a%[3]d]\n", i+1, i+1, i)
	}
	limits := document.Limits{Bytes: 64 << 10, Depth: 8, Nodes: 100}
	for text, says := range map[string]string{
		strings.Repeat("#", 64<<10+1):                           "64 KiB",
		`{"a":` + strings.Repeat("[", 50_000):                   "deeper than the limit of 8",
		"a: " + strings.Repeat("[", 8) + strings.Repeat("]", 8): "deeper than the limit of 8",
		"a: " + strings.Repeat("[", 50_000):                     "deeper than the limit of 8",
		"a: &a [[[[x]]]]\nb: [[[[*a]]]]":                        "deeper than the limit of 8",
		`{"a":[` + strings.Repeat("1,", 100) + "]}":             "limit of 100 keys",
		bomb: "limit of 100 keys",
		"a: &a " + strings.Repeat("x", 30<<10) + "\nb: [*a, *a]": "aliases written out",
	} {
		if _, err := document.Parse([]byte(text), limits); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.40q: got %v, want %q", text, err, says)
		}
	}
	if _, err := document.Parse([]byte("a: "+strings.Repeat("[", 7)+strings.Repeat("]", 7)), limits); err != nil {
		t.Errorf("at the depth limit: %v", err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("#", len(p))), nil }

func TestAnEndlessFileIsRefused(t *testing.T) {
	data, err := document.ReadAll(endless{}, 1<<10)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := document.Parse(data, document.Limits{Bytes: 1 << 10}); err == nil || !strings.Contains(err.Error(), "1 KiB") {
		t.Errorf("got %v", err)
	}
}

func TestInt(t *testing.T) {
	for text, want := range map[string]int64{"5": 5, " 5 ": 5, "5.0": 5, "1e6": 1e6, "1_000": 1000, "010": 10, "-3": -3} {
		if got, ok := document.Int(&yaml.Node{Value: text}); !ok || got != want {
			t.Errorf("Int(%q) = %d, %t", text, got, ok)
		}
	}
	for _, text := range []string{"", "1.5", "1,000", "1.000", "5s", "NaN", ".inf", "1e999", "99999999999999999999", "0x10"} {
		if got, ok := document.Int(&yaml.Node{Value: text}); ok {
			t.Errorf("Int(%q) = %d, want a refusal", text, got)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"task_id", "timeout_seconds", "title", "allowlist"}
	for key, want := range map[string]string{"taskId": "task_id", "timeout": "timeout_seconds", "titel": "title", "allow": "allowlist"} {
		if got, _ := document.Nearest(key, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", key, got, want)
		}
	}
}

// FuzzParse checks that whatever is read can be written as JSON, and that a JSON
// object means the same here as it does to encoding/json.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":["\ud83d\ude00",1.0,null,{}]}`, "a: &x [1]\nb: *x\n<<: {c: ! d}", "// c\n{\"a\":1,}", "\xff\xfea\x00"} {
		f.Add([]byte(seed))
	}
	decode := func(data []byte) (value map[string]any, err error) { return value, json.Unmarshal(data, &value) }
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := document.Parse(data, document.Limits{Bytes: 1 << 16, Nodes: 1000})
		if fault := new(problem.Problem); err != nil {
			if !errors.As(err, &fault) || fault.Cause == "" || fault.Fix == "" {
				t.Fatalf("not a fault with a fix: %v", err)
			}
			return
		}
		text, err := document.JSON(root)
		if err != nil || !json.Valid(text) {
			t.Fatalf("wrote %q, %v", text, err)
		}
		if want, err := decode(data); err == nil {
			if got, _ := decode(text); !cmp.Equal(got, want) {
				t.Fatalf("read %s", text)
			}
		}
	})
}
