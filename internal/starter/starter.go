// Package starter writes a first config, a first job, and a repository's own settings.
package starter

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"text/template"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/repofile"
)

//go:embed *.tmpl
var templates embed.FS

// Options says what to write, and where. Paths may be relative.
type Options struct {
	Dir        string // the repository, or a folder inside it
	ConfigFile string
	JobFile    string
	Backend    *config.Backend // nil leaves a commented example
	Repos      []string        // empty: this repository
}

// Report says what [Write] did.
type Report struct {
	Config      File   `json:"config"`
	Job         File   `json:"job"`
	Repository  File   `json:"repository"`   // its .code-runner.yaml
	Project     string `json:"project"`      // such as "Go"; "" if none was recognised
	TestCommand string `json:"test_command"` // "" if none was recognised
}

// File is one starter file. If it was not created, it was there already.
type File struct {
	Path    string `json:"path"`
	Created bool   `json:"created"`
}

// Write creates whichever of the three files is missing. It never overwrites one,
// and never puts the config inside the repository, where a job could edit it.
func Write(ctx context.Context, o Options) (*Report, error) {
	dir, configFile, jobFile := hostpath.Real(o.Dir), hostpath.Real(o.ConfigFile), hostpath.Real(o.JobFile)
	root, found := repositoryOf(dir)
	if !found {
		return nil, fmt.Errorf("%s is not in a git repository: change to one, or run `git init` first", dir)
	}
	if hostpath.Within(configFile, root) && !hostpath.Exists(configFile) {
		return nil, fmt.Errorf("the config %s would lie inside the repository, where a job could edit it: give --config a path outside %s", configFile, root)
	}
	if info, err := os.Stat(jobFile); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder: name the job file to write, such as job.yaml", o.JobFile)
	}

	var job struct {
		Project project
		Cwd     string
	}
	var home string
	job.Project, home = nearestProject(dir, root)
	if home != dir {
		job.Cwd = home
	}
	if len(o.Repos) == 0 {
		o.Repos = []string{allowlist.Literal(root)}
	}

	report := &Report{Project: job.Project.Kind, TestCommand: job.Project.Command}
	var err error
	report.Config, err = create(o.ConfigFile, "config.yaml.tmpl", o)
	if err != nil {
		return nil, err
	}
	report.Job, err = create(o.JobFile, "job.yaml.tmpl", job)
	if err != nil {
		return nil, err
	}
	projectDir, _ := hostpath.Below(root, cmp.Or(home, root))
	settingsFile := filepath.Join(root, repofile.Name)
	if dir == root {
		settingsFile = filepath.Join(o.Dir, repofile.Name)
	}
	report.Repository, err = create(settingsFile, "repository.yaml.tmpl", survey(ctx, root, projectDir, job.Project))
	if err != nil {
		return nil, err
	}
	return report, nil
}

// TestCommand returns the command that [Write] would choose for the tests of the
// project in dir, or "". It runs nothing.
func TestCommand(dir string) string {
	_, command := Project(dir)
	return command
}

// Project returns the folder of the project that dir is in, and the command that runs its
// tests there. Both are "" if it recognises none.
func Project(dir string) (home, testCommand string) {
	dir = hostpath.Real(dir)
	root, _ := repositoryOf(dir)
	p, home := nearestProject(dir, cmp.Or(root, dir))
	return home, p.Command
}

func repositoryOf(dir string) (root string, found bool) {
	return nearest(dir, "", func(dir string) bool { return hostpath.Exists(dir, ".git") })
}

// nearestProject looks from dir up to root. If it recognises no project, home is "".
func nearestProject(dir, root string) (p project, home string) {
	home, _ = nearest(dir, root, func(dir string) (ok bool) {
		p, ok = detect(os.DirFS(dir))
		return ok
	})
	return p, home
}

// nearest walks up from dir, no further than top, to a folder that matches.
func nearest(dir, top string, matches func(dir string) bool) (string, bool) {
	for !matches(dir) {
		if dir == top || dir == filepath.Dir(dir) {
			return "", false
		}
		dir = filepath.Dir(dir)
	}
	return dir, true
}

func create(path, name string, data any) (File, error) {
	// Go's quoting is valid as a double-quoted YAML string.
	t, err := template.New(name).Funcs(template.FuncMap{"quote": strconv.Quote}).ParseFS(templates, name)
	if err != nil {
		return File{}, err
	}
	var text bytes.Buffer
	if err := t.Execute(&text, data); err != nil {
		return File{}, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return File{}, fmt.Errorf("cannot write %s: %w", path, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return File{Path: path}, nil
	}
	if err != nil {
		return File{}, fmt.Errorf("cannot write a starter file: %w", err)
	}
	_, err = file.Write(text.Bytes())
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(path) // or the next init would keep half a file
		return File{}, fmt.Errorf("cannot write a starter file: %w", err)
	}
	return File{Path: path, Created: true}, nil
}
