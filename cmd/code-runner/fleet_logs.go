package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs JOB_ID",
		Short: "Print a job's events",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withClient(cmd.Context(), func(client *fleet.Client) error {
				return a.logs(cmd.Context(), client, args[0], follow)
			})
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the job ends")
	return cmd
}

func (a *app) logs(ctx context.Context, client *fleet.Client, jobID string, follow bool) error {
	var events []proto.Event
	if err := client.Events(ctx, jobID, func(e proto.Event) { events = append(events, e) }); err != nil {
		return err
	}
	if len(events) == 0 { // only then are the permissions to look in the queues needed
		switch job, err := client.Job(ctx, jobID); {
		case err == nil:
			a.notef("Job %s is %s, and has no events stored.", jobID, job.State)
		case !follow || errors.Is(err, fleet.ErrUnknownJob):
			return err
		}
	}
	var printErr error
	show := func(e proto.Event) {
		if printErr == nil {
			printErr = a.printEvent(e)
		}
	}
	if follow {
		_, err := client.Wait(ctx, jobID, show)
		return errors.Join(err, printErr)
	}
	for _, e := range events {
		show(e)
	}
	return printErr
}

func (a *app) printEvent(e proto.Event) error {
	if a.json {
		return a.printJSON(e)
	}
	_, err := fmt.Fprintln(a.stdout, a.stdout.Paint(terminal.Dim, e.Time.Local().Format(time.TimeOnly)), terminal.EventLine(e))
	return err
}

func (a *app) artifactsCommand() *cobra.Command {
	var folder string
	cmd := &cobra.Command{
		Use:   "artifacts JOB_ID [NAME]",
		Short: "List, print or download the files of a job that has ended",
		Long: `List the files of a job that has ended, or print the one called NAME. Its ending
is enough, such as "patch". With --output, download them instead.

They come from NATS, whichever worker ran the job. The blind-N.log files hold the
blind tests: do not show them to whoever writes the change.`,
		Example: `  code-runner artifacts j-81
  code-runner artifacts j-81 patch | git apply
  code-runner artifacts j-81 -o results/`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withClient(cmd.Context(), func(client *fleet.Client) error {
				return a.artifacts(cmd.Context(), client, args[0], args[1:], folder)
			})
		},
	}
	cmd.Flags().StringVarP(&folder, "output", "o", "", "download into `DIR`")
	return cmd
}

func (a *app) artifacts(ctx context.Context, client *fleet.Client, jobID string, wanted []string, folder string) error {
	result, err := client.Result(ctx, jobID)
	if err != nil {
		return err
	}
	if result == nil {
		job, err := client.Job(ctx, jobID)
		if err != nil {
			return err
		}
		return fmt.Errorf("job %s is %s and has no result: `code-runner logs %[1]s -f` waits for one", jobID, job.State)
	}
	names := slices.Sorted(maps.Keys(result.Artifacts))
	if len(wanted) > 0 {
		if names = wanted; result.Artifacts[result.TaskID+"."+wanted[0]] != "" {
			names = []string{result.TaskID + "." + wanted[0]}
		}
	}
	switch {
	case folder != "":
		return a.download(ctx, client, jobID, names, folder)
	case len(wanted) > 0:
		data, err := client.Artifact(ctx, jobID, names[0])
		if err != nil {
			return err
		}
		return a.printArtifact(jobID, names[0], data)
	}
	return a.printNames(jobID, names)
}

func (a *app) printArtifact(jobID, name string, data []byte) error {
	if a.json {
		return a.printJSON(map[string]any{"schema_version": proto.SchemaVersion, "job_id": jobID, "name": name, "base64": data})
	}
	if a.stdout.IsTerminal() {
		data = []byte(terminal.Clean(string(data)))
	}
	_, err := a.stdout.Write(data)
	return err
}

func (a *app) printNames(jobID string, names []string) error {
	if a.json {
		return a.printJSON(map[string]any{"schema_version": proto.SchemaVersion, "job_id": jobID, "artifacts": append([]string{}, names...)})
	}
	_, err := fmt.Fprintln(a.stdout, terminal.Clean(strings.Join(names, "\n")))
	return err
}

// download saves what it can, so that a user who may not read blind logs still gets the rest.
func (a *app) download(ctx context.Context, client *fleet.Client, jobID string, names []string, folder string) error {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	var saved []string
	var problems []error
	for _, name := range names {
		path := filepath.Join(folder, filepath.Base(name)) // the name came over the network
		data, err := client.Artifact(ctx, jobID, name)
		if err == nil {
			err = os.WriteFile(path, data, 0o600)
		}
		if problems = append(problems, err); err == nil {
			saved = append(saved, path)
		}
	}
	return errors.Join(append(problems, a.printNames(jobID, saved))...)
}
