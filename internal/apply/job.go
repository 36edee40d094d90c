package apply

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// Elsewhere calls do with the side that has a job. It is asked for the earlier jobs of
// a retry that the retry's own side lacks.
type Elsewhere func(ctx context.Context, jobID string, do func(jobs service.Service, foundID string) error) error

// Job is [To] for the change of a job that has ended.
func Job(ctx context.Context, dir string, jobs service.Service, r *proto.Result, elsewhere Elsewhere) (Done, error) {
	change, err := changeOf(ctx, jobs, r)
	if err != nil {
		return Done{}, err
	}
	return To(ctx, dir, change, earlierChanges(ctx, jobs, r, elsewhere))
}

func changeOf(ctx context.Context, jobs service.Service, r *proto.Result) (Change, error) {
	if r.Role == proto.RoleBlindTests {
		return Change{}, &Refusal{Reason: BlindTests, Cause: "it wrote blind tests, which are secret and never go into a working tree"}
	}
	patch, err := service.Patch(ctx, jobs, r)
	if err != nil {
		return Change{}, err
	}
	if len(patch) == 0 {
		return Change{}, &Refusal{Reason: NoPatch, Cause: fmt.Sprintf("it ended as %s with no change", r.Status)}
	}
	return Change{JobID: r.JobID, Base: r.SourceHeadBefore, Patch: patch}, nil
}

// earlierChanges follows a retry back, as far as its jobs can still be read. It stops
// at one that has landed on the retry's branch, since the retry only adds to that.
func earlierChanges(ctx context.Context, jobs service.Service, retry *proto.Result, elsewhere Elsewhere) []Change {
	var changes []Change
	seen := map[string]bool{"": true, retry.JobID: true}
	for id := retry.RetryOf; !seen[id]; {
		seen[id] = true
		var r *proto.Result
		var change Change
		read := func(jobs service.Service, _ string) error {
			r, _ = jobs.Result(ctx, id)
			if r != nil {
				change, _ = changeOf(ctx, jobs, r) // a job with no change may still follow one that has
			}
			return nil
		}
		_ = read(jobs, id)
		if r == nil {
			_ = elsewhere(ctx, id, read)
		}
		if r == nil || hasLanded(r) && r.Branch == retry.Branch {
			break
		}
		if change.Patch != nil {
			changes = append(changes, change)
		}
		id = r.RetryOf
	}
	return changes
}

// hasLanded leaves out a pull request's job, since each patch of those holds the whole branch.
func hasLanded(r *proto.Result) bool {
	return r.Status == proto.StatusPass && r.SourcePatchApplied && r.PullRequest == nil
}

// Source returns the folder or the repository that a job of this host worked on, as far as that is known.
func Source(ctx context.Context, jobs service.Service, r *proto.Result) (cwd, repo string) {
	if _, here := jobs.(*service.Local); !here {
		return "", ""
	}
	var job struct{ Cwd, Repo string }
	text, _ := jobs.Artifact(ctx, r.JobID, service.NameOf(r, artifact.Job))
	_ = json.Unmarshal(text, &job)
	return job.Cwd, job.Repo
}
