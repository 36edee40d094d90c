package rivals

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/shell"
)

// invocation is the rival's command, short of its mounts and its folder for reports.
func (r Rival) invocation(turn Turn) (sandbox.Command, error) {
	forward, err := forwardTo(turn.URL)
	if err != nil {
		return sandbox.Command{}, err
	}
	words, err := r.commandLine(turn)
	if err != nil {
		return sandbox.Command{}, err
	}
	script := "set -e\ngit config --global user.name agent\ngit config --global user.email agent@example.com\n"
	for name, text := range r.homeFiles {
		script += fmt.Sprintf("mkdir -p ~/%s\nprintf %%s %s >~/%s\n", shell.Quote(path.Dir(name)), shell.Quote(text), shell.Quote(name))
	}
	script += "exec " + strings.Join(words, " ")
	env := map[string]string{"OPENAI_API_BASE": turn.URL, "OPENAI_API_KEY": "placeholder", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
	maps.Copy(env, r.env)
	return sandbox.Command{
		Script: script, Dir: turn.Repo, Env: env, Timeout: turn.Timeout, ReadPaths: []string{r.venv}, Forward: []sandbox.Forward{forward},
	}, nil
}

// commandLine returns the program and its arguments, quoted for the shell.
func (r Rival) commandLine(turn Turn) ([]string, error) {
	words := []string{shell.Quote(r.program)}
	fill := strings.NewReplacer("{model}", turn.Model, "{task}", turn.message(), "{check}", turn.Check)
	for _, arg := range r.args {
		before, after, hasReports := strings.Cut(arg, "{reports}")
		word := shell.Quote(fill.Replace(before))
		if hasReports {
			word += `"$CODE_RUNNER_REPORTS"` + shell.Quote(after)
		}
		words = append(words, word)
	}
	if !r.takesFiles {
		return words, nil
	}
	project, err := ReadFiles(turn.Repo)
	for _, name := range slices.Sorted(maps.Keys(project)) {
		if turn.Allows(name) {
			words = append(words, shell.Quote(name))
		}
	}
	return words, err
}

func forwardTo(address string) (sandbox.Forward, error) {
	server, err := url.Parse(address)
	if err != nil {
		return sandbox.Forward{}, err
	}
	port, err := strconv.Atoi(server.Port())
	if err != nil || server.Hostname() != "127.0.0.1" {
		return sandbox.Forward{}, errors.New("a rival's model must be at a port of 127.0.0.1")
	}
	return sandbox.Forward{Port: port, Dial: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Host)
	}}, nil
}
