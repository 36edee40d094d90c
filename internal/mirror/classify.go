package mirror

import (
	"strings"

	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
)

// What git and its hosts say when an update fails, in lower case.
var (
	// A ref's status, when the fault lies with another ref of the same push.
	otherRefPhrases = []string{"atomic push fail", "atomic transaction failed"}

	// A ref's status, when a rule refuses it. Any other refusal may be an outage.
	rulePhrases = []string{
		"hook declined", "push declined", "protected", "prohibited", "denied", "deny ", "not allowed", "not permitted",
		"permission", "refusing to", "funny ref", "currently checked out", "tf401027", "tf402455",
	}

	// Git's own words, when it may push nothing at all, or nothing in this way.
	accessPhrases = []string{
		"does not support --atomic", "denied", "error: 403", "not allowed", "not enabled", "authentication failed", "could not read username",
	}

	lockPhrase      = ".lock': file exists"
	nameClashPhrase = "exists; cannot create"
)

// refusedStatus returns the status that says why a push failed, from its porcelain
// report. That is the branch's own, unless it only fell with the turn ref.
func refusedStatus(report string) string {
	refused := ""
	for line := range strings.SplitSeq(report, "\n") {
		fields := strings.Split(line, "\t") // flag, refspec, status
		if len(fields) != 3 || fields[0] != "!" || text.HasAny(strings.ToLower(fields[2]), otherRefPhrases...) {
			continue
		}
		refused = fields[2]
		if strings.Contains(fields[1], ":"+headsPrefix) {
			break
		}
	}
	return refused
}

// classify says what can be done about a failed update, from the status of the
// ref at fault, if git gave one, and from git's other output.
func classify(status, output string) problem.Code {
	status, output = strings.ToLower(status), strings.ToLower(output)
	byRemote := strings.HasPrefix(status, "[remote rejected]")
	switch {
	case strings.Contains(output+status, lockPhrase):
		return Locked
	case strings.Contains(output+status, nameClashPhrase):
		return Rejected
	case strings.Contains(output+status, "cannot lock ref"): // it is no longer what we expected
		return Unavailable
	case byRemote && text.HasAny(status, rulePhrases...):
		return Rejected
	case byRemote:
		return Declined
	case status == "" && strings.HasPrefix(output, "git push") && text.HasAny(output, accessPhrases...):
		return Rejected
	}
	return Unavailable
}

// updateProblem words a failed update. Git's own words name any lock file.
func updateProblem(name string, code problem.Code, words string) error {
	switch code {
	case Rejected:
		return problem.New(code, "land on a target_branch that this host may push to, or give its git credentials the right", "%s rejected the push (%s)", name, words)
	case Locked:
		return problem.New(code, "if no git command is running there, delete that lock file", "%s is locked (%s)", name, words)
	}
	return problem.New(code, tryAgain, "cannot write to %s (%s)", name, words)
}
