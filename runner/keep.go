package runner

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/statedir"
)

// keptJob is where the job's own text is kept. That is never beside its result, where a planner may look.
func (e *execution) keptJob() string {
	return filepath.Join(e.runner.keptDir(e.spec.JobID), filepath.Base(e.artifacts.Path(artifact.Job)))
}

// keepJob saves the job for a retry, with its version, source and branch spelled out, and no password.
func (e *execution) keepJob(c *contract.Contract) {
	if e.checkOnly || c.Job.Role.Drafts() {
		return
	}
	fields := map[string]any{"hidden": c.Job.Hidden, "may_be_absent": c.Job.MayBeAbsent, "branch": cmp.Or(e.spec.Branch, c.Start.Branch)}
	if c.Location.Cwd != "" {
		fields["cwd"] = c.Location.Cwd
	} else {
		fields["repo"] = c.Source.Name
	}
	if c.Job.PullRequest != nil && strings.Contains(c.Job.Repo, ":") { // git may rewrite the URL to one that names no forge
		fields["repo"] = git.Redact(c.Job.Repo)
	}
	text, err := jobfile.ToJSON(e.request.Job, fields)
	if err == nil {
		text, err = jobfile.Versioned(text)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(e.keptJob()), 0o700)
	}
	if err == nil {
		err = statedir.WriteFile(e.keptJob(), text)
	}
	if err != nil {
		e.progress.Warn(fmt.Sprintf("the job could not be kept for a retry: %v", err))
	}
}
