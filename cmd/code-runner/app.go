package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/terminal"
)

// app is what every command shares: the streams and the global flags, each
// taken from the command line or else the environment.
type app struct {
	stdin          io.Reader
	stdout, stderr *terminal.Screen

	configFile, stateDir, nats string
	model, baseURL             string
	repos                      []string
	json                       bool
	logLevel                   string

	// modelFromKey lets a provider's key stand in for a model that nobody has named. keyNote says so, once it has.
	modelFromKey bool
	keyNote      string
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	screen := terminal.New(stdout)
	return &app{stdin: stdin, stdout: screen, stderr: screen.Beside(stderr)}
}

func (a *app) declareFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.configFile, "config", "", "the config `FILE` (default ~/.config/code-runner/config.yaml)")
	flags.StringVar(&a.stateDir, "state-dir", "", "the `DIR` for mirrors and results (default ~/.local/state/code-runner)")
	flags.StringVar(&a.nats, "nats", "", "an outside NATS server's `URL` (default: the embedded one)")
	flags.StringVar(&a.model, "model", "", "the model for every job, as `PROVIDER/NAME`; PROVIDER is openai, anthropic, openrouter, ollama or local")
	flags.StringVar(&a.baseURL, "base-url", "", "the `URL` of --model's server")
	flags.StringArrayVar(&a.repos, "repo", nil, "a `PATTERN` of repositories that a worker may touch; repeatable")
	flags.BoolVar(&a.json, "json", false, "print only JSON on stdout")
	flags.StringVar(&a.logLevel, "log-level", "", "the lowest `LEVEL` to log: trace, debug, info, warn, error or off (default warn; worker: info)")
	_ = root.MarkPersistentFlagDirname("state-dir")
	_ = root.RegisterFlagCompletionFunc("log-level", cobra.FixedCompletions(
		[]string{"trace", "debug", "info", "warn", "error", "off"}, cobra.ShellCompDirectiveNoFileComp))
}

// prepare fills the global flags that were not given from the environment.
func (a *app) prepare(cmd *cobra.Command, _ []string) error {
	var problems []error
	cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		problems = append(problems, fromEnvironment(flag))
	})
	if a.logLevel == "" {
		a.logLevel = "warn" // other commands show progress instead
		if cmd.Name() == "worker" {
			a.logLevel = "info"
		}
	}
	if hclog.LevelFromString(a.logLevel) == hclog.NoLevel {
		problems = append(problems, fmt.Errorf("%q is not a log level: use trace, debug, info, warn, error or off", a.logLevel))
	}
	return errors.Join(problems...)
}

// fromEnvironment leaves flag.Changed false, so that it still means "typed".
// An empty variable counts as unset, and a list has one item a line.
func fromEnvironment(flag *pflag.Flag) error {
	name := "CODE_RUNNER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	value := os.Getenv(name)
	if flag.Changed || value == "" {
		return nil
	}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.Replace(strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' }))
	}
	if err := flag.Value.Set(value); err != nil { // only a switch can be wrong
		return fmt.Errorf("%s is %q: use true or false", name, value)
	}
	return nil
}

// config loads the config file, and lays the flags over it.
func (a *app) config() (*config.Config, error) {
	cfg, err := config.Load(a.configFile)
	if err != nil {
		return nil, err
	}
	return cfg, a.applyFlags(cfg)
}

// configWithKey is config for a command that needs no config file if a provider's key is set.
func (a *app) configWithKey() (*config.Config, error) {
	a.modelFromKey = true
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	a.noteKey()
	if len(cfg.Backends) == 0 {
		a.notef("No model is configured. Setting ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY is enough.")
	}
	return cfg, nil
}

// noteKey says so if a provider's key has chosen the model.
func (a *app) noteKey() {
	if a.keyNote != "" {
		a.notef("%s", a.keyNote)
	}
}

func (a *app) applyFlags(cfg *config.Config) error {
	if a.stateDir != "" {
		dir, err := filepath.Abs(a.stateDir)
		if err != nil {
			return fmt.Errorf("--state-dir: %w", err)
		}
		cfg.StateDir = dir
	}
	if len(a.repos) > 0 {
		if err := cfg.UseRepos(a.repos); err != nil {
			return err
		}
	}
	return a.useModel(cfg)
}

func (a *app) useModel(cfg *config.Config) error {
	if a.model != "" {
		return cfg.UseModel(a.model, a.baseURL)
	}
	if a.modelFromKey {
		model, keyEnv, err := cfg.UseKeyInEnvironment(a.baseURL)
		if model != "" {
			a.keyNote = fmt.Sprintf("Using %s, since %s is set and no model is. --model chooses another.", model, keyEnv)
			return err
		}
	}
	if a.baseURL != "" {
		return errors.New("--base-url needs a model to go with it: add --model local/NAME")
	}
	return nil
}

// logger writes to stderr, as JSON with --json.
func (a *app) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{
		Name:       "code-runner",
		Level:      hclog.LevelFromString(a.logLevel),
		Output:     cleaned{a.stderr},
		JSONFormat: a.json,
	})
}
