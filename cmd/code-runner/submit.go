package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) submitCommand() *cobra.Command {
	var queue string
	var wait bool
	cmd := &cobra.Command{
		Use:   "submit JOB...",
		Short: "Queue jobs for workers",
		Long: `Queue jobs for workers, and print each one's id. A JOB is a JSON or YAML file, or -
for stdin. A job with neither cwd nor repo works on the current folder.

With --wait, follow the jobs and print their results in the order given. Ctrl-C
then stops the waiting, not the jobs.`,
		Example: `  code-runner submit job.yaml --wait
  code-runner submit jobs/*.yaml --queue linux --wait --json`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeJobFile,
		RunE: func(cmd *cobra.Command, paths []string) error {
			ctx := cmd.Context()
			files, err := a.readJobFiles(ctx, paths, queue)
			if err != nil {
				return err
			}
			return a.withFleet(ctx, func(jobs *service.Fleet) error {
				ids, err := a.submit(ctx, jobs, files, wait)
				if err != nil {
					return err
				}
				a.warnIfUnserved(ctx, jobs, queue)
				if !wait {
					return nil
				}
				return a.follow(ctx, jobs, ids)
			})
		},
	}
	cmd.Flags().StringVar(&queue, "queue", service.DefaultQueue, "the `QUEUE` to put them in")
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the jobs and print their results")
	return cmd
}

// jobFile is a job that is ready to submit, with its path as it was typed.
type jobFile struct {
	path string
	job  service.Job
}

// readJobFiles reads every job before any is submitted, so that a mistyped path queues nothing.
func (a *app) readJobFiles(ctx context.Context, paths []string, queue string) ([]jobFile, error) {
	var files []jobFile
	for _, path := range paths {
		job, err := a.readJob(path)
		if err != nil {
			return nil, err
		}
		job.Queue = queue
		job, err = service.Portable(ctx, job)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files = append(files, jobFile{path: path, job: job})
	}
	return files, nil
}

func (a *app) submit(ctx context.Context, jobs service.Service, files []jobFile, wait bool) (ids []string, err error) {
	for _, file := range files {
		id, err := jobs.Submit(ctx, file.job)
		switch {
		case err != nil && len(ids) > 0:
			return nil, fmt.Errorf("%s: %w\nThe jobs before it are queued: %s", file.path, err, strings.Join(ids, " "))
		case err != nil:
			return nil, fmt.Errorf("%s: %w", file.path, err)
		case wait:
			a.notef("Queued %s as job %s.", file.path, id)
		case a.json:
			err = a.printJSON(proto.SubmitOutput{SchemaVersion: proto.SchemaVersion, JobID: id, Queue: file.job.Queue, File: file.path})
		default:
			_, err = fmt.Fprintln(a.stdout, id)
		}
		if err != nil {
			return nil, fmt.Errorf("job %s is queued, but its id could not be printed: %w", id, err)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// follow shows every job's progress at once, and prints the results in order.
func (a *app) follow(ctx context.Context, jobs service.Service, ids []string) error {
	ctx, stopSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	show, stop := a.progress()
	defer stop()
	var firstFailure error
	unprinted := ids
	for result, err := range service.WaitAll(ctx, jobs, ids, show) {
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("stopped waiting, but the jobs go on. To end them: code-runner cancel %s", strings.Join(unprinted, " "))
		}
		if err != nil {
			return err
		}
		if err := a.printResult(result); err != nil {
			return outcome(result, err)
		}
		unprinted = unprinted[1:]
		firstFailure = cmp.Or(firstFailure, outcome(result, nil))
	}
	return firstFailure
}
