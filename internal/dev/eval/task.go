package main

import (
	"embed"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/coderunner/code-runner/proto"
)

// Each archive is one task, named LANGUAGE-NAME. Its comment is the prompt. Files
// under blind/ are the blind test's, those under solution/ are a reference
// solution and name the allowlist, and the rest are the project.
//
//go:embed tasks/*.txtar
var archives embed.FS

// language says how a task's tests run, and what its project needs beside its own files.
type language struct {
	test, blindTest string
	files           map[string]string
}

var languages = map[string]language{
	"go":     {"go test", "go test -run TestBlind", map[string]string{"go.mod": "module example.com/task\n\ngo 1.21\n"}},
	"python": {"python3 -m unittest", "python3 -m unittest test_blind", nil},
	"js":     {"node --test", "node --test blind.test.js", nil},
}

type task struct {
	name, prompt             string
	language                 language
	project, blind, solution map[string]string // path to text
}

// loadTasks returns the tasks whose names match pattern.
func loadTasks(pattern string) ([]task, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("--tasks: %w", err)
	}
	entries, err := archives.ReadDir("tasks")
	if err != nil {
		return nil, err
	}
	var tasks []task
	var names []string
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".txtar")
		names = append(names, name)
		if !wanted.MatchString(name) {
			continue
		}
		t, err := readTask(name)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
	}
	if len(tasks) == 0 {
		return nil, fmt.Errorf("--tasks %q matches none of %s", pattern, strings.Join(names, ", "))
	}
	return tasks, nil
}

func readTask(name string) (task, error) {
	data, err := archives.ReadFile(path.Join("tasks", name+".txtar"))
	if err != nil {
		return task{}, err
	}
	prefix, _, _ := strings.Cut(name, "-")
	language, known := languages[prefix]
	if !known {
		return task{}, fmt.Errorf("the task %s must be named after one of %s", name, strings.Join(slices.Sorted(maps.Keys(languages)), ", "))
	}
	archive := txtar.Parse(data)
	t := task{name: name, prompt: strings.TrimSpace(string(archive.Comment)), language: language,
		project: map[string]string{}, blind: map[string]string{}, solution: map[string]string{}}
	maps.Copy(t.project, language.files)
	for _, file := range archive.Files {
		folder, rest, _ := strings.Cut(file.Name, "/")
		switch folder {
		case "blind":
			t.blind[rest] = string(file.Data)
		case "solution":
			t.solution[rest] = string(file.Data)
		default:
			t.project[file.Name] = string(file.Data)
		}
	}
	return t, nil
}

// job is the task as a job that lands, for its project in the folder cwd.
func (t task) job(cwd string) proto.Job {
	return proto.Job{
		TaskID: t.name, Prompt: t.prompt, Cwd: cwd, Allowlist: slices.Sorted(maps.Keys(t.solution)),
		DefinitionOfDone: &proto.Check{Command: t.language.test},
		BlindTests:       []proto.BlindTest{{Check: proto.Check{Command: t.language.blindTest}, Files: t.blind}},
		ApplyToSource:    true,
	}
}
