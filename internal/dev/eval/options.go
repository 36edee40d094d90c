package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/coderunner/code-runner/internal/config"
)

type options struct {
	config, model, baseURL, backend string
	set, tasks, dir                 string
	aider, mini                     string
	rounds                          int
	limits                          limits
	timeCap                         time.Duration
}

func parse(args []string) (o options, err error) {
	flags := pflag.NewFlagSet("eval", pflag.ContinueOnError)
	flags.StringVar(&o.config, "config", os.Getenv("CODE_RUNNER_CONFIG"), "the config `FILE`, for its backends and sandbox")
	flags.StringVar(&o.backend, "backend", "", "a configured backend's `NAME`, if not the default one")
	flags.StringVar(&o.model, "model", "", "a `PROVIDER/NAME`, in place of the configured backends")
	flags.StringVar(&o.baseURL, "base-url", "", "the `URL` of --model's server")
	flags.StringVar(&o.set, "set", tuningSet, "the `SET` of tasks: "+tuningSet+" or "+heldOutSet)
	flags.StringVar(&o.tasks, "tasks", "", "run only the tasks whose names match this `REGEXP`")
	flags.StringVar(&o.dir, "dir", "", "the `FOLDER` for results and transcripts; a run that stopped there goes on (default: a new one)")
	flags.StringVar(&o.aider, "aider", "", "the aider `PROGRAM` to compare with")
	flags.StringVar(&o.mini, "mini", "", "mini-swe-agent's mini `PROGRAM` to compare with")
	flags.IntVar(&o.rounds, "rounds", 3, "code-runner's max_rounds")
	flags.IntVar(&o.limits.Calls, "max-calls", 30, "the model calls that each agent gets for a task")
	flags.Int64Var(&o.limits.OutputTokens, "max-output-tokens", 30000, "the output tokens for a task after which an agent gets no more calls")
	flags.DurationVar(&o.limits.Time, "max-time", 15*time.Minute, "the time that each agent gets for a task, from its first call")
	flags.DurationVar(&o.timeCap, "time-cap", 0, "stop the whole run after this long, such as 1h")
	err = flags.Parse(args)
	switch {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; choose tasks with --tasks", flags.Arg(0))
	case o.rounds < 1 || o.limits.Calls < 1 || o.limits.OutputTokens < 1:
		return o, errors.New("--rounds, --max-calls and --max-output-tokens must be at least 1")
	case o.limits.Time <= 0:
		return o, errors.New("--max-time must be more than 0, such as 2m")
	case o.timeCap < 0:
		return o, errors.New("--time-cap is negative; leave it out for no cap")
	case o.baseURL != "" && o.model == "":
		return o, errors.New("--base-url needs a model to go with it: add --model local/NAME")
	}
	return o, nil
}

// settings takes only the backends and the sandbox from the user's config: its
// git settings and state directory are for real work.
func (o options) settings() (*config.Config, error) {
	theirs, err := config.Load(o.config)
	if err != nil {
		return nil, err
	}
	cfg := config.Default()
	cfg.Backends = theirs.Backends
	cfg.DefaultBackend = theirs.DefaultBackend
	cfg.Sandbox = theirs.Sandbox
	if o.model != "" {
		err = cfg.UseModel(o.model, o.baseURL)
	}
	return cfg, err
}
