package demo

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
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
	return s, commitAll(ctx, s.repo(), "Start a calendar library")
}

// commitAll makes a folder a repository with one commit.
func commitAll(ctx context.Context, dir, message string) error {
	for _, args := range [][]string{{"init", "-b", "main"}, {"add", "."}, {"commit", "-m", message}} {
		if _, err := gitIn(dir).Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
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

// script has the model answer a task's prompt by writing the files under replies/<task>.
func (s sample) script(model *scripted.Server, task, prompt string) error {
	calls, err := s.writes("replies", task)
	model.Script(prompt, scripted.Do(calls...))
	return err
}

// scriptDraft has a role write the files under drafts/<role>, and propose what drafts/<role>.json holds.
func (s sample) scriptDraft(model *scripted.Server, role proto.Role, prompt string) error {
	calls, err := s.writes("drafts", string(role))
	if err != nil {
		return err
	}
	data, err := os.ReadFile(filepath.Join(string(s), "drafts", string(role)+".json"))
	if err != nil {
		return err
	}
	var proposal map[string]any
	if err := json.Unmarshal(data, &proposal); err != nil {
		return err
	}
	model.ScriptFor(string(role), prompt, scripted.Do(append(calls, scripted.Tool("propose_check", proposal))...))
	return nil
}

// writes returns a call that writes each file of one of the archive's folders.
func (s sample) writes(kind, name string) ([]scripted.Call, error) {
	folder := os.DirFS(filepath.Join(string(s), kind, name))
	names, err := fs.Glob(folder, "*")
	if err != nil {
		return nil, err
	}
	var calls []scripted.Call
	for _, name := range names {
		content, err := fs.ReadFile(folder, name)
		if err != nil {
			return nil, err
		}
		calls = append(calls, scripted.Write(name, string(content)))
	}
	return calls, nil
}

func gitIn(dir string) git.Repo {
	return git.Repo{Dir: dir, Config: []string{"user.name=" + authorName, "user.email=" + authorMail}}
}

const (
	authorName, authorMail = "code-runner demo", "demo@example.com"
	author                 = authorName + " <" + authorMail + ">"
)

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
