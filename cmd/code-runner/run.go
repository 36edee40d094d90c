package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) jobCommands() []*cobra.Command {
	return []*cobra.Command{a.doCommand(), a.draftCommand(), a.retryCommand(), {
		Use:   "run JOB",
		Short: "Run a job file, with no worker",
		Long: `Run one job in this process, with no worker or NATS server. JOB is a JSON or YAML file, or - for
stdin. A job with neither cwd nor repo works on the current folder.

Ctrl-C stops the job, and reverts its commit unless the blind tests have passed.`,
		Example: `  code-runner run job.yaml
  code-runner run job.yaml --model ollama/qwen3-coder
  planner | code-runner run - --json | jq .course_correction`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeJobFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJob(cmd.Context(), args[0], a.run)
		},
	}, {
		Use:   "check JOB",
		Short: "See whether a job could start, without calling a model",
		Long: `See whether a job could start: read it, look at its repository, then run its
setup and see its definition of done fail, in the sandbox. No model is called and
the source is not changed. JOB is a JSON or YAML file, or - for stdin.`,
		Example: `  code-runner check job.yaml
  code-runner check job.yaml --json | jq .course_correction.errors`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeJobFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJob(cmd.Context(), args[0], func(ctx context.Context, local *service.Local, job service.Job) error {
				return a.check(ctx, local, job, a.stdout.Command("run", args[0]))
			})
		},
	}}
}

var completeJobFile = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)

// withJob reads the job before it takes over the signals, so that Ctrl-C still
// ends a wait on stdin.
func (a *app) withJob(ctx context.Context, path string, do func(context.Context, *service.Local, service.Job) error) error {
	deferCollection()
	job, readErr := a.readJob(path)
	load := a.config
	if jobfile.Read(job.Text).Job.Drafting != nil { // it runs wherever draft did
		load = a.configWithKey
	}
	cfg, err := load()
	if err := cmp.Or(err, readErr); err != nil {
		return err
	}
	local, err := a.openLocal(ctx, cfg)
	if err != nil {
		return err
	}
	ctx, stop := a.interruptible(ctx)
	defer stop()
	return do(ctx, local, job)
}

func (a *app) run(ctx context.Context, local *service.Local, job service.Job) error {
	show, stop := a.progress()
	result, err := local.Rerun(ctx, job, show)
	stop()
	if err != nil {
		return fmt.Errorf("the job has no result yet; the next command on this state directory will try to settle it: %w", err)
	}
	printErr := a.printResult(result)
	a.trim(ctx, local)
	return outcome(result, printErr)
}

func (a *app) check(ctx context.Context, local *service.Local, job service.Job, runCommand string) error {
	show, stop := a.progress()
	result := local.Check(ctx, job, show)
	stop()
	if a.json {
		return outcome(result, a.printJSON(result))
	}
	return outcome(result, a.stdout.Checked(result, runCommand))
}

// outcome is the error that gives a result its exit status.
func outcome(result *proto.Result, printErr error) error {
	switch {
	case printErr != nil:
		return fmt.Errorf("job %s ended as %s, but its result could not be printed: %w", result.JobID, result.Status, printErr)
	case result.Status != proto.StatusPass:
		return errNotPassed
	}
	return nil
}

// readJob reads a job, and notes the file that it came from if there is one. Too
// large a job is cut short, and becomes a result like any other bad job.
func (a *app) readJob(path string) (service.Job, error) {
	source := a.stdin
	if path == "-" {
		path = "/dev/stdin" // which leads to the file, after `< job.yaml`
	} else {
		file, err := os.Open(path)
		if err != nil {
			return service.Job{}, fmt.Errorf("read the job: %w; check the path, or write a job with `code-runner init`", err)
		}
		defer file.Close()
		source = file
	}
	text, err := document.ReadAll(source, jobfile.MaxBytes)
	if err != nil {
		return service.Job{}, fmt.Errorf("read the job: %w; name a JSON or YAML file", err)
	}
	job := service.Job{Text: text}
	target := hostpath.Real(path)
	if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() {
		job.Files = []string{target}
	}
	return job, nil
}
