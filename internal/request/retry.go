package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Retried is the job that goes on from an earlier one.
type Retried struct {
	Text []byte
	// Warnings are what the person should hear before any model is paid.
	Warnings []string
}

// Earlier names the job to go on from.
type Earlier struct {
	JobID string
	// IsDefault means that the person named none, and so means one of the checkout that they are in.
	IsDefault bool
}

// Retry makes a job with the contract of one that has ended, which starts from its change. The
// feedback may be empty. dir is the current folder, or "" if the person is in none.
func Retry(ctx context.Context, jobs service.Service, named Earlier, feedback, dir string, o Options) (Retried, error) {
	earlier, kept, err := endedJob(ctx, jobs, named.JobID)
	if err != nil {
		return Retried{}, err
	}
	job, jobID := jobfile.Read(kept).Job, earlier.JobID
	root := checkoutOf(ctx, job.Cwd)
	isHere := root != "" && root == checkoutOf(ctx, dir)
	if named.IsDefault && !isHere {
		return Retried{}, fmt.Errorf("the last job is about %s, and you are not there: change to it, or name the job, as in `code-runner retry %s`", cmp.Or(job.Cwd, job.Repo), jobID)
	}
	feedback = strings.TrimSpace(feedback)
	if err := whyNotRetried(earlier, job, feedback, o); err != nil {
		return Retried{}, err
	}
	from, err := startingPoint(ctx, jobs, earlier, job.Retry, feedback)
	if err != nil {
		return Retried{}, err
	}

	fields := retryFields(earlier, job, from)
	o.override(fields, job)
	if isHere && job.TargetBranch == "" && job.PullRequest == nil {
		followCheckout(ctx, fields, git.Repo{Dir: root}, job.Branch, !job.ApplyToSource && (o.Apply || o.PullRequest))
	}
	if err := widen(fields, job, root, dir, o.Allow); err != nil {
		return Retried{}, err
	}

	var retried Retried
	if root != "" {
		retried.Warnings = uncommittedWarnings(ctx, git.Repo{Dir: root}, feedback)
	}
	retried.Text, err = jobfile.ToJSON(kept, fields)
	return retried, err
}

// whyNotRetried returns an error if a retry could not do what is asked of it.
func whyNotRetried(earlier *proto.Result, job proto.Job, feedback string, o Options) error {
	hasLanded := commitStands(earlier) && job.PullRequest == nil
	switch {
	case o.Apply && job.PullRequest != nil:
		return fmt.Errorf("job %s is for a pull request: leave out --apply, or put its change in the working tree with `code-runner apply %[1]s`", earlier.JobID)
	case hasLanded && o.PullRequest:
		return fmt.Errorf("job %s has landed on %s already: push that branch and open its pull request by hand, or leave out --pr", earlier.JobID, earlier.Branch)
	case hasLanded && feedback == "" && earlier.Status == proto.StatusPass:
		return fmt.Errorf("job %s has passed and landed, so there is nothing to try again: say what should change, as in `code-runner retry %[1]s TEXT`", earlier.JobID)
	}
	return nil
}

// retryFields returns those in which a retry differs from the earlier job. A nil one is removed.
func retryFields(earlier *proto.Result, job proto.Job, from proto.Retry) map[string]any {
	if len(from.Patches) == 0 && job.Patch != "" { // the job ended before it had taken that in
		from.Patches = []string{job.Patch}
	}
	// With the earlier output_dir, this job would write over that one's files.
	fields := map[string]any{"retry_from": from, "job_id": nil, "output_dir": nil, "drafting": nil, "patch": nil}
	awaitsPullRequest := job.PullRequest != nil && earlier.PullRequest == nil && from.Commit != ""
	if awaitsPullRequest && from.Feedback == "" { // the pull request is to tell of that job's work
		fields["drafting"] = handedOn(earlier)
	}
	if from.Commit != "" {
		fields["baseline"] = proto.BaselineAny // the job starts where its check passes
	}
	if commitStands(earlier) && job.PullRequest == nil {
		fields["branch"] = earlier.Branch
	}
	return fields
}

// handedOn is what a job spent and noticed, cut to what another job can hold.
func handedOn(r *proto.Result) proto.Drafting {
	const mostWarnings, longestWarning = 100, 4000
	d := proto.Drafting{Usage: r.Usage}
	for _, warning := range r.Warnings[:min(len(r.Warnings), mostWarnings)] {
		d.Warnings = append(d.Warnings, text.Fit(warning, longestWarning))
	}
	return d
}

