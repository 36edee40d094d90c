package markdown

import (
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// People put a check into a sentence: "Lint: `a`", "Tests pass with `a`". They also
// quote commands: "The guide says: `a`". The words that show a quotation can only
// keep a command from running, and validation then says so.
var (
	endsInRun = lazyregexp.New(`(?i)\b` + runWord + `\s*$`)
	pointer   = lazyregexp.New(`(?i)(?:[:：]|\b(?:with|via|using|from|running|` + runWord + `))[\s*_]*$`)

	// withholds matches words that take back even an order to run.
	withholds = lazyregexp.New(`(?i)\b(?:not|never|no need|avoid|skip|without|instead|rather|unless|if|otherwise|example|e\.g|expect\w*|output|prints?|contains?|mentions?|says?|shows?|documents?|write)\b|n['’]t\b`)
	// quotes matches the further words that count where there is no such order.
	quotes = lazyregexp.New(`(?i)\b(?:ha(?:s|ve)|includes?|lists?|explains?|describes?|recommends?|warns?|tells?|messages?|text|no|fail\w*)\b|\b(?:is|are|reads?)\W*$`)
	// isSubject matches the words after a command that make it the subject of a remark.
	isSubject = lazyregexp.New(`(?i)^\W*` + modal + `(?:is|are|was|be|appears?|exists? in)\b|\b(?:not|never|no|fail\w*|documented|mentioned|described|listed)\b|n['’]t\b`)
	// cleanRun matches a wish for a pass that is put in the negative.
	cleanRun = lazyregexp.New(`(?i)(?:\bha(?:s|ve) )?\b(?:no|without|not)\s+(?:[\w/-]+\s+){0,2}(?:fail|error|warning|regression)\w*`)
)

// speaksOf reports whether the words before a command quote it, or doubt that it passes.
func speaksOf(before string) bool {
	before = cleanRun.ReplaceAllString(before, "")
	return withholds.MatchString(before) || quotes.MatchString(before)
}

// describes is speaksOf for the words after a command.
func describes(after string) bool {
	return noOutcome.MatchString(after) || isSubject.MatchString(cleanRun.ReplaceAllString(after, ""))
}

// pointsAt reports whether a text ends by naming the command after it as the way to do something.
func pointsAt(before string) bool {
	return pointer.MatchString(before) && !speaksOf(lastSentence(before))
}

func lastSentence(text string) string { return text[strings.LastIndex(text, ". ")+1:] }
