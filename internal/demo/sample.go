package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/model/scripted"
)

// Archives, since embed cannot take a folder that has a go.mod of its own.
var (
	//go:embed go.txtar
	goSample []byte
	//go:embed shell.txtar
	shellSample []byte
)

// sample is an archive unpacked in the folder that it names.
type sample string

func unpack(ctx context.Context, archive []byte, dir string) (sample, error) {
	s := sample(dir)
	if err := txtar.Write(txtar.Parse(archive), dir); err != nil {
		return "", fmt.Errorf("unpack the sample: %w", err)
	}
	for _, args := range [][]string{{"init", "-b", "main"}, {"add", "."}, {"commit", "-m", "Start a calendar library"}} {
		if _, err := s.git(ctx, args...); err != nil {
			return "", err
		}
	}
	return s, nil
}

func (s sample) repo() string { return filepath.Join(string(s), "repo") }

// job returns a task's job, aimed at the sample repository.
func (s sample) job(task string) ([]byte, error) {
	text, err := os.ReadFile(filepath.Join(string(s), "jobs", task+".yaml"))
	if err != nil {
		return nil, err
	}
	return jobfile.ToJSON(text, map[string]any{"cwd": s.repo()})
}

// script has the model answer a job by writing the files under replies/<task>.
func (s sample) script(model *scripted.Server, job []byte) error {
	spec := jobfile.Read(job).Job
	replies := os.DirFS(filepath.Join(string(s), "replies", spec.TaskID))
	names, err := fs.Glob(replies, "*")
	if err != nil {
		return err
	}
	var calls []scripted.Call
	for _, name := range names {
		content, err := fs.ReadFile(replies, name)
		if err != nil {
			return err
		}
		calls = append(calls, scripted.Write(name, string(content)))
	}
	model.Script(spec.Prompt, scripted.Do(calls...))
	return nil
}

func (s sample) git(ctx context.Context, args ...string) (string, error) {
	return git.Repo{Dir: s.repo(), Config: []string{"user.name=" + authorName, "user.email=" + authorMail}}.Run(ctx, args...)
}

const authorName, authorMail = "code-runner demo", "demo@example.com"

// forgetGitSettings keeps the user's git identity, signing, hooks and filters
// from every git that this process starts from now on.
func forgetGitSettings() error {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "GIT_") && name != "GIT_EXEC_PATH" {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	if err := os.Setenv("GIT_CONFIG_NOSYSTEM", "1"); err != nil {
		return err
	}
	if err := os.Setenv("XDG_CONFIG_HOME", os.DevNull); err != nil { // for git/ignore and git/attributes
		return err
	}
	return os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
}
