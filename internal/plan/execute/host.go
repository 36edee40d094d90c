package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

// commandSeconds is the time limit of a task's command, unless the task gives one.
const commandSeconds = 1800

// host runs one task's commands outside the sandbox, and owns the processes and
// the scratch checkout that they leave.
type host struct {
	task         *plan.Task
	base         *base
	variables    map[string]string
	briefing     string
	skillCommand string
	say          func(message string)

	stateDir, runDir, scratchDir, logDir string

	opened *workspace // nil until a command needs it
	stops  []func()
}

// close ends what the task's commands left running, and removes any scratch checkout.
func (h *host) close() {
	for _, stop := range h.stops {
		stop()
	}
	_ = os.Remove(h.traceFile()) // it has git's arguments, which may be secret
	if h.opened != nil {
		h.opened.remove()
	}
}

func (h *host) workspace(ctx context.Context) (*workspace, error) {
	if h.opened != nil {
		return h.opened, nil
	}
	needed, err := h.base.needsScratch(ctx)
	if err != nil {
		return nil, err
	}
	if !needed {
		h.opened = &workspace{dir: h.base.cwd}
		return h.opened, nil
	}
	h.say("making a scratch checkout")
	h.opened, err = newScratch(ctx, *h.base, h.stateDir, h.scratchDir)
	return h.opened, err
}

var takesArguments = lazyregexp.New(`\$\{?[1-9@*]`)

// commands returns the task's two commands, either of which may be empty, and the
// first one's arguments. A definition of done that has no command of its own, or
// the same one, is applied to the first.
func (h *host) commands() (command, done proto.Check, args []string, err error) {
	t := h.task
	command = proto.Check{Command: t.Command, TimeoutSeconds: cmp.Or(t.Job.TimeoutSeconds, commandSeconds), TestResults: proto.TestResultsOff}
	if t.Runner == plan.Skill {
		command.Command = strings.TrimSpace(h.skillCommand)
		if command.Command == "" {
			return command, done, nil, errors.New("this host has no command that runs skills; set skill_command in the config")
		}
		if !takesArguments.MatchString(command.Command) {
			command.Command += ` "$@"`
		}
		args = append([]string{t.Skill}, t.SkillArgs...)
	}
	if t.Job.DefinitionOfDone == nil {
		return command, done, args, nil
	}
	done = *t.Job.DefinitionOfDone
	if own := strings.TrimSpace(done.Command); own != "" && own != command.Command {
		return command, done, args, nil
	}
	done.Command = command.Command
	done.TimeoutSeconds = cmp.Or(done.TimeoutSeconds, command.TimeoutSeconds)
	return done, proto.Check{}, args, nil
}

// judge runs a check, and names its logs after name. One that cannot start fails, and says why.
func (h *host) judge(ctx context.Context, name string, spec proto.Check, args ...string) dod.Verdict {
	check, err := dod.New(spec)
	var verdict dod.Verdict
	if err == nil {
		verdict, err = check.Repeated(func() (dod.Verdict, error) {
			return h.run(ctx, filepath.Join(h.logDir, name), check, spec.JUnitXML != "", args)
		})
	}
	if err != nil {
		return dod.Verdict{ExitCode: -1, Why: fmt.Sprintf("the command could not start: %v", err)}
	}
	return verdict
}

func (h *host) run(ctx context.Context, logs string, check *dod.Check, writesJUnit bool, args []string) (dod.Verdict, error) {
	w, err := h.workspace(ctx)
	if err != nil {
		return dod.Verdict{}, err
	}
	reports := logs + ".reports"
	if err := errors.Join(os.RemoveAll(reports), os.MkdirAll(reports, 0o700)); err != nil {
		return dod.Verdict{}, err
	}
	defer os.Remove(reports) // it stays if the command wrote in it

	out, stop, err := sandbox.RunUnconfined(ctx, sandbox.UserCommand{
		Script: w.relocate(check.Script()), Args: args, Dir: w.dir, Env: h.environment(w, reports), Timeout: check.Timeout(), Logs: logs,
	})
	if err != nil {
		return dod.Verdict{}, err
	}
	h.stops = append(h.stops, stop)
	ran := dod.Run{
		ExitCode: out.ExitCode, TimedOut: out.TimedOut, Truncated: out.Truncated,
		Stdout: out.Stdout, Stderr: out.Stderr, Output: out.Combined, Reports: os.DirFS(reports),
	}
	if writesJUnit {
		ran.Written = os.DirFS(w.dir)
	}
	return check.Judge(ran, nil), nil
}

func (h *host) environment(w *workspace, reports string) []string {
	env := append(os.Environ(), "PWD="+w.dir, "CODE_RUNNER_TASK_ID="+h.task.ID, "CODE_RUNNER_RUN_DIR="+h.runDir, "CODE_RUNNER_REPORTS="+reports)
	env = append(env, h.traceVariables()...)
	if h.task.Runner == plan.Skill {
		env = append(env, "CODE_RUNNER_PROMPT="+briefed(h.task.Job.Prompt, h.briefing))
	}
	for name, value := range h.variables {
		env = append(env, name+"="+w.relocate(value))
	}
	return env
}

// lingering holds the hosts of the tasks whose processes live until the run ends.
type lingering struct {
	mu    sync.Mutex
	hosts []*host
}

func (l *lingering) add(h *host) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hosts = append(l.hosts, h)
}

func (l *lingering) has(taskID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.hosts, func(h *host) bool { return h.task.ID == taskID })
}

func (l *lingering) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.hosts {
		h.close()
	}
}
