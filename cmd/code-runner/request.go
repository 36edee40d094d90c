package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/recipe/planning"
	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
)

// This file has what do, draft, retry and the commands that write plans share.

type requestFlags struct {
	request.Options
	notProved, noBlindTests bool
	fleet                   bool
	queue                   string
}

func (f *requestFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.Apply, "apply", false, "land a commit on this branch, in place of a patch")
	flags.BoolVar(&f.PullRequest, "pr", false, "open a pull request against this branch, in place of a patch")
	flags.StringArrayVar(&f.Allow, "allow", nil, "let the change write `GLOB` too, even if that names tests, CI files or hooks; repeatable")
	flags.BoolVar(&f.Strength, "strength", false, "after a pass, report the hunks whose removal turns no check red")
	f.declareJobs(cmd, 0)
}

// declarePlanning is declare for a command that makes no change, and has a budget unasked.
func (f *requestFlags) declarePlanning(cmd *cobra.Command) {
	f.declareJobs(cmd, planning.DefaultTokens)
}

func (f *requestFlags) declareJobs(cmd *cobra.Command, tokens int64) {
	flags := cmd.Flags()
	flags.Int64Var(&f.MaxTokens, "max-tokens", tokens, "spend at most `N` tokens in all")
	flags.Float64Var(&f.MaxCostUSD, "max-cost-usd", 0, "spend at most this many `DOLLARS` in all; the backend needs a price")
	flags.BoolVar(&f.fleet, "fleet", false, "run on workers, through the configured or embedded NATS server")
	flags.StringVar(&f.queue, "queue", "", "the workers' `QUEUE`; implies --fleet")
}

func (f *requestFlags) declareDrafting(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.notProved, "not-proved", false, "write no test, for work that none can show; check only that nothing breaks")
	cmd.Flags().BoolVar(&f.noBlindTests, "no-blind-tests", false, "write only the visible test")
}

func (f requestFlags) check() error {
	switch {
	case f.Apply && f.PullRequest:
		return errors.New("--apply lands on this branch, and --pr on a new one: give one of them")
	case f.MaxTokens < 0 || f.MaxCostUSD < 0 || math.IsNaN(f.MaxCostUSD) || math.IsInf(f.MaxCostUSD, 0):
		return errors.New("--max-tokens and --max-cost-usd take a positive number; leave them out for no limit")
	}
	return nil
}

// doubledBudget returns the flags that replace the typed limits by ones twice as high.
func (f requestFlags) doubledBudget() (flags []string) {
	if f.MaxTokens > 0 {
		flags = append(flags, "--max-tokens", fmt.Sprint(2*f.MaxTokens))
	}
	if f.MaxCostUSD > 0 {
		flags = append(flags, "--max-cost-usd", fmt.Sprint(2*f.MaxCostUSD))
	}
	return flags
}

func (a *app) usesFleet(f requestFlags) bool { return a.nats != "" || f.fleet || f.queue != "" }

// configFor is the config, with a model from a key in the environment if the jobs run here and have no other.
func (a *app) configFor(f requestFlags) (*config.Config, error) {
	if a.usesFleet(f) {
		return a.config()
	}
	return a.configWithKey()
}

// withService calls work with the side that is to run the jobs. Ctrl-C cancels them.
func (a *app) withService(ctx context.Context, cfg *config.Config, f requestFlags, work func(context.Context, service.Service) error) error {
	if a.usesFleet(f) {
		return a.withFleet(ctx, func(fleet *service.Fleet) error {
			a.warnIfUnserved(ctx, fleet, cmp.Or(f.queue, service.DefaultQueue))
			ctx, stop := a.interruptible(ctx)
			defer stop()
			return work(ctx, fleet)
		})
	}
	local, err := a.openLocal(ctx, cfg)
	if err != nil {
		return err
	}
	ctx, stop := a.interruptible(ctx)
	defer stop()
	defer a.trim(ctx, local)
	return work(ctx, local)
}

var webAddress = lazyregexp.New(`^(?i)https?://\S+$`)

// readWords returns the task that a person has typed, piped in, or pointed to.
func (a *app) readWords(ctx context.Context, cfg *config.Config, typed string) (request.Words, error) {
	text, err := a.readText(typed)
	if err != nil || !webAddress.MatchString(text) {
		return request.Words{Text: text}, err
	}
	return request.ReadIssue(ctx, cfg, text)
}

// readText returns an argument, or what is on stdin for "-".
func (a *app) readText(typed string) (string, error) {
	data := []byte(typed)
	if typed == "-" {
		var err error
		data, err = document.ReadAll(a.stdin, request.MaxTextBytes)
		if err != nil {
			return "", fmt.Errorf("read the text from stdin: %w", err)
		}
	}
	if len(data) > request.MaxTextBytes {
		return "", fmt.Errorf("the text is over %d KiB: keep what matters, or commit the rest and name its file", request.MaxTextBytes>>10)
	}
	text, err := document.Text(data)
	if err != nil {
		return "", fmt.Errorf("read the text: %w", err)
	}
	text = strings.TrimSpace(text)
	if text == "" || terminal.IsPlaceholder(text) {
		return "", errors.New("the text has no words: say what is wrong, or what should change")
	}
	return text, nil
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		a.notef("Warning: %s.", warning)
	}
}
