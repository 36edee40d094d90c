package deliver

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// These bound a description's parts, in bytes. It must fit a journal entry, and leave room for later jobs.
const (
	longestTitle = 240 // the forges take 255 characters, with a draft's prefix
	longestTask  = 8000
	longestList  = 4000
	longestItem  = 600
)

// describe writes all that a commit's pull request and status will say.
func (p PullRequest) describe(c *contract.Contract, out Outcome, commit string, adds bool) journal.PullRequest {
	job := c.Job
	d := description{job: job, conceal: p.Conceal}
	return journal.PullRequest{
		Repo: git.Redact(job.Repo), Head: p.Head.Name, Base: c.Start.Branch, Commit: commit, Adds: adds,
		Title:  d.inert(cmp.Or(job.PullRequest.Title, job.Title, job.TaskID), longestTitle),
		Draft:  job.PullRequest.Draft,
		Task:   "## Task\n\n" + d.block(job.Prompt, longestTask),
		Report: d.report(commit, out, p.Head.Progress.Warnings(), p.Head.Progress.Spent()),
		Status: d.status(out.Blind),
	}
}

// description words a job for those who review it. Whatever a user, a model or a test wrote goes through inert.
type description struct {
	job     proto.Job
	conceal func(string) string
}

func (d description) inert(s string, limit int) string {
	return text.Fit(forge.Inert(d.conceal(strings.TrimSpace(text.Plain(s)))), limit)
}

// block keeps a text's Markdown and HTML from being shown as ours, or from loading anything.
func (d description) block(s string, limit int) string {
	return strings.TrimSpace(text.Fenced("text", d.inert(s, limit)))
}

// list is a block with a line for each item that fits, and a count of the rest.
func (d description) list(items []string) string {
	var lines strings.Builder
	for i, item := range items {
		if lines.Len() > longestList {
			fmt.Fprintf(&lines, "and %d more", len(items)-i)
			break
		}
		lines.WriteString(d.inert(text.OneLine(item), longestItem) + "\n")
	}
	return strings.TrimSpace(text.Fenced("text", strings.TrimSpace(lines.String())))
}

func (d description) report(commit string, out Outcome, warnings []string, spent proto.Usage) string {
	verdict := out.Checked.Verdict()
	parts := []string{"## Checks of " + short(commit)}
	if d.job.Retry != nil && d.job.Retry.Feedback != "" {
		parts = append(parts, "This commit answers the feedback:", d.block(d.job.Retry.Feedback, longestList))
	}
	parts = append(parts, d.proof(verdict)...)
	parts = append(parts, "### Also checked", d.blind(out.Blind))
	parts = append(parts, d.regression(verdict.Regression)...)
	parts = append(parts, d.warnings(warnings)...)
	return strings.Join(append(parts, "### Cost", cost(spent)+" The job's id is `"+d.job.JobID+"`."), "\n\n")
}

func (d description) proof(verdict dod.Verdict) []string {
	done := d.job.DefinitionOfDone
	fixed := verdict.Fixed
	if d.job.Retry != nil {
		fixed = text.Unique(slices.Concat(d.job.Retry.Fixed, fixed))
	}
	var parts []string
	switch {
	case d.job.NotProved:
		parts = []string{"**This change is not proved.** No check shows that the task is done, only that the checks below still pass."}
	case len(fixed) > 0:
		parts = []string{"These tests went from red to green:", d.list(fixed)}
	case d.job.Baseline != proto.BaselineAny:
		parts = []string{"The definition of done was red before the change. No test's name was read from it."}
	default:
		parts = []string{"This job saw no named test go from red to green."}
	}
	return append(parts, "The definition of done passes."+byModel(done.Origin), d.command(done.Command))
}

func byModel(origin proto.Origin) string {
	if origin == proto.OriginModel {
		return " A model wrote it, and no person has confirmed it."
	}
	return ""
}

func (d description) command(command string) string {
	if d.quotesBlindTest(command) {
		return "Its command is not shown."
	}
	return d.block(command, longestItem)
}

func (d description) blind(summary proto.BlindSummary) string {
	if summary.Total == 0 {
		return "The job has no blind test."
	}
	sentence := fmt.Sprintf("%d of %s passed. The model that made the change could not see them.", summary.Passed, text.Count(summary.Total, "blind test"))
	written := 0
	for _, test := range d.job.BlindTests {
		if test.Origin == proto.OriginModel {
			written++
		}
	}
	if written > 0 {
		sentence += fmt.Sprintf(" A model wrote %d of them, which no person has confirmed.", written)
	}
	return sentence
}

func (d description) regression(r *dod.Regression) []string {
	check := d.job.RegressionCheck
	if r == nil || check == nil {
		return []string{"No regression check ran."}
	}
	parts := []string{"The regression check found no test that the change breaks." + byModel(check.Origin), d.command(check.Command)}
	if len(r.AlreadyFailing) > 0 {
		parts = append(parts, "These fail without the change too:", d.list(r.AlreadyFailing))
	}
	if len(r.Flaky) > 0 {
		parts = append(parts, "These both failed and passed with the change:", d.list(r.Flaky))
	}
	return parts
}

func (d description) warnings(all []string) []string {
	if len(all) == 0 {
		return nil
	}
	parts := []string{"### Warnings"}
	shown := slices.DeleteFunc(slices.Clone(all), func(warning string) bool {
		return d.quotesBlindTest(warning) || strings.Contains(warning, "blind_tests[") || d.tellsOfHiddenFiles(warning)
	})
	if len(shown) > 0 {
		parts = append(parts, d.list(shown))
	}
	if withheld := len(all) - len(shown); withheld > 0 {
		parts = append(parts, fmt.Sprintf("Only the job's result has %s about the blind tests.", text.Count(withheld, "more warning")))
	}
	return parts
}

func (d description) tellsOfHiddenFiles(warning string) bool {
	return slices.ContainsFunc(d.job.Hidden, func(pattern string) bool {
		return strings.Contains(warning, pattern) || strings.Contains(warning, "hidden")
	})
}

// quotesBlindTest reports whether a text has a blind test's command, its hint or the name of one of its files.
func (d description) quotesBlindTest(s string) bool {
	for _, test := range d.job.BlindTests {
		secrets := []string{test.Command, test.Hint}
		for file := range test.Files {
			secrets = append(secrets, path.Base(file))
		}
		for _, secret := range secrets {
			secret = strings.TrimSpace(secret)
			if secret != "" && strings.Contains(s, secret) {
				return true
			}
		}
	}
	return false
}

func cost(u proto.Usage) string {
	if u.Calls == 0 {
		return "No model was called."
	}
	sentence := fmt.Sprintf("%s and %d tokens", text.Count(u.Calls, "model call"), u.TotalTokens)
	if u.CostUSD > 0 {
		sentence += fmt.Sprintf(", for %.4f US dollars", u.CostUSD)
	}
	if u.Estimated {
		return sentence + ", in part by estimate."
	}
	return sentence + "."
}

func (d description) status(blind proto.BlindSummary) string {
	if d.job.NotProved {
		return "Not proved: its checks show only that nothing broke"
	}
	if blind.Total == 0 {
		return "Passed its definition of done; it has no blind test"
	}
	return "Passed its definition of done and " + text.Count(blind.Total, "blind test")
}
