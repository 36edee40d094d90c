package deliver

import (
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// isForgeTrouble reports whether an error comes from the forge's API, or from git's traffic with it.
func isForgeTrouble(err error) bool {
	codes := []problem.Code{forge.Unusable, forge.Unavailable, mirror.Unusable, mirror.Unavailable, mirror.Declined, mirror.Rejected, mirror.Locked}
	return slices.Contains(codes, problem.CodeOf(err))
}

// RetryCommand is what finishes a job whose change has passed but has no pull request.
func RetryCommand(jobID string) string { return "code-runner retry " + jobID }

// Unfinished ends a job whose journal has a pull request that this host can do nothing about.
func Unfinished(jobID string, e journal.Entry, cause error) Outcome {
	return proposed(e).unfinished(jobID, cause, "")
}

// unfinished ends a job whose change is good, but was kept from its pull request. byHand
// is the page on which a person could open that, if one is known.
func (o Outcome) unfinished(jobID string, cause error, byHand string) Outcome {
	found := problem.From(cause)
	finish := "run " + RetryCommand(jobID)
	state := "The change passed its definition of done, but was not pushed"
	switch record := o.Offer.Record; {
	case record != nil && record.Pushed && o.Offer.Pull != nil:
		state = fmt.Sprintf("Commit %s passed its checks and is in %s, whose description could not be updated", record.Commit, o.Offer.Pull.URL)
	case record != nil && record.Pushed:
		state = fmt.Sprintf("Commit %s passed its checks and is on %s, but its pull request is not known to have been opened or updated", record.Commit, record.Head)
		if byHand != "" {
			finish += ", or, if there is none, open it by hand at " + byHand
		}
		o = o.lastSeenOnHead()
	case record != nil:
		state = fmt.Sprintf("The change passed its checks, but is not known to have reached %s", record.Head)
	}

	reason := proto.ReasonForgeUnavailable
	if found.Code == mirror.Rejected {
		reason = proto.ReasonPushRejected
	}
	c := correction.New(proto.StageLanding, reason, fmt.Sprintf("%s. %s To finish, %s", state, text.Sentence(found.Cause), finish))
	c.Errors = []proto.FieldError{{Field: "pull_request", Error: found.Cause, Fix: remedy(found) + finish}}
	c.Evidence.Commit = o.Landing.Fate.Commit
	if record := o.Offer.Record; record != nil && record.Pushed { // the same job would find its check green on the branch
		c.Retryable = false
		correction.Propose(c, map[string]any{"baseline": proto.BaselineAny, "edits": proto.EditsOptional})
	}
	return o.stopped(c)
}

// remedy is what must come before a retry. The usual fixes for an outage say to submit the job again.
func remedy(found *problem.Problem) string {
	if slices.Contains([]problem.Code{forge.Unusable, mirror.Unusable, mirror.Rejected}, found.Code) {
		return found.Fix + "; then "
	}
	return "once the forge works again, "
}

// lastSeenOnHead lets the result name a pushed commit although its branch could not be read afterwards.
func (o Outcome) lastSeenOnHead() Outcome {
	if o.Landing.Fate.State == lineage.NeverLanded {
		commit := o.Offer.Record.Commit
		o.Landing = Landing{
			Candidate: lineage.Candidate{Commit: commit, Landed: true}, Tested: commit, Tip: commit,
			Fate: lineage.Fate{State: lineage.Standing, Tip: commit, Commit: commit},
		}
	}
	return o
}

func closedMeanwhile(jobID string, pull forge.Pull, fate string) *proto.CourseCorrection {
	c := conflict("The pull request %s was closed or merged during the job, and no other was opened. %s", pull.URL, fate)
	c.Errors = []proto.FieldError{{Field: "pull_request", Error: pull.URL + " is no longer open", Fix: "for a new one, run " + RetryCommand(jobID)}}
	c.Retryable = false
	return c
}

func headChanged(jobID string, record *journal.PullRequest) *proto.CourseCorrection {
	c := conflict("Commit %s passed its checks, but someone has since rewritten, undone or deleted it on %s, so the job did not propose it.", record.Commit, record.Head)
	c.Errors = []proto.FieldError{{Field: "target_branch", Error: record.Head + " no longer has the job's commit", Fix: "if the change is still wanted, run " + RetryCommand(jobID)}}
	c.Retryable = false
	return c
}
