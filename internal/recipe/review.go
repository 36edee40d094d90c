package recipe

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// maxAsks bounds how often a review is asked for, while its answer is unclear.
const maxAsks = 2

// claim is something that a model is asked to judge, and its verdict.
type claim struct {
	ID, Text string
	verdict  string // "PASS", "FAIL", or "" if the answer was unclear
	evidence string
}

func (c claim) summary() string {
	text, _, _ := strings.Cut(c.Text, "\n")
	switch c.verdict {
	case "PASS":
		return fmt.Sprintf("%s holds (%s)", c.ID, text)
	case "FAIL":
		return fmt.Sprintf("%s does not hold (%s)", c.ID, text)
	}
	return fmt.Sprintf("%s has no clear verdict (%s)", c.ID, text)
}

type claims []claim

func (cs claims) String() string {
	var lines []string
	for _, c := range cs {
		lines = append(lines, strings.TrimSuffix(c.summary()+": "+c.evidence, ": "))
	}
	return strings.Join(lines, "\n")
}

func (r *Block) claims() (cs claims) {
	for i, criterion := range r.Criteria {
		cs = append(cs, claim{ID: fmt.Sprintf("C%d", i+1), Text: criterion})
	}
	for i, test := range r.Tests {
		cs = append(cs, claim{ID: fmt.Sprintf("T%d", i+1), Text: "a test exists for: " + test})
	}
	return cs
}

func requirementClaims(text string) (cs claims) {
	for _, entry := range Criteria(text) {
		cs = append(cs, claim{ID: entry.ID, Text: entry.Text})
	}
	if len(cs) == 0 && text != "" {
		cs = claims{{ID: "R1", Text: "all of requirements.md\n" + text}}
	}
	return cs
}

// reviews has the draft judged, and then the whole plan if this is its last
// block. It returns the claims that were found false. n counts the reviews from 1.
func (d *draft) reviews(ctx context.Context, n int) (claims, *plan.Outcome, error) {
	d.outcome.ModelJudged = nil
	objections, failure, err := d.review(ctx, fmt.Sprintf("review-%d", n), d.block.claims(), "")
	if err != nil || failure != nil || len(objections) > 0 || d.block.Sweep == nil {
		return objections, failure, err
	}
	requirements := d.block.Sweep.Requirements
	if requirements == "" {
		requirements, err = ReadRequirements(d.steps.Dir())
		if err != nil {
			return nil, &plan.Outcome{Why: fmt.Sprintf("%s cannot be read: %v", filepath.Join(d.steps.Dir(), "requirements.md"), err)}, nil
		}
	}
	return d.review(ctx, fmt.Sprintf("sweep-%d", n), requirementClaims(requirements), requirements)
}

// review asks a context that saw nothing of the work, and can change nothing.
func (d *draft) review(ctx context.Context, name string, asked claims, requirements string) (objections claims, _ *plan.Outcome, _ error) {
	if len(asked) == 0 {
		return nil, nil, nil
	}
	for ask := 1; ; ask++ {
		job := d.job(render("review", map[string]any{
			"Task": d.task.Job.Prompt, "Claims": asked, "Changed": d.changed, "Requirements": requirements, "Again": ask > 1,
		}), d.block.fullCheck(d.task))
		job.Edits, job.Allowlist = proto.EditsNone, nil
		result, err := d.steps.Job(ctx, fmt.Sprintf("%s-%d", name, ask), job)
		if err != nil {
			return nil, nil, err
		}
		if result.Status != proto.StatusPass {
			return nil, new(stopped(result, name)), nil
		}
		judged := readVerdicts(result.Answer, asked)
		objections = slices.DeleteFunc(slices.Clone(judged), func(c claim) bool { return c.verdict != "FAIL" })
		unclear := slices.IndexFunc(judged, func(c claim) bool { return c.verdict == "" })
		if unclear >= 0 && len(objections) == 0 && ask < maxAsks {
			continue
		}
		for _, c := range judged {
			d.outcome.ModelJudged = append(d.outcome.ModelJudged, c.summary())
		}
		d.outcome.Facts[name] = judged.String()
		if unclear >= 0 && len(objections) == 0 { // no change to the code would mend that
			return nil, &plan.Outcome{Why: "the review's answer was unclear, which counts as a failure: " + judged[unclear].summary(), Output: result.Answer}, nil
		}
		for i, c := range objections {
			if requirements != "" {
				objections[i].evidence += "\n" + c.Text
			}
		}
		return objections, nil, nil
	}
}
