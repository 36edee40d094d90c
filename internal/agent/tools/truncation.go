package tools

import (
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/text"
)

// maxUnseenBytes is the largest file that a model may replace without having seen any of it.
const maxUnseenBytes = 4 << 10

// checkRewrite refuses a file's new content if it drops lines that the model has not seen, as
// it does when the model takes an excerpt for the whole. A model that gives back nine in ten
// of those lines, the last among them, has learnt them in some other way, and may change the rest.
func (s *Shown) checkRewrite(name, old, content string) error {
	v := s.viewOf(name, old)
	if len(old) <= maxUnseenBytes && !s.mayTakePartForWhole(name, v) {
		return nil
	}
	spare := map[string]int{} // the new lines that no seen line accounts for
	for _, line := range bareLines(content) {
		spare[line]++
	}
	var unseen []string
	for i, line := range v.lines {
		if v.seen[i] {
			spare[line]--
		} else if line != "" && !s.printed[line] {
			unseen = append(unseen, line)
		}
	}
	lost, endLost := 0, false
	for _, line := range unseen {
		spare[line]--
		endLost = spare[line] < 0
		if endLost {
			lost++
		}
	}
	if lost*10 <= len(unseen) && !endLost {
		return nil
	}
	how := "Use edit_file"
	if s.PlainText {
		how = "Use a SEARCH/REPLACE block"
	}
	return fmt.Errorf("writing it whole would drop %s that you have not seen. %s for the part that changes, or read all of it first", text.Count(lost, "line"), how)
}

// mayTakePartForWhole reports whether the model has seen something of a file, or writes in
// plain text, where it may give a mere snippet under the name of any file that is not short.
func (s *Shown) mayTakePartForWhole(name string, v *view) bool {
	const shortFile, tellingLine = 20, 12 // lines; bytes
	wasPrinted := func(line string) bool { return len(line) >= tellingLine && s.printed[line] }
	return s.files[name] != nil || s.PlainText && len(v.lines) > shortFile || slices.ContainsFunc(v.lines, wasPrinted)
}
