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

	"github.com/coderunner/code-runner/internal/dev/rivals"
)

// Each folder is a set, and each archive one task, named LANGUAGE-NAME. Its comment
// is the prompt. Files under blind/ are the blind test's, and those under solution/
// are a reference solution. The file allowlist has a glob on each line; without it,
// the solution's files are the allowlist. The rest are the project.
//
//go:embed tasks/*/*.txtar
var archives embed.FS

// The sets of tasks. No prompt or tool may be tuned on the held-out one.
const (
	tuningSet  = "tuning"
	heldOutSet = "held-out"
)

// language says how a task's tests run, and what its project needs beside its own files.
type language struct {
	test, blindTest string
	files           map[string]string
}

var languages = map[string]language{
	"go":     {"go test ./...", "go test -run TestBlind ./...", map[string]string{"go.mod": "module example.com/task\n\ngo 1.21\n"}},
	"python": {"python3 -m unittest", "python3 -m unittest test_blind", nil},
	"js":     {"node --test", "node --test blind.test.js", nil},
}

type task struct {
	rivals.Task
	name                     string
	language                 language
	project, blind, solution rivals.Files
}

// loadTasks returns the tasks of a set whose names match pattern. The languages
// take turns, so that a run that is cut short has some of each.
func loadTasks(set, pattern string) ([]task, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("--tasks: %w", err)
	}
	if set != tuningSet && set != heldOutSet {
		return nil, fmt.Errorf("--set: there is no set %q; use %s or %s", set, tuningSet, heldOutSet)
	}
	entries, err := archives.ReadDir(path.Join("tasks", set))
	if err != nil {
		return nil, err
	}
	var tasks []task
	var names []string
	turn := map[string]int{}
	perLanguage := map[string]int{}
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".txtar")
		names = append(names, name)
		if !wanted.MatchString(name) {
			continue
		}
		t, err := readTask(set, name)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
		perLanguage[t.Check]++
		turn[name] = perLanguage[t.Check]
	}
	if len(tasks) == 0 {
		return nil, fmt.Errorf("--tasks %q matches none of %s", pattern, strings.Join(names, ", "))
	}
	slices.SortStableFunc(tasks, func(a, b task) int { return turn[a.name] - turn[b.name] })
	return tasks, nil
}

func readTask(set, name string) (task, error) {
	data, err := archives.ReadFile(path.Join("tasks", set, name+".txtar"))
	if err != nil {
		return task{}, err
	}
	prefix, _, _ := strings.Cut(name, "-")
	language, known := languages[prefix]
	if !known {
		return task{}, fmt.Errorf("the task %s must be named after one of %s", name, strings.Join(slices.Sorted(maps.Keys(languages)), ", "))
	}
	archive := txtar.Parse(data)
	t := task{name: name, language: language, project: rivals.Files{}, blind: rivals.Files{}, solution: rivals.Files{}}
	t.Prompt = strings.TrimSpace(string(archive.Comment))
	t.Check = language.test
	maps.Copy(t.project, language.files)
	for _, file := range archive.Files {
		folder, rest, _ := strings.Cut(file.Name, "/")
		switch folder {
		case "allowlist":
			t.Allowlist = strings.Fields(string(file.Data))
		case "blind":
			t.blind[rest] = string(file.Data)
		case "solution":
			t.solution[rest] = string(file.Data)
		default:
			t.project[file.Name] = string(file.Data)
		}
	}
	if t.Allowlist == nil {
		t.Allowlist = slices.Sorted(maps.Keys(t.solution))
	}
	return t, nil
}
