package forge

import (
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// gap is a space with no width. It ends what a forge would read as one word.
const gap = "\u200b"

// triggers match what a forge acts on. A gap goes between each one's two groups.
var triggers = []*lazyregexp.Regexp{
	lazyregexp.New(`((?:^|[^A-Za-z0-9])@)([^\s\x{200b}])`),                                // a mention, but not a mail address
	lazyregexp.New(`([#!])(\d)`),                                                          // an issue or a pull request
	lazyregexp.New(`(?i)(\b(?:GH|GL)-|\[(?:issue|work_item):)(\w)`),                       // other names for an issue
	lazyregexp.New(`(?i)(/(?:issues|pulls?|merge_requests|work_items|incident)/)([\d%])`), // its URL
	// An outside tracker's issue, such as ABC-1, after a word that closes it.
	lazyregexp.New(`(\b(?i:(?:clos|fix|resolv|implement|reopen)\w*:?\s+(?:issues?\s+)?)[A-Z][A-Z0-9_]*-)(\d)`),
	lazyregexp.New(`(&)((?:commat|num|excl|sol);|#[xX])`), // one of those signs as an HTML entity
	lazyregexp.New(`(?m)(^[ \t]*)(/[A-Za-z])`),            // a quick action
	lazyregexp.New(`(<!)(--)`),                            // the mark of a section
}

// Inert returns a text that reads as before, but mentions nobody, refers to no issue and
// runs no quick action. It does not rely on Markdown's code blocks, since titles and commit
// messages have none, and GitLab closes issues from within them.
func Inert(s string) string {
	s = text.WithoutControls(s)
	for _, trigger := range triggers {
		for trigger.MatchString(s) { // one match may have taken the first character of the next
			s = trigger.ReplaceAllString(s, "${1}"+gap+"${2}")
		}
	}
	return s
}
