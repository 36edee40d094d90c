package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan/tasklist"
	"github.com/coderunner/code-runner/internal/request"
)

func (a *app) planTasksCommand() *cobra.Command {
	var f requestFlags
	var size, intent string
	cmd := &cobra.Command{
		Use:   "tasks DIR",
		Short: "Write DIR/tasks.md from its design.md and requirements.md",
		Long: `Write DIR/tasks.md from its design.md and requirements.md, and stop. A model
gives the units of work. The ids, phases, checkpoints and final tasks follow from
--intent. New (greenfield) work is built first and tested afterwards; any other
kind starts with its tests.

A tasks.md that has progress is never overwritten.`,
		Example: `  code-runner plan tasks specs/cache --intent mid_sized
  code-runner plan run specs/cache/tasks.md`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			o := tasklist.Options{Size: tasklist.Sizes[size], Intent: tasklist.Intent(intent)}
			switch {
			case o.Size == tasklist.Size{}:
				return usageError(cmd, fmt.Errorf("--size: %.40q is not a size; use fine or coarse", size))
			case intent != "" && !slices.Contains(tasklist.Intents, o.Intent):
				return usageError(cmd, fmt.Errorf("--intent: %.40q is not an intent; use greenfield, trivial, refactor, mid_sized or bug_fix", intent))
			}
			return a.writeTasks(cmd, args[0], f, o)
		},
	}
	cmd.Flags().StringVar(&size, "size", "fine", "the tasks' `SIZE`: fine (3 files, 4 steps) or coarse (6 files, 10 steps)")
	cmd.Flags().StringVar(&intent, "intent", "", "the `KIND` of work: greenfield, trivial, refactor, mid_sized or bug_fix (default: from .progress.md, or a guess)")
	f.declarePlanning(cmd)
	return cmd
}

func (a *app) writeTasks(cmd *cobra.Command, typed string, f requestFlags, o tasklist.Options) error {
	dir, err := filepath.Abs(typed)
	if err != nil {
		return err
	}
	spec, err := tasklist.ReadSpec(dir)
	if err != nil {
		return err
	}
	if o.Intent == "" {
		var how string
		o.Intent, how = spec.Intent()
		a.notef("The intent is %s, %s. --intent chooses another.", o.Intent, how)
	}
	project := dir
	if _, err := (git.Repo{Dir: dir}).Root(cmd.Context()); err != nil { // the spec is kept outside the repository
		project = "."
	}
	file := filepath.Join(typed, "tasks.md")
	words := func(*config.Config) (request.Words, error) { return request.Words{Text: "Tasks: " + spec.Title}, nil }
	return a.withAssignment(cmd, project, words, f, func(ctx context.Context, as assignment) error {
		r, err := a.draftRequest(ctx, as, file)
		if err == nil {
			_, err = tasklist.MayReplace(r.File, r.Run)
		}
		if err != nil {
			return err
		}
		d := drafted{file: file}
		d.Draft, d.err = tasklist.Write(ctx, r, spec, o)
		if here, _ := filepath.Abs("."); hostpath.Real(here) != as.Task.Cwd {
			d.runFlags = []string{"--cwd", as.Task.Cwd}
		}
		return a.concludeDraft(ctx, as, r, d, func() error {
			kept, err := tasklist.Save(r.File, d.Text, r.Run)
			if kept != "" {
				a.notef("The earlier tasks.md had no progress, and is kept as %s.", kept)
			}
			return err
		})
	})
}
