package rivals

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// Files is a project: each path, with slashes, and its text.
type Files map[string]string

// ReadFiles returns the regular files below dir, apart from git's. It follows no link.
func ReadFiles(dir string) (Files, error) {
	files := Files{}
	tree := os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		data, err := fs.ReadFile(tree, name)
		files[name] = string(data)
		return err
	})
	return files, err
}

// Write puts the files in dir, which it creates.
func (f Files) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Commit replaces dir with a new git repository, whose one commit holds the files.
func (f Files) Commit(ctx context.Context, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := f.Write(dir); err != nil {
		return err
	}
	repo := git.Repo{Dir: dir, Config: []string{"user.name=Author", "user.email=author@example.com", "commit.gpgSign=false", "core.hooksPath=" + os.DevNull}}
	for _, args := range [][]string{{"init", "-b", "main", "--template="}, {"add", "--force", "."}, {"commit", "-m", "Add the project"}} {
		if _, err := repo.Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// ChangedFrom lists, in order, the paths that were added, changed or removed since before.
func (f Files) ChangedFrom(before Files) []string {
	var changed []string
	for name, text := range f {
		if old, existed := before[name]; !existed || old != text {
			changed = append(changed, name)
		}
	}
	for name := range before {
		if _, exists := f[name]; !exists {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed
}

// collect copies a stack of layers out of the sandbox, through the new folder reports.
// No program of the host's runs on what a model wrote.
func collect(ctx context.Context, session *sandbox.Session, layers sandbox.Mount, reports string) (Files, error) {
	if err := os.Mkdir(reports, 0o755); err != nil {
		return nil, err
	}
	out, err := session.Run(ctx, sandbox.Command{
		Script: `chmod -R u+rX . && cp -RP . "$CODE_RUNNER_REPORTS"`, Dir: layers.Target, Mounts: []sandbox.Mount{layers}, Reports: reports,
	})
	if err != nil {
		return nil, err
	}
	if out.ExitCode != 0 {
		return nil, fmt.Errorf("copying the files that the agent left: %s", out.Combined)
	}
	return ReadFiles(reports)
}
