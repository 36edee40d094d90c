package recipe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// maxAsks bounds how often a review is asked for, while its answer is unclear.
const maxAsks = 2

// noCheck stands in for the check of a review that must run whatever else has failed.
var noCheck = proto.Check{Command: "echo ready", Assertion: []string{"contains:ready"}}

// claim is something that a model is asked to judge, and its verdict.
type claim struct {
	ID, Text string
	verdict  string // Pass, Fail, or "" if the answer was unclear
	evidence string
}

func (c claim) summary() string {
	text, _, _ := strings.Cut(c.Text, "\n")
	switch c.verdict {
	case Pass:
		return fmt.Sprintf("%s holds (%s)", c.ID, text)
	case Fail:
		return fmt.Sprintf("%s does not hold (%s)", c.ID, text)
	}
	return fmt.Sprintf("%s has no clear verdict (%s)", c.ID, text)
}

func (c claim) String() string { return strings.TrimSuffix(c.summary()+": "+c.evidence, ": ") }

type claims []claim

func (cs claims) each(word func(claim) string) (lines []string) {
	for _, c := range cs {
		lines = append(lines, word(c))
	}
	return lines
}

func (cs claims) summaries() []string { return cs.each(claim.summary) }

func (cs claims) String() string { return strings.Join(cs.each(claim.String), "\n") }

// inFull is String with the rest of each claim's text, for a context that must mend them.
func (cs claims) inFull() string {
	return strings.Join(cs.each(func(c claim) string {
		_, rest, _ := strings.Cut(c.Text, "\n")
		return strings.TrimSpace(c.String() + "\n" + rest)
	}), "\n")
}

// objections returns the claims that were found false.
func (cs claims) objections() claims {
	return slices.DeleteFunc(slices.Clone(cs), func(c claim) bool { return c.verdict != Fail })
}

// review is what a reviewer is shown: either a task and the files that it changed, or requirements.md.
type review struct {
	Task                  string
	Changed               []string
	Heading, Requirements string

	Claims claims
	Again  bool // an earlier answer was unclear
}

// ask has the claims judged on the job's base, by a context that saw nothing of the
// work and can change nothing. The job's check must pass there. The failure is one
// that no change to the code would mend, as when an answer stays unclear.
func (r review) ask(ctx context.Context, steps plan.Steps, name string, job proto.Job) (judged claims, failure *plan.Outcome, _ error) {
	if len(r.Claims) == 0 {
		return nil, nil, nil
	}
	job.Role = proto.RoleReview
	job.Edits, job.Allowlist = proto.EditsNone, nil
	job.ApplyToSource, job.CommitOnSuccess = false, nil
	job.BlindTests, job.BlindAttempts = nil, 0
	for n := 1; ; n++ {
		r.Again = n > 1
		job.Prompt = render("review", r)
		result, err := steps.Job(ctx, fmt.Sprintf("%s-%d", name, n), job)
		if err != nil {
			return nil, nil, err
		}
		if result.Status != proto.StatusPass {
			return nil, new(stopped(result, name)), nil
		}
		judged = readVerdicts(result.Answer, r.Claims)
		unclear := slices.IndexFunc(judged, func(c claim) bool { return c.verdict == "" })
		switch {
		case unclear < 0 || len(judged.objections()) > 0:
			return judged, nil, nil
		case n == maxAsks:
			return judged, &plan.Outcome{Why: "the review's answer was unclear, which counts as a failure: " + judged[unclear].summary(), Output: result.Answer}, nil
		}
	}
}
