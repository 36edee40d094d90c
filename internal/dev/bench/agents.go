package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/model/scripted"
)

// otherAgents times whole processes on the trivial task at 1,000 files. The
// others edit the user's checkout, with no sandbox.
func (l *lab) otherAgents() error {
	for _, agent := range []struct {
		name, program string
		task          func(value string) (args []string, replies []scripted.Round)
	}{{"aider", l.options.aider, aiderTask}, {"mini-swe-agent", l.options.mini, miniTask}} {
		if agent.program == "" {
			printRow("Landed task, against "+agent.name, "not run: see -help", "", "", "")
			continue
		}
		times, err := interleave(1, l.options.runs, l.ours("1000", "1000", true), l.agent(agent.program, agent.task))
		if err != nil {
			return err
		}
		printRatio("Landed task, against "+agent.name, times[0], times[1], 0)
	}
	return nil
}

func aiderTask(value string) ([]string, []scripted.Round) {
	return []string{
			"--model", "openai/gpt-4o", "--weak-model", "openai/gpt-4o", "--edit-format", "whole", "--map-tokens", "0", "--yes-always",
			"--no-check-update", "--no-analytics", "--no-show-release-notes", "--no-gitignore", "--no-pretty", "--no-fancy-input",
			"--auto-test", "--test-cmd", "grep -qx " + value + " " + valueFile, "--message", "Write " + value, valueFile,
		}, []scripted.Round{
			{Text: fmt.Sprintf("%s\n```\n%s\n```\n", valueFile, value)}, {Text: "Write the value"},
		}
}

func miniTask(value string) ([]string, []scripted.Round) {
	return []string{"--model", "openai/gpt-4o", "--yolo", "--exit-immediately", "--task", "Write " + value}, []scripted.Round{
		bashStep(fmt.Sprintf("echo %[1]s >%[2]s && grep -qx %[1]s %[2]s && git commit -qm task %[2]s", value, valueFile)),
		bashStep("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
	}
}

// agent is one run of an outside program, which must commit the value.
func (l *lab) agent(program string, task func(string) ([]string, []scripted.Round)) side {
	home := filepath.Join(l.scratch, "home")
	server := strings.TrimSuffix(l.model.URL(), "/v1")
	return func() (func() error, error) {
		repo, err := l.checkout("1000", "agents")
		if err != nil {
			return nil, err
		}
		value := rand.Text()
		args, replies := task(value)
		l.model.Script(value, replies...)
		cmd := l.command(repo, program, args...)
		// With the scripted server as their proxy, they wait for no other host.
		cmd.Env = slices.Concat(l.env, []string{
			"HOME=" + home, "OPENAI_API_BASE=" + l.model.URL(), "OPENAI_API_KEY=scripted", "MSWEA_CONFIGURED=true", "MSWEA_COST_TRACKING=ignore_errors",
			"LITELLM_LOCAL_MODEL_COST_MAP=True", "HTTP_PROXY=" + server, "HTTPS_PROXY=" + server, "NO_PROXY=127.0.0.1",
		})
		return func() error {
			if _, err := output(cmd); err != nil {
				return err
			}
			return l.shell(repo, `git grep -q "$1" HEAD -- "$2"`, value, valueFile)
		}, os.MkdirAll(home, 0o755)
	}
}
