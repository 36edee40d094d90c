package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

const (
	excerptBytes   = 4000
	commandSeconds = 1800
)

// runOnHost carries out a Local or Skill task: its command, then its definition of done.
func (a *attempt) runOnHost(ctx context.Context) (plan.Outcome, error) {
	fail := func(reason, why, output string) (plan.Outcome, error) {
		a.rec.Reason = reason
		return plan.Outcome{Why: why, Output: output}, context.Cause(ctx)
	}
	command, done, args, err := a.hostCommands()
	if err == nil {
		_, err = a.workspace(ctx)
	}
	if err != nil {
		return fail(reasonCannotStart, err.Error(), "")
	}
	var verdict dod.Verdict
	if command.Command != "" {
		changes := a.watchChanges(ctx)
		a.say("running %s", cmp.Or(a.task.Skill, command.Command))
		if verdict = a.judgeOnHost(ctx, "command", command, args...); !verdict.Passed {
			return fail(reasonCommand, verdict.Why, verdict.Excerpt(excerptBytes))
		}
		if err := changes(); err != nil {
			return fail(reasonCommand, fmt.Sprintf("what the command changed could not be kept: %v", err), "")
		}
	}
	if done.Command != "" {
		a.say("running the definition of done")
		if verdict = a.judgeOnHost(ctx, "dod", done); !verdict.Passed {
			a.rec.Patch = ""
			return fail(reasonDone, "definition of done: "+verdict.Why, verdict.Excerpt(excerptBytes))
		}
	}
	return plan.Outcome{Passed: true, Output: verdict.Excerpt(excerptBytes / 4)}, nil
}

var takesArguments = regexp.MustCompile(`\$\{?[1-9@*]`)

// hostCommands returns the task's two commands, either of which may be empty. A
// definition of done with no command of its own, or the same one, judges the first.
func (a *attempt) hostCommands() (command, done proto.Check, args []string, err error) {
	t := a.task
	command = proto.Check{Command: t.Command, TimeoutSeconds: cmp.Or(t.Job.TimeoutSeconds, commandSeconds), TestResults: proto.TestResultsOff}
	if t.Runner == plan.Skill {
		if command.Command = strings.TrimSpace(a.Config.SkillCommand); command.Command == "" {
			return command, done, nil, errors.New("this host has no command that runs skills; set skill_command in the config")
		}
		if args = append([]string{t.Skill}, t.SkillArgs...); !takesArguments.MatchString(command.Command) {
			command.Command += ` "$@"`
		}
	}
	if t.Job.DefinitionOfDone != nil {
		done = *t.Job.DefinitionOfDone
	}
	if text := strings.TrimSpace(done.Command); t.Job.DefinitionOfDone != nil && (text == "" || text == command.Command) {
		done.Command, done.TimeoutSeconds = command.Command, cmp.Or(done.TimeoutSeconds, command.TimeoutSeconds)
		return done, proto.Check{}, args, nil
	}
	return command, done, args, nil
}

// Host implements [plan.Steps].
func (a *attempt) Host(ctx context.Context, name string, check proto.Check) (proto.CheckRun, error) {
	a.say("%s: %s", name, check.Command)
	v := a.judgeOnHost(ctx, name, check)
	return proto.CheckRun{
		Passed: v.Passed, ExitCode: v.ExitCode, Runner: v.Runner, FailingTests: v.Failing, OutputTail: cmp.Or(v.Excerpt(excerptBytes), v.Why),
	}, context.Cause(ctx)
}

// judgeOnHost runs a check outside the sandbox. One that cannot start fails, and says why.
func (a *attempt) judgeOnHost(ctx context.Context, name string, spec proto.Check, args ...string) dod.Verdict {
	check, err := dod.New(spec)
	var place *workspace
	if err == nil {
		place, err = a.workspace(ctx)
	}
	var ran dod.Run
	logs := filepath.Join(a.rec.Artifacts, name)
	reports := logs + ".reports"
	if err == nil {
		err = errors.Join(os.RemoveAll(reports), os.MkdirAll(reports, 0o700))
	}
	if err == nil {
		defer os.Remove(reports) // unless the command used it
		var out sandbox.Output
		var stop func()
		out, stop, err = sandbox.RunUnconfined(ctx, sandbox.UserCommand{
			Script: place.relocate(check.Script()), Args: args, Dir: place.dir, Env: a.hostEnv(place, reports), Timeout: check.Timeout(), Logs: logs,
		})
		if err == nil {
			a.lifelines.add(a.task.ID, stop)
		}
		ran = dod.Run{ExitCode: out.ExitCode, TimedOut: out.TimedOut, Truncated: out.Truncated, Stdout: out.Stdout, Stderr: out.Stderr, Output: out.Combined}
	}
	if err != nil {
		return dod.Verdict{ExitCode: -1, Why: fmt.Sprintf("the command could not start: %v", err)}
	}
	if ran.Reports = os.DirFS(reports); spec.JUnitXML != "" {
		ran.Written = os.DirFS(place.dir)
	}
	verdict := check.Judge(ran, nil)
	a.warn(append(check.Warnings(), verdict.Warnings...)...)
	return verdict
}

func (a *attempt) hostEnv(place *workspace, reports string) []string {
	env := append(os.Environ(), "PWD="+place.dir, "CODE_RUNNER_TASK_ID="+a.task.ID, "CODE_RUNNER_RUN_DIR="+a.runDir, "CODE_RUNNER_REPORTS="+reports)
	if a.task.Runner == plan.Skill {
		env = append(env, "CODE_RUNNER_PROMPT="+a.task.Job.Prompt)
	}
	for name, value := range variables(a.plan, a.task) {
		env = append(env, name+"="+place.relocate(value))
	}
	return env
}
