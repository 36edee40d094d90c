package lineage

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// JobTrailer starts the line of a commit message that names its job.
const JobTrailer = "Code-Runner-Job: "

const (
	taskTrailer   = "Code-Runner-Task: "
	revertTrailer = "Code-Runner-Revert: "
	revertsLine   = "This reverts commit "
)

// reserved matches the lines of a user's text that could pass for ours, or that
// end the search for trailers.
var reserved = lazyregexp.New(`(?im)^(Code-Runner-|---(\s|$)|# -+ >8)`)

// Message is the commit message of a job: its own text, then our trailers, which
// join any that the text ends in.
func Message(words, jobID, taskID string) string {
	words = text.WithoutControls(words)
	words = reserved.ReplaceAllString(cmp.Or(strings.TrimSpace(words), "Task "+taskID), "> $0")
	gap := "\n\n"
	if endsInTrailers(words) {
		gap = "\n"
	}
	return fmt.Sprintf("%s%s%s%s\n%s%s\n", words, gap, JobTrailer, jobID, taskTrailer, taskID)
}

var (
	paragraphBreak = lazyregexp.New(`\n[ \t]*\n`)
	trailerLine    = lazyregexp.New(`^[A-Za-z0-9-]+[ \t]*:`)
	gitsOwnTrailer = lazyregexp.New(`^(Signed-off-by: |\(cherry picked from commit )`)
)

// endsInTrailers follows git-interpret-trailers(1). The last paragraph, if it is not the
// subject, is a block of trailers if it has nothing else, or if a quarter of its
// lines are trailers and git writes one of them itself.
func endsInTrailers(text string) bool {
	paragraphs := paragraphBreak.Split(text, -1)
	if len(paragraphs) == 1 {
		return false
	}
	var trailers, others int
	var byGit, inTrailer bool
	for line := range strings.SplitSeq(paragraphs[len(paragraphs)-1], "\n") {
		switch {
		case strings.TrimSpace(line) == "", line[0] == '#':
			inTrailer = false
		case inTrailer && (line[0] == ' ' || line[0] == '\t'): // the trailer goes on
		case trailerLine.MatchString(line) || gitsOwnTrailer.MatchString(line):
			trailers++
			inTrailer = true
			byGit = byGit || gitsOwnTrailer.MatchString(line)
		default:
			others++
			inTrailer = false
		}
	}
	return trailers > 0 && (others == 0 || byGit && 3*trailers >= others)
}

// RevertMessage is the message of the commit that undoes another, whose own is original.
func RevertMessage(commit, original, why string) string {
	subject, _, _ := strings.Cut(original, "\n")
	return fmt.Sprintf("Revert \"%s\"\n\n%s%s.\n%s\n\n%s%s\n", subject, revertsLine, commit, why, revertTrailer, JobOf(original))
}

// JobOf returns the id in a [Message].
func JobOf(message string) string {
	_, trailers, _ := strings.Cut(message, "\n"+JobTrailer)
	jobID, _, _ := strings.Cut(trailers, "\n")
	return jobID
}
