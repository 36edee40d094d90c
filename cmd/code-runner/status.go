package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [JOB_ID]",
		Short: "Show the workers, queues and recent jobs, or one job",
		Args:  cobra.MaximumNArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return a.status(cmd.Context(), args) },
	}
}

func (a *app) status(ctx context.Context, args []string) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	local, err := a.openLocal(ctx, cfg)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return a.connected(ctx, cfg, func(jobs *service.Fleet) error {
			status, err := jobs.List(ctx)
			if err != nil {
				return err
			}
			return a.printStatus(status)
		})
	}
	err = a.connected(ctx, cfg, func(jobs *service.Fleet) error {
		job, err := jobs.Get(ctx, args[0])
		if err != nil {
			return err
		}
		return a.printJob(job)
	})
	if errors.Is(err, service.ErrNoServer) || errors.Is(err, service.ErrUnknownJob) {
		if job, err := local.Get(ctx, args[0]); err == nil { // a job of `run`, or of a worker that has stopped
			return a.printJob(job)
		}
	}
	return err
}

func (a *app) printStatus(status *service.Status) error {
	if a.json {
		return a.printJSON(status)
	}
	var workers, queues, jobs table
	for _, w := range status.Workers {
		busy := fmt.Sprintf("%d of %d", len(w.Jobs), w.Slots)
		if w.Draining {
			busy += ", draining"
		}
		workers.add(w.Name, busy, strings.Join(w.Queues, " "), age(w.Started), w.Version)
	}
	for _, q := range status.Queues {
		queues.add(q.Name, q.Waiting, q.Running, q.Workers)
	}
	for _, j := range status.Jobs {
		jobs.add(j.JobID, j.TaskID, state(&j), age(j.Queued), terminal.Fit(terminal.Line(j.Title), 50))
	}
	_, err := fmt.Fprint(a.stdout,
		workers.render(a.stdout, "No worker is up.", "WORKER", "BUSY", "QUEUES", "UP", "VERSION"), "\n",
		queues.render(a.stdout, "No job is queued.", "QUEUE", "WAITING", "RUNNING", "WORKERS"), "\n",
		jobs.render(a.stdout, "No job has started.", "JOB", "TASK", "STATE", "AGE", "TITLE"))
	return err
}

func (a *app) printJob(job *service.JobStatus) error {
	if a.json {
		return a.printJSON(job)
	}
	var rows table
	rows.add("task", job.TaskID+"  "+job.Title)
	rows.add("state", state(job))
	if job.Queue != "" {
		rows.add("queue", fmt.Sprintf("%s, %s ago", job.Queue, age(job.Queued)))
	}
	if job.Worker != "" {
		rows.add("worker", job.Worker)
	}
	if job.LostAttempts > 0 {
		rows.add("lost", text.Count(job.LostAttempts, "attempt")+", to workers that died")
	}
	e := job.LastEvent
	if e != nil {
		rows.add("now", fmt.Sprintf("%s: %s (%s ago)", e.Stage, e.Message, age(e.Time)))
	}
	_, err := fmt.Fprint(a.stdout, rows.render(a.stdout, "", "job", job.JobID))
	if err != nil || job.Result == nil {
		return err
	}
	fmt.Fprintln(a.stdout)
	return a.printResult(job.Result)
}

func state(job *service.JobStatus) string {
	switch {
	case job.State != service.StateEnded:
		return job.State
	case job.Reason == "" || string(job.Reason) == string(job.Status):
		return string(job.Status)
	}
	return fmt.Sprintf("%s (%s)", job.Status, job.Reason)
}

func age(since time.Time) string { return terminal.Duration(max(time.Since(since), 0)) }

// table holds rows of cleaned cells.
type table []string

func (t *table) add(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = strings.ReplaceAll(terminal.Line(fmt.Sprint(cell)), "\t", " ")
	}
	*t = append(*t, strings.Join(texts, "\t"))
}

// render aligns the rows under headings, or says none if there are no rows.
func (t table) render(screen *terminal.Screen, none string, headings ...string) string {
	if len(t) == 0 {
		return none + "\n"
	}
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(columns, "%s\n%s\n", strings.Join(headings, "\t"), strings.Join(t, "\n"))
	_ = columns.Flush() // a Builder cannot fail
	first, rest, _ := strings.Cut(out.String(), "\n")
	return screen.Paint(terminal.Bold, first) + "\n" + rest
}
