package lineage

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const (
	jobTrailer    = "Code-Runner-Job: "
	taskTrailer   = "Code-Runner-Task: "
	revertTrailer = "Code-Runner-Revert: "
	revertsLine   = "This reverts commit "
)

// reserved matches the lines of a user's text that could pass for ours, or that
// end the search for trailers.
var reserved = regexp.MustCompile(`(?im)^(Code-Runner-|---(\s|$)|# -+ >8)`)

// Message is the commit message of a job: its own text, then our trailers.
func Message(text, jobID, taskID string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	text = reserved.ReplaceAllString(cmp.Or(strings.TrimSpace(text), "Task "+taskID), "> $0")
	return fmt.Sprintf("%s\n\n%s%s\n%s%s\n", text, jobTrailer, jobID, taskTrailer, taskID)
}

// RevertMessage is the message of the commit that undoes another, whose own is original.
func RevertMessage(commit, original, why string) string {
	subject, _, _ := strings.Cut(original, "\n")
	return fmt.Sprintf("Revert \"%s\"\n\n%s%s.\n%s\n\n%s%s\n", subject, revertsLine, commit, why, revertTrailer, jobOf(original))
}

// jobOf returns the id in a [Message].
func jobOf(message string) string {
	_, trailers, _ := strings.Cut(message, "\n"+jobTrailer)
	jobID, _, _ := strings.Cut(trailers, "\n")
	return jobID
}
