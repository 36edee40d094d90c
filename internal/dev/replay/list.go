package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/hostpath"
)

const defaultTimeoutSeconds = 600

// usualTests match the paths that count as tests, unless the list says otherwise.
var usualTests = []string{
	"**/{test,tests,testdata,__tests__,spec}/**",
	"**/{test,tests}.*", "**/test_*", "**/*_{test,spec}.*", "**/*.{test,spec}.*",
}

// commands say how a project is built and tested. A repository's are defaults for its fixes.
type commands struct {
	// Prepare runs on the host in each checkout, as its owner would after cloning it.
	Prepare        string            `yaml:"prepare"`
	Setup          string            `yaml:"setup"`
	Test           string            `yaml:"test"`
	Regression     string            `yaml:"regression"`
	Network        string            `yaml:"network"`
	Env            map[string]string `yaml:"env"`
	Carry          []string          `yaml:"carry"`
	TestPaths      []string          `yaml:"test_paths"`
	TimeoutSeconds int               `yaml:"timeout_seconds"`
}

func (c commands) empty() bool { return reflect.ValueOf(c).IsZero() }

// over fills what c leaves out from defaults.
func (c commands) over(defaults commands) commands {
	c.Prepare = cmp.Or(c.Prepare, defaults.Prepare)
	c.Setup = cmp.Or(c.Setup, defaults.Setup)
	c.Test = cmp.Or(c.Test, defaults.Test)
	c.Regression = cmp.Or(c.Regression, defaults.Regression)
	c.Network = cmp.Or(c.Network, defaults.Network)
	c.TimeoutSeconds = cmp.Or(c.TimeoutSeconds, defaults.TimeoutSeconds)
	if len(c.Carry) == 0 {
		c.Carry = defaults.Carry
	}
	if len(c.TestPaths) == 0 {
		c.TestPaths = defaults.TestPaths
	}
	env := map[string]string{}
	maps.Copy(env, defaults.Env)
	maps.Copy(env, c.Env)
	c.Env = env
	return c
}

func (c commands) isTest(path string) bool {
	return slices.ContainsFunc(c.TestPaths, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) })
}

// list is the file that --list names.
type list struct {
	Repositories []listedRepository `yaml:"repositories"`
}

type listedRepository struct {
	Name     string      `yaml:"name"`
	Path     string      `yaml:"path"`
	Commands commands    `yaml:",inline"`
	Fixes    []listedFix `yaml:"fixes"`
}

type listedFix struct {
	Commit   string   `yaml:"commit"`
	Commands commands `yaml:",inline"`
}

// fix is one commit to replay.
type fix struct {
	repoName, repoPath, commit string
	commands
}

func (f fix) String() string { return f.repoName + "@" + f.commit }

func readList(file string) (list, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return list{}, err
	}
	var l list
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&l); err != nil {
		return list{}, fmt.Errorf("%w; docs/replay.md has the format", err)
	}
	for i, repo := range l.Repositories {
		if repo.Path == "" {
			return list{}, fmt.Errorf("repository %d has no path; give the folder of its clone", i+1)
		}
		l.Repositories[i].Path = hostpath.From(filepath.Dir(file), repo.Path)
	}
	return l, nil
}

func listOfOne(path string, commits []string, c commands) list {
	repo := listedRepository{Path: path, Commands: c}
	for _, commit := range commits {
		repo.Fixes = append(repo.Fixes, listedFix{Commit: commit})
	}
	return list{Repositories: []listedRepository{repo}}
}

// fixes returns those that only matches, in a group for each repository.
func (l list) fixes(only *regexp.Regexp) ([][]fix, error) {
	var groups [][]fix
	named := map[string]bool{}
	for _, repo := range l.Repositories {
		group, err := repo.fixes()
		if err != nil {
			return nil, err
		}
		name := group[0].repoName
		if named[name] {
			return nil, fmt.Errorf("two repositories are called %s; give one of them another name", name)
		}
		named[name] = true
		group = slices.DeleteFunc(group, func(f fix) bool { return !only.MatchString(f.String()) })
		if len(group) > 0 {
			groups = append(groups, group)
		}
	}
	if len(groups) == 0 {
		return nil, errors.New("no fix is chosen; list some, or widen --only")
	}
	return groups, nil
}

// fixes returns at least one fix, each with all its defaults.
func (r listedRepository) fixes() ([]fix, error) {
	path, err := filepath.Abs(r.Path)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(r.Name, filepath.Base(path))
	defaults := r.Commands.over(commands{TestPaths: usualTests, TimeoutSeconds: defaultTimeoutSeconds})
	if len(r.Fixes) == 0 {
		return nil, fmt.Errorf("%s has no fixes; list at least one commit", name)
	}
	var fixes []fix
	for i, listed := range r.Fixes {
		f := fix{repoName: name, repoPath: hostpath.Real(path), commit: listed.Commit, commands: listed.Commands.over(defaults)}
		if f.commit == "" || f.Test == "" {
			return nil, fmt.Errorf("fix %d of %s lacks a commit or a test; give it both", i+1, name)
		}
		for _, glob := range f.TestPaths {
			if !doublestar.ValidatePattern(glob) {
				return nil, fmt.Errorf("%s: %q in test_paths is not a glob; close its brackets", f, glob)
			}
		}
		fixes = append(fixes, f)
	}
	return fixes, nil
}