// endedJob returns a job's result and its text.
func endedJob(ctx context.Context, jobs service.Service, jobID string) (*proto.Result, []byte, error) {
	result, err := service.Ended(ctx, jobs, jobID)
	if err != nil {
		return nil, nil, err
	}
	if result.Status == proto.StatusPreflightFail && result.JobArtifact == "" {
		result = lastWithContract(ctx, jobs, result)
	}
	if result.Role == proto.RolePlan {
		return nil, nil, fmt.Errorf("job %s only proposed a plan, and has no contract or change: draft the plan again, with more words if it failed", jobID)
	}
	if result.Role.WritesTests() {
		return nil, nil, fmt.Errorf("job %s only wrote tests for a task, and has no contract or change: run `code-runner do` again, with more words if it failed", jobID)
	}
	name := service.NameOf(result, artifact.Job)
	if name == "" {
		return nil, nil, fmt.Errorf("job %s was refused before it had a contract, or ran on a release that kept none: run its job file again", jobID)
	}
	kept, err := jobs.Artifact(ctx, result.JobID, name)
	if err != nil {
		return nil, nil, fmt.Errorf("read the contract of job %s: %w", jobID, err)
	}
	return result, kept, nil
}

// lastWithContract returns the job that a refused one stood in for: the one that it retried, or the
// latest of a task that was refused for being done already. With neither, it returns the refused one.
func lastWithContract(ctx context.Context, jobs service.Service, refused *proto.Result) *proto.Result {
	ids := []string{refused.RetryOf}
	if list, err := jobs.List(ctx); err == nil && refused.Reason == proto.ReasonDoDAlreadyPasses {
		for _, job := range list.Jobs {
			if job.TaskID == refused.TaskID {
				ids = append(ids, job.JobID)
			}
		}
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == "" }) {
		if result, _ := jobs.Result(ctx, id); result != nil && result.JobArtifact != "" {
			return result
		}
	}
	return refused
}

// override sets the fields for the options that were given.
func (o Options) override(fields map[string]any, job proto.Job) {
	if o.Apply {
		fields["apply_to_source"] = true
	}
	if o.PullRequest && job.PullRequest == nil {
		fields["pull_request"] = true
	}
	if o.Strength {
		fields["strength"] = true
	}
	if o.MaxTokens > 0 {
		fields["max_tokens"] = o.MaxTokens
	}
	if o.MaxCostUSD > 0 {
		fields["max_cost_usd"] = o.MaxCostUSD
	}
}

// followCheckout moves a job to the branch that is checked out, if its own has gone or it is newly told to land.
func followCheckout(ctx context.Context, fields map[string]any, repo git.Repo, branch string, landsNow bool) {
	current := repo.CurrentBranch(ctx)
	_, err := repo.Run(ctx, "show-ref", "--verify", "--quiet", "refs/heads/"+branch)
	if current != "" && (landsNow || err != nil) {
		fields["branch"] = current
	}
}

// checkoutOf returns the root of the checkout that a folder of this host is in, or "".
func checkoutOf(ctx context.Context, dir string) string {
	if dir == "" {
		return ""
	}
	root, err := git.Repo{Dir: dir}.Root(ctx)
	if err != nil {
		return ""
	}
	return root
}

// widen lets the job write more. The patterns start at dir if that is in its checkout, and else at the job's folder.
func widen(fields map[string]any, job proto.Job, root, dir string, allow []string) (err error) {
	if len(allow) == 0 {
		return nil
	}
	scope := drafting.Scope{Allow: allow}
	if root != "" {
		home := hostpath.Real(job.Cwd)
		dir = hostpath.Real(cmp.Or(dir, home))
		if !hostpath.Within(dir, root) {
			dir = home
		}
		scope, err = scopeOf(root, home, dir, allow)
	}
	if err != nil {
		return err
	}
	fields["allowlist"] = text.Unique(slices.Concat(job.Allowlist, scope.Allow))
	if len(job.NeverWrite) > 0 {
		fields["never_write"] = slices.Concat(job.NeverWrite, scope.Exceptions(job.NeverWrite))
	}
	return nil
}
