package forge

import (
	"fmt"
	"strings"
	"testing"
)

func TestInert(t *testing.T) {
	for _, want := range []string{ // each | stands for a gap
		"@|bob, (@|org/team), _@|x_ and @|@|all @|@|@|a",
		"Fixes #|1, o/r#|2, !|3, GH-|4, gl-|5 and [issue:|6]",
		"closes https://example.com/o/r/issues/|7 https://example.com/o/r/-/merge_requests/|8",
		"Resolves: issue ABC-|12",
		"&#|64;bob &|commat;bob &|#x40;bob",
		"|/close\n```\n  |/merge now",
		"<!|-- /code-runner -->",
		"A <a@example.com> reads UTF-8 in C# and a/b! # Title @ home",
	} {
		text := strings.ReplaceAll(want, "|", "")
		equal(t, text, strings.ReplaceAll(Inert(text), gap, "|"), want)
		equal(t, "twice", Inert(Inert(text)), Inert(text))
	}
	equal(t, "control characters", Inert("\r/cl\x00ose #\x1b1"), gap+"/close #"+gap+"1")
}

func TestADescriptionKeepsWithinItsLimit(t *testing.T) {
	section := func(n int) []Section {
		return []Section{{"task", "The task"}, {fmt.Sprint("job-", n), fmt.Sprintf("[job %d]%s", n, strings.Repeat("é", 5000))}}
	}
	body := "Above."
	for n := range 20 {
		next, complete := withSections(body, section(n))
		again, _ := withSections(next, section(n))
		equal(t, "complete, small and stable", [3]bool{complete, len(next) <= maxBodyBytes, again == next}, [3]bool{true, true, true})
		body = next + fmt.Sprintf("\r\nBelow %d.", n)
	}
	for part, want := range map[string]int{"Above.": 1, "The task": 1, "[job 0]": 1, "[job 1]": 0, "[job 18]": 1, "[job 19]": 1, "Below ": 20} {
		equal(t, part, strings.Count(body, part), want)
	}

	full := strings.Repeat("x", maxBodyBytes-100)
	same, complete := withSections(full, section(0))
	equal(t, "a description that people have filled", [2]bool{same == full, complete}, [2]bool{true, false})
}
