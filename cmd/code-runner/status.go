package main

import (
	"cmp"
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
		Short: "List the recent jobs, their cost and any workers, or show one job",
		Long: `List the recent jobs, and what those in this state directory have cost. If there
are workers, also list them, their queues, and the jobs in line for each branch.

With a JOB_ID, show that job. Its first or last few characters are enough.`,
		Example: `  code-runner status
  code-runner status b2pd --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if len(args) == 0 {
				return a.status(ctx)
			}
			return a.withJobIn(ctx, args, func(jobs service.Service, jobID string) error {
				job, err := jobs.Get(ctx, jobID)
				if err != nil {
					return err
				}
				return a.printJob(job)
			})
		},
	}
}

func (a *app) status(ctx context.Context) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	local, err := a.openLocal(ctx, cfg)
	if err != nil {
		return err
	}
	here, err := local.List(ctx)
	if err != nil {
		return err
	}
	err = a.connected(ctx, cfg, func(jobs *service.Fleet) error {
		status, err := jobs.List(ctx)
		if err != nil {
			return err
		}
		return a.printStatus(service.WithLocal(status, here))
	})
	if errors.Is(err, service.ErrNoServer) && service.HasEmbedded(cfg) {
		a.notef("The embedded server is down, so any jobs in its queues are not listed: they wait for `code-runner worker`.")
	}
	switch {
	case errors.Is(err, service.ErrNoServer) && a.json:
		return a.printJSON(here)
	case errors.Is(err, service.ErrNoServer):
		_, err = fmt.Fprint(a.stdout, a.jobTable(here))
	case err != nil && !a.json && len(here.Jobs) > 0: // a fleet that is named but out of reach is still an error
		fmt.Fprint(a.stdout, a.jobTable(here))
	}
	return err
}

func (a *app) printStatus(status *service.Status) error {
	if a.json {
		return a.printJSON(status)
	}
	var workers, queues table
	var faults strings.Builder
	for _, w := range status.Workers {
		busy := fmt.Sprintf("%d of %d", max(len(w.Jobs)-w.Waiting, 0), w.Slots)
		if w.Waiting > 0 {
			busy += fmt.Sprintf(", %d waiting", w.Waiting)
		}
		if w.Draining {
			busy += ", draining"
		}
		if w.Fault != "" {
			busy += ", unwell"
			fmt.Fprintf(&faults, "%s: %s\n", w.Name, w.Fault)
		}
		workers.add(w.Name, busy, strings.Join(w.Queues, " "), age(w.Started), w.Version)
	}
	for _, q := range status.Queues {
		queues.add(q.Name, q.Waiting, q.Running, q.Workers)
	}
	_, err := fmt.Fprint(a.stdout,
		workers.render(a.stdout, "No worker is up.", "WORKER", "BUSY", "QUEUES", "UP", "VERSION"), faults.String(), "\n",
		queues.render(a.stdout, "No job is queued.", "QUEUE", "WAITING", "RUNNING", "WORKERS"), "\n",
		a.lineTables(status), a.jobTable(status))
	return err
}

// lineTables shows the front of each branch's line.
func (a *app) lineTables(status *service.Status) string {
	const mostShown = 20
	var out strings.Builder
	for _, line := range status.Lines {
		var jobs table
		for i, job := range line.Jobs[:min(len(line.Jobs), mostShown)] {
			jobs.add(i+1, job.JobID, job.State, cmp.Or(fmt.Sprintf("%.12s", job.Commit), "-"), cmp.Or(fmt.Sprintf("%.12s", job.Parent), "-"))
		}
		fmt.Fprintf(&out, "Line for %s in %s: %s, depth %d\n", terminal.Line(line.Branch), terminal.Line(line.Source), text.Count(len(line.Jobs), "job"), line.Depth)
		fmt.Fprintln(&out, jobs.render(a.stdout, "", "PLACE", "JOB", "STATE", "COMMIT", "ON"))
	}
	return out.String()
}

// jobTable lists the recent jobs, and then what all the jobs here have cost.
func (a *app) jobTable(status *service.Status) string {
	var jobs table
	for _, j := range status.Jobs {
		title := terminal.Fit(terminal.Line(j.Title), 50)
		if j.Role != "" {
			title = fmt.Sprintf("[%s] %s", j.Role, title)
		}
		jobs.add(j.JobID, j.TaskID, state(&j), age(j.Began()), cmp.Or(terminal.Spend(j.Usage), "-"), title)
	}
	list := jobs.render(a.stdout, "No job has started.", "JOB", "TASK", "STATE", "AGE", "COST", "TITLE")
	here := status.Here
	if here.Jobs == 0 {
		return list
	}
	total := fmt.Sprintf("%s, %s, %s", text.Count(here.Jobs, "job"), text.Count(here.Usage.Calls, "model call"), terminal.Spend(here.Usage))
	return list + "\nTotal here: " + strings.TrimSuffix(total, ", ") + "\n"
}

func (a *app) printJob(job *service.JobStatus) error {
	if a.json {
		return a.printJSON(job)
	}
	var rows table
	rows.add("task", job.TaskID+"  "+job.Title)
	if job.Role != "" {
		rows.add("role", job.Role)
	}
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
		label := "now"
		if job.State == service.StateStopped {
			label = "last"
		}
		rows.add(label, fmt.Sprintf("%s: %s (%s ago)", e.Stage, e.Message, age(e.Time)))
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
