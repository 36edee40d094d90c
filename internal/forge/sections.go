package forge

import (
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// maxBodyBytes is below GitHub's 65,536 characters, which is the lowest limit.
const maxBodyBytes = 65_000

// Section is a part of a description that one job wrote. Comments that a page does not
// show mark its ends, so that later jobs can tell it from what people wrote.
type Section struct {
	ID   string // without white space
	Text string
}

const sectionEnd = "<!-- /code-runner -->"

var sectionStart = lazyregexp.New(`<!-- code-runner \S+ -->`)

func (s Section) start() string { return "<!-- code-runner " + s.ID + " -->" }

// withSections adds those sections that a description lacks to its end. To make room it
// drops later jobs' sections, oldest first, but never the first task and its job. If that
// is not enough, it returns the description as it was, and false.
func withSections(original string, sections []Section) (string, bool) {
	body, added := original, ""
	for _, s := range sections {
		if !strings.Contains(body, s.start()) {
			added += "\n\n" + s.start() + "\n\n" + strings.TrimSpace(s.Text) + "\n\n" + sectionEnd
		}
	}
	if added == "" {
		return original, true
	}
	for len(body)+len(added) > maxBodyBytes {
		shorter := withoutSection(body, 2)
		if shorter == body {
			return original, false
		}
		body = shorter
	}
	if body == "" {
		return strings.TrimSpace(added), true
	}
	return body + added, true
}

// withoutSection removes the section with an index, if both its marks are still there.
func withoutSection(body string, index int) string {
	starts := sectionStart.FindAllStringIndex(body, index+2)
	if len(starts) <= index {
		return body
	}
	from, limit := starts[index][0], len(body)
	if len(starts) > index+1 {
		limit = starts[index+1][0]
	}
	length := strings.Index(body[from:limit], sectionEnd)
	if length < 0 {
		return body
	}
	return strings.TrimSuffix(body[:from], "\n\n") + body[from+length+len(sectionEnd):]
}
