package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// MaxTextBytes bounds a task's words or a retry's feedback, and leaves room in a job for its tests.
const MaxTextBytes = 128 << 10

// maxInlinePatch leaves room in a job for two forms of a change, and for its tests.
const maxInlinePatch = 200 << 10

// startingPoint says what a retry goes on from. If the earlier job was a retry too, before is what that went on
// from. Feedback stays open until a change has answered it, so that no later retry can pass without it.
func startingPoint(ctx context.Context, jobs service.Service, earlier *proto.Result, before *proto.Retry, feedback string) (proto.Retry, error) {
	const mostFixed = 100
	before = cmp.Or(before, &proto.Retry{})
	passed := earlier.Status == proto.StatusPass
	fixed := text.Unique(slices.Concat(before.Fixed, earlier.FixedTests))
	from := proto.Retry{Of: earlier.JobID, Feedback: feedback, Passed: passed, Fixed: fixed[:min(len(fixed), mostFixed)]}

	madeAChange := slices.ContainsFunc(earlier.RoundDetails, func(r proto.Round) bool { return r.Status == "pass" })
	isAnswered := passed || madeAChange && earlier.BlindTests.Failed == 0
	if !isAnswered && before.Feedback != feedback {
		from.Feedback = strings.TrimSpace(before.Feedback + "\n\n" + feedback)
	}
	wentNowhere := !passed && !madeAChange && (before.Passed || earlier.PatchArtifact == "")
	if wentNowhere {
		from.Passed, from.Patches, from.Commit = before.Passed, before.Patches, before.Commit
		return from, nil
	}
	var err error
	from.Patches, from.Commit, err = changeOf(ctx, jobs, earlier)
	return from, err
}

// changeOf returns the forms of a job's change, and the commit as which it stands on a branch, if any.
func changeOf(ctx context.Context, jobs service.Service, r *proto.Result) (patches []string, commit string, err error) {
	if commitStands(r) {
		commit = r.SourceCommit
	}
	for _, a := range []artifact.Artifact{artifact.Patch, artifact.Step} {
		name := service.NameOf(r, a)
		if name == "" || r.PatchArtifact == "" { // a shared output_dir may list another job's
			continue
		}
		patch, err := jobs.Artifact(ctx, r.JobID, name)
		switch {
		case err != nil:
			return nil, "", fmt.Errorf("read the change of job %s: %w", r.JobID, err)
		case len(patch) == 0: // it added nothing to its pull request's branch
			commit = r.SourceHeadBefore
		case utf8.Valid(patch) && len(patch) <= maxInlinePatch:
			patches = append(patches, string(patch))
		default: // a job cannot hold it, so only the host that has the file can go on
			patches = append(patches, r.Artifacts[name])
		}
	}
	return patches, commit, nil
}

// commitStands reports whether a job's commit is on its branch, whether or not the job went on to pass.
func commitStands(r *proto.Result) bool { return r.SourceCommit != "" && !r.SourceRollbackApplied }
