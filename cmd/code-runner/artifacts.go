package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) artifactsCommand() *cobra.Command {
	var folder string
	cmd := &cobra.Command{
		Use:   "artifacts [JOB_ID] [NAME]",
		Short: "List, print or save the files of a job that has ended",
		Long: `List the files of a job that has ended, or print the one called NAME. The end of a
name is enough, such as "patch". With --output, save them in a folder instead.

The files named blind-* hold the blind tests: do not show them to whoever writes
the change.

` + aboutJobIDs,
		Example: `  code-runner artifacts b2pd
  code-runner artifacts b2pd patch | git apply
  code-runner artifacts blind-1.log
  code-runner artifacts b2pd -o results/`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.findArtifacts(cmd.Context(), args, folder)
		},
	}
	cmd.Flags().StringVarP(&folder, "output", "o", "", "save the files in `DIR`")
	return cmd
}

// findArtifacts takes a lone argument for a NAME if it is one, unless a job has just that id.
func (a *app) findArtifacts(ctx context.Context, args []string, folder string) error {
	ofJob := func(wanted []string) func(service.Service, string) error {
		return func(jobs service.Service, jobID string) error { return a.artifacts(ctx, jobs, jobID, wanted, folder) }
	}
	if len(args) != 1 || artifact.Named("."+args[0]) == (artifact.Artifact{}) {
		return a.withJobIn(ctx, args, ofJob(args[min(len(args), 1):]))
	}
	if !strings.Contains(args[0], ".") { // which no id has
		err := a.withJobNamed(ctx, args[0], func(jobs service.Service, jobID string) error {
			if jobID != args[0] {
				return service.ErrUnknownJob
			}
			return ofJob(nil)(jobs, jobID)
		})
		if !errors.Is(err, service.ErrUnknownJob) && !errors.Is(err, service.ErrAmbiguous) {
			return err
		}
	}
	return a.withJobNamed(ctx, "", ofJob(args))
}

func (a *app) artifacts(ctx context.Context, jobs service.Service, jobID string, wanted []string, folder string) error {
	result, err := service.Ended(ctx, jobs, jobID)
	if err != nil {
		return err
	}
	names := service.ArtifactNames(result)
	if len(wanted) > 0 {
		names = []string{fullName(result, wanted[0])}
	}
	switch {
	case folder != "":
		return a.download(ctx, jobs, jobID, names, folder)
	case len(wanted) > 0:
		data, err := jobs.Artifact(ctx, jobID, names[0])
		if err != nil {
			return err
		}
		return a.printArtifact(jobID, names[0], data)
	}
	return a.printNames(jobID, names)
}

// fullName completes an artifact's name that was typed without its task id.
func fullName(result *proto.Result, typed string) string {
	name := result.TaskID + "." + typed
	if artifact.Of(result)[name] == "" {
		return typed
	}
	return name
}

func (a *app) printArtifact(jobID, name string, data []byte) error {
	if a.json {
		return a.printJSON(proto.ArtifactOutput{SchemaVersion: proto.SchemaVersion, JobID: jobID, Name: name, Base64: base64.StdEncoding.EncodeToString(data)})
	}
	if a.stdout.IsTerminal() {
		data = []byte(terminal.Clean(string(data)))
	}
	_, err := a.stdout.Write(data)
	return err
}

func (a *app) printNames(jobID string, names []string) error {
	if a.json {
		return a.printJSON(proto.ArtifactsOutput{SchemaVersion: proto.SchemaVersion, JobID: jobID, Artifacts: append([]string{}, names...)})
	}
	_, err := fmt.Fprintln(a.stdout, terminal.Clean(strings.Join(names, "\n")))
	return err
}

// download saves what it can, so that a user who may not read blind logs still gets the rest.
func (a *app) download(ctx context.Context, jobs service.Service, jobID string, names []string, folder string) error {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	var saved []string
	var problems []error
	for _, name := range names {
		path := filepath.Join(folder, filepath.Base(name)) // the name came over the network
		data, err := jobs.Artifact(ctx, jobID, name)
		if err == nil {
			err = statedir.WriteFile(path, data)
		}
		if err != nil {
			problems = append(problems, err)
			continue
		}
		saved = append(saved, path)
	}
	return errors.Join(append(problems, a.printNames(jobID, saved))...)
}
