package text_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/text"
)

func TestWording(t *testing.T) {
	for name, test := range map[string]struct{ got, want string }{
		"Clip at the limit":          {text.Clip("abc", 3), "abc"},
		"Clip inside a character":    {text.Clip("aéb", 2), "a…"},
		"Fit counts its dots":        {text.Fit("abcdefg", 6), "abc..."},
		"Fit inside a character":     {text.Fit("aébcde", 5), "a..."},
		"Fit marks an invalid byte":  {text.Fit("a\xe9", 9), "a\ufffd"},
		"OneLine":                    {text.OneLine(" a\r\n\tb\x00c "), "a b c"},
		"Fenced":                     {text.Fenced("go", "a\n\n"), "```go\na\n```"},
		"Fenced around a fence":      {text.Fenced("", "````"), "``````\n````\n``````"},
		"List of none":               {text.List(nil), ""},
		"List of five":               {text.List(strings.Fields("a b c d e")), "a, b, c, d, e"},
		"List of more":               {text.List(strings.Fields("a b c d e f g")), "a, b, c, d, e and 2 more"},
		"List of a long item":        {text.List([]string{strings.Repeat("x", 300)}), strings.Repeat("x", 197) + "..."},
		"ListFirst":                  {text.ListFirst(1, []string{"a", "b"}, strings.ToUpper), "A and 1 more"},
		"Count of one":               {text.Count(1, "round"), "1 round"},
		"Count of none":              {text.Count(0, "round"), "0 rounds"},
		"StripANSI of colours":       {text.StripANSI("\x1b[1;31mé\x1b(B\x1b[m\tx\r\n"), "é\tx\r\n"},
		"StripANSI of a link":        {text.StripANSI("\x1b]8;;file:///a\x1b\\a\x1b]8;;\a"), "a"},
		"StripANSI of an open title": {text.StripANSI("a\x1b]0;title\nFAIL\n"), "a\nFAIL\n"},
		"StripANSI beside Latin-1":   {text.StripANSI("\x1b[31mcaf\xe9\x1b[0m \x9dFAIL"), "caf FAIL"},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %q, want %q", name, test.got, test.want)
		}
	}
}

func TestEncodings(t *testing.T) {
	for name, test := range map[string]struct {
		data, want string
		marked     bool // the text can be had without guessing
		damage     int
	}{
		"empty":             {"", "", true, -1},
		"UTF-8":             {"\xef\xbb\xbfé", text.BOM + "é", true, -1},
		"Latin-1":           {"caf\xe9", "caf\xe9", true, -1},
		"one stray NUL":     {"abc\x00def", "abc\x00def", true, -1},
		"UTF-16LE":          {"\xff\xfea\x00\x3d\xd8\x00\xde", text.BOM + "a😀", true, -1},
		"UTF-16BE":          {"\xfe\xff\x00\xe9\xff\xfd", text.BOM + "é\ufffd", true, -1},
		"UTF-32LE":          {"\xff\xfe\x00\x00a\x00\x00\x00", text.BOM + "a", true, -1},
		"UTF-32BE":          {"\x00\x00\xfe\xff\x00\x00\x00a", text.BOM + "a", true, -1},
		"UTF-16LE, no mark": {"a\x00b\x00", "ab", false, -1},
		"UTF-16BE, no mark": {"\x00a\x00b", "ab", false, -1},
		"UTF-32LE, no mark": {"a\x00\x00\x00", "a", false, -1},
		"UTF-32BE, no mark": {"\x00\x00\x00a", "a", false, -1},
		"half a pair":       {"\xff\xfe\x00\xd8a\x00", text.BOM + "\ufffda", true, 2},
		"cut short":         {"\xff\xfea\x00b", text.BOM + "a\ufffd", true, 4},
		"beyond Unicode":    {"\xff\xfe\x00\x00\x00\x00\x11\x00", text.BOM + "\ufffd", true, 4},
	} {
		data := []byte(test.data)
		encoding := text.Detect(data)
		if got := encoding.Decode(data); got != test.want || encoding.Damage(data) != test.damage {
			t.Errorf("%s: got %q, with damage at %d", name, got, encoding.Damage(data))
		}
		if got := encoding.Encode(test.want); test.damage < 0 && string(got) != test.data {
			t.Errorf("%s: it comes back as %q", name, got)
		}
		if got := text.ByMark(data).Decode(data); (got == test.want) != test.marked {
			t.Errorf("%s: by its mark it is %q", name, got)
		}
	}
}
