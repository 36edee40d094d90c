package tools

import (
	"fmt"
	"strings"
	"testing"
)

// numbered returns lines first to last of a file in which no two are alike.
func numbered(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&lines, "value_%03d = compute()\n", n)
	}
	return lines.String()
}

func TestARewriteCannotDropWhatWasNotSeen(t *testing.T) {
	file := numbered(1, 100)
	zeros := strings.Repeat("0\n", 100)
	edited := "inserted\n" + numbered(1, 14) + "changed\n" + numbered(16, 100)
	for name, test := range map[string]struct {
		shownAs, now, content string // the file when it was shown, at present, and as the model writes it
		pages                 [][2]int
		printed               string
		plainText, refused    bool
	}{
		"an excerpt as the whole":    {shownAs: file, now: file, pages: [][2]int{{10, 20}}, content: numbered(10, 20), refused: true},
		"all but the last line":      {shownAs: file, now: file, pages: [][2]int{{1, 99}}, content: numbered(1, 99), refused: true},
		"most of the unseen lines":   {shownAs: file, now: file, pages: [][2]int{{1, 10}}, content: numbered(1, 95), refused: true},
		"a hole in the unseen lines": {shownAs: file, now: file, pages: [][2]int{{1, 10}}, content: numbered(1, 60) + numbered(80, 100), refused: true},
		"lines that are all alike":   {shownAs: zeros, now: zeros, pages: [][2]int{{1, 60}}, content: zeros[:120], refused: true},
		"an excerpt, after edits":    {shownAs: file, now: edited, pages: [][2]int{{10, 20}}, content: numbered(10, 20), refused: true},
		"named, but not shown":       {shownAs: file, now: file, pages: [][2]int{{0, 0}}, content: "new\n", refused: true},
		"what head printed":          {now: file, printed: numbered(1, 10), content: numbered(1, 10), refused: true},
		"what grep -n printed":       {now: file, printed: "a.py:7:" + numbered(7, 7), content: "new\n", refused: true},
		"a snippet in plain text":    {now: file, plainText: true, content: "new\n", refused: true},
		"a large file, never shown":  {now: numbered(1, 300), content: "new\n", refused: true},
		"one long line, never shown": {now: strings.Repeat("x", 5000) + "\n", plainText: true, content: "new\n", refused: true},

		"shown whole":                {shownAs: file, now: file, pages: [][2]int{{1, 100}}, content: "new\n"},
		"shown whole, then edited":   {shownAs: file, now: edited, pages: [][2]int{{1, 100}}, content: "new\n"},
		"read page by page":          {shownAs: file, now: file, pages: [][2]int{{1, 50}, {51, 100}}, content: "new\n"},
		"printed whole":              {shownAs: file, now: file, pages: [][2]int{{1, 5}}, printed: file, content: "new\n"},
		"only seen lines are gone":   {shownAs: file, now: file, pages: [][2]int{{1, 50}}, content: numbered(51, 100)},
		"one unseen line is changed": {shownAs: file, now: file, pages: [][2]int{{1, 5}}, content: edited},
		"a short file in plain text": {now: numbered(1, 5), plainText: true, content: "new\n"},
		"a small file, never shown":  {now: file, content: "new\n"},
		"a new file":                 {plainText: true, content: "new\n"},
	} {
		shown := Shown{PlainText: test.plainText}
		for _, page := range test.pages {
			shown.add("a.py", test.shownAs, page[0], page[1])
		}
		shown.addOutput(test.printed)
		if err := shown.checkRewrite("a.py", test.now, test.content); (err != nil) != test.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPlainTextAboutAnExcerpt(t *testing.T) {
	part := numbered(10, 14)
	changed := numbered(10, 11) + "changed\n" + numbered(13, 14)
	reader := textReader{
		files: []string{"a.py"}, closed: true, shown: Window("a.py", part, 10, 14, 100).String(),
		read: func(string) ([]byte, error) { return []byte(numbered(1, 100)), nil },
	}
	edit := "edit_file a.py 0-0 " + strings.TrimSpace(part) + strings.TrimSpace(changed)
	for reply, want := range map[string]string{
		"a.py\n```\n" + changed + "```":                      edit,
		"a.py (lines 10-14 of 100)\n```\n" + changed + "```": edit,
		"```python\n" + changed + "```":                      edit,
		"a.py\n```\nother\n```":                              "write_file a.py 0-0 other\n",
		"READ: a.py (lines 15-40 of 100)":                    "read_file a.py 15-40 ",
	} {
		var got []string
		for _, call := range reader.calls(reply) {
			a, _ := readArguments(call)
			got = append(got, fmt.Sprintf("%s %s %d-%d %s", call.Name, a.Path, a.StartLine, a.EndLine, a.Content+a.OldText+a.NewText))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q: got %q, want %q", reply, got, want)
		}
	}
}
