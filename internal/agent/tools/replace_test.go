package tools

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/text"
)

func TestReplaceOnce(t *testing.T) {
	for name, test := range map[string]struct{ text, old, new, want string }{
		"part of a line":       {"a := 1 + 2\n", "+", "-", "a := 1 - 2\n"},
		"LF text, CRLF file":   {"a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\nz\n", "x\r\ny\r\nz\r\nc\r\n"},
		"CRLF text, LF file":   {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		"mixed endings":        {"a\nb\r\nc\nd\r\n", "b", "x\ny", "a\nx\r\ny\r\nc\nd\r\n"},
		"no last line break":   {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"BOM and Latin-1":      {text.BOM + "  a\nb \xe9\n", "\ta", "\tx", text.BOM + "  x\nb \xe9\n"},
		"indentation left off": {"def f():\n    if a:\n        b\n", "if a:\n    b\n", "if a:\n    if c:\n        d\n", "def f():\n    if a:\n        if c:\n            d\n"},
		"spaces for tabs":      {"{\n\tif a {\n\t\tb\n\t}\n}\n", "    if a {\n        b\n    }", "    if a {\n        for {\n            c\n        }\n    }", "{\n\tif a {\n\t\tfor {\n\t\t\tc\n\t\t}\n\t}\n}\n"},
		"stepping out":         {"if a:\n    b\n", "        b", "        b\n    c", "if a:\n    b\nc\n"},
		"trailing space":       {"a  \r\nb\r\n", "a\nb", "c", "c\r\n"},
		"deleting lines":       {"a\n\tb\nc\n", "  b\n", "", "a\nc\n"},
		"exact beats loose":    {"\ta\n  a\n", "\ta", "\tb", "\tb\n  a\n"},
	} {
		if got, err := replaceOnce(test.text, test.old, test.new); err != nil || got != test.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, test.want)
		}
	}
}

func TestReplaceOnceExplainsARefusal(t *testing.T) {
	const text = "func a() {\n\treturn 1\n}\n\nfunc b() {\n\treturn 1\n}\n\nvar total = price * count\n"
	for old, want := range map[string][]string{
		"return 1":                  {"more than one place", "At line 2:", "At line 6:\n```\nfunc b() {"},
		"    return 1\n  }":         {"At line 2:", "At line 6:"},
		"var total = price + count": {"not in it", "from line 8", "price * count"},
		"zebra":                     {"Nothing in it is close"},
		" \n":                       {"blank"},
	} {
		_, err := replaceOnce(text, old, "x")
		if err == nil {
			t.Fatalf("%q was replaced", old)
		}
		for _, part := range want {
			if !strings.Contains(err.Error(), part) {
				t.Errorf("%q is not in:\n%s", part, err)
			}
		}
	}
	if _, err := replaceOnce("aaa", "aa", "b"); err == nil {
		t.Error("overlapping places are two places")
	}
}

// An edit of the middle leaves the bytes before and after it alone.
func FuzzReplaceOnce(f *testing.F) {
	f.Add("a\r\n\tb\r\n", "  b", "c\n d")
	f.Add("x\r\r\n y\n", "\n\ny \n", "")
	f.Fuzz(func(t *testing.T, middle, old, replacement string) {
		const before, after = text.BOM + "\xe9\r\n\xe9\n", "\n\xe8\r\n"
		got, err := replaceOnce(before+middle+after, old, replacement)
		if err != nil || strings.IndexByte(old, 0xe9) >= 0 || strings.IndexByte(old, 0xe8) >= 0 {
			return
		}
		if !strings.HasPrefix(got, strings.TrimSuffix(before, "\n")) || !strings.HasSuffix(got, after[1:]) {
			t.Errorf("got %q", got)
		}
	})
}
