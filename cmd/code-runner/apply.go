package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/apply"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) applyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "apply [JOB_ID]",
		Short: "Put a job's change in the working tree",
		Long: `Put a job's whole change in the working tree that you are in, and neither stage
nor commit it. Your own edits are kept. If one is in the way, nothing is changed.
A retry's change takes the place of what its earlier jobs put there.

` + aboutJobIDs + `

Exit status: 0 when the change is there, and 1 when it was refused.`,
		Example: `  code-runner apply
  code-runner apply b2pd`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJobIn(cmd.Context(), args, func(jobs service.Service, jobID string) error {
				return a.apply(cmd.Context(), jobs, jobID)
			})
		},
	}
}

func (a *app) apply(ctx context.Context, jobs service.Service, jobID string) error {
	result, err := service.Ended(ctx, jobs, jobID)
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("find the current folder: %w", err)
	}
	ctx, stop := a.interruptible(ctx)
	defer stop()
	done, err := apply.Job(ctx, dir, jobs, result, a.withJobNamed)
	out := &proto.ApplyOutput{
		SchemaVersion: proto.SchemaVersion, JobID: jobID, Outcome: proto.Applied, Root: done.Root, Conflicts: []proto.ApplyConflict{},
		Paths: append([]string{}, done.Paths...), MergedPaths: append([]string{}, done.Merged...), Replaced: append([]string{}, done.Replaced...),
		Warnings: []string{},
	}
	refusal, refused := errors.AsType[*apply.Refusal](err)
	switch {
	case refused:
		return a.printRefusal(ctx, jobs, result, refusal, out)
	case err != nil:
		return err
	case len(done.Paths) == 0:
		out.Outcome = proto.AlreadyApplied
	}
	out.Warnings = doubtsAbout(result)
	return a.printApplied(result, out, "git status")
}

// doubtsAbout says what a person who takes a job's change should know.
func doubtsAbout(r *proto.Result) []string {
	doubts := []string{}
	if r.Status != proto.StatusPass {
		doubts = append(doubts, fmt.Sprintf("the job did not pass, so this change is not verified: it ended as %s (%s)", r.Status, r.Reason))
	} else if r.NotProved {
		doubts = append(doubts, "the change is not proved: no check shows that the task is done")
	}
	if slices.ContainsFunc(r.BlindTests.Checks, func(c proto.BlindCheck) bool { return !c.Passed && c.Origin == proto.OriginModel }) {
		doubts = append(doubts, "a model wrote a blind test that failed, so either the test or the change may be wrong")
	}
	return doubts
}

func (a *app) printRefusal(ctx context.Context, jobs service.Service, r *proto.Result, refusal *apply.Refusal, out *proto.ApplyOutput) error {
	out.Outcome = proto.NotApplied
	out.Reason = refusal.Reason
	out.Error = refusal.Cause
	for _, obstacle := range refusal.Obstacles {
		out.Conflicts = append(out.Conflicts, proto.ApplyConflict{Path: obstacle.Path, Why: obstacle.Why})
	}
	next := a.stdout.JobCommand("apply", r.JobID)
	switch refusal.Reason {
	case apply.Conflict:
		byHand := a.stdout.JobCommand("artifacts", r.JobID, "patch") + " | git apply --3way"
		out.Fix = "Stash or move what is in the way, then apply again. To merge by hand instead, commit your edits and run `" + byHand + "` at the repository's root."
	case apply.NoRepository, apply.WrongRepository:
		out.Fix = "Go to a checkout of the job's repository. If this is one, `git fetch` may bring that commit."
		cwd, repo := apply.Source(ctx, jobs, r)
		if filepath.IsAbs(cwd) {
			next = "cd " + terminal.Quote(cwd) + " && " + next
		} else if repo != "" {
			out.Fix += " The job worked on " + git.Redact(repo) + "."
		}
	default:
		out.Fix = "Name another job."
		next = a.stdout.Command("status")
	}
	if err := a.printApplied(r, out, next); err != nil {
		return err
	}
	return errNotPassed
}

func (a *app) printApplied(r *proto.Result, out *proto.ApplyOutput, next string) error {
	if a.json {
		return a.printJSON(out)
	}
	return a.stdout.Applied(r, out, next)
}
