package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/terminal"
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
			jobs, err := a.prepareJobs(ctx, paths)
			if err != nil {
				return err
			}
			return a.withClient(ctx, func(client *fleet.Client) error {
				ids, err := a.submit(ctx, client, queue, paths, jobs, wait)
				if err != nil || !wait {
					return err
				}
				return a.follow(ctx, client, ids)
			})
		},
	}
	cmd.Flags().StringVar(&queue, "queue", fleet.DefaultQueue, "the `QUEUE` to put them in")
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the jobs and print their results")
	return cmd
}

// prepareJobs reads every job before any is submitted, so that a mistyped path queues nothing.
func (a *app) prepareJobs(ctx context.Context, paths []string) ([][]byte, error) {
	jobs := make([][]byte, len(paths))
	for i, path := range paths {
		job, from, err := a.readJob(path)
		if err != nil {
			return nil, err
		}
		if jobs[i], err = contract.Portable(ctx, job, from); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return jobs, nil
}

func (a *app) submit(ctx context.Context, client *fleet.Client, queue string, paths []string, jobs [][]byte, wait bool) (ids []string, err error) {
	for i, job := range jobs {
		id, err := client.Submit(ctx, queue, job)
		switch {
		case err != nil && len(ids) > 0:
			return nil, fmt.Errorf("%s: %w\nThe jobs before it are queued: %s", paths[i], err, strings.Join(ids, " "))
		case err != nil:
			return nil, fmt.Errorf("%s: %w", paths[i], err)
		case wait:
			a.notef("Queued %s as job %s.", paths[i], id)
		case a.json:
			err = a.printJSON(map[string]any{"schema_version": proto.SchemaVersion, "job_id": id, "queue": queue, "file": paths[i]})
		default:
			_, err = fmt.Fprintln(a.stdout, id)
		}
		if err != nil {
			return nil, fmt.Errorf("job %s is queued, but its id could not be printed: %w", id, err)
		}
		ids = append(ids, id)
	}
	a.noteUnserved(ctx, client, queue)
	return ids, nil
}

func (a *app) noteUnserved(ctx context.Context, client *fleet.Client, queue string) {
	serves := func(w fleet.WorkerStatus) bool { return !w.Draining && slices.Contains(w.Queues, queue) }
	if workers, err := client.Workers(ctx); err == nil && !slices.ContainsFunc(workers, serves) {
		a.notef("No worker serves the queue %s yet. Its jobs wait for `code-runner worker --queue %[1]s`.", queue)
	}
}

// follow shows every job's progress at once, and prints the results in order.
func (a *app) follow(ctx context.Context, client *fleet.Client, ids []string) error {
	ctx, stopSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	show, stop := a.progress()
	defer stop()
	var verdict error
	for result, err := range client.WaitAll(ctx, ids, show) {
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("stopped waiting, but the jobs go on. To end them: code-runner cancel %s", strings.Join(ids, " "))
		}
		if err != nil {
			return err
		}
		if err := a.printResult(result); err != nil {
			return outcome(result, err)
		}
		ids, verdict = ids[1:], cmp.Or(verdict, outcome(result, nil))
	}
	return verdict
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel JOB_ID...",
		Short: "Cancel jobs, queued or running",
		Long: `Cancel jobs, queued or running. A commit whose blind tests have not yet passed is
reverted. This returns once the request is stored; the job's result says whether
it came in time, and "code-runner logs JOB_ID -f" waits for that.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			return a.withClient(cmd.Context(), func(client *fleet.Client) error {
				var problems []error
				for _, id := range ids {
					problems = append(problems, a.cancel(cmd.Context(), client, id))
				}
				return errors.Join(problems...)
			})
		},
	}
}

func (a *app) cancel(ctx context.Context, client *fleet.Client, id string) error {
	job, err := client.Job(ctx, id)
	if err != nil {
		return err
	}
	asked, text := job.State != fleet.StateEnded, fmt.Sprintf("Job %s had ended as %s, so nothing was cancelled.", id, job.Status)
	if asked {
		if err := client.Cancel(ctx, id); err != nil {
			return err
		}
		text = fmt.Sprintf("Asked to cancel job %s, which was %s.", id, job.State)
	}
	if a.json {
		return a.printJSON(map[string]any{"schema_version": proto.SchemaVersion, "job_id": id, "state": job.State, "cancel_requested": asked})
	}
	_, err = fmt.Fprintln(a.stdout, terminal.Line(text))
	return err
}
