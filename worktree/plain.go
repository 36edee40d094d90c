package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// plainStage serves sandbox.mode none, where nothing can be mounted. It copies
// the layers over a checkout of the task's own, runs the command there, asks git
// what changed, and puts the checkout back.
type plainStage struct {
	task   *Task
	dir    string
	git    git.Repo
	kept   []string // untracked paths that stay: links to dependency folders, and setup's output
	linked bool
}

func newPlainStage(ctx context.Context, t *Task) (*plainStage, error) {
	dir, index := t.layer("checkout"), t.layer("index")
	_, err := t.source.populate(ctx, dir, index, "", t.spec.Base, nil)
	return &plainStage{task: t, dir: dir, git: t.source.mirror.WorkTree(dir, index)}, err
}

func (s *plainStage) root() string { return s.dir }

func (s *plainStage) run(ctx context.Context, cmd sandbox.Command, layers stack, upper string) (sandbox.Output, error) {
	if err := s.link(cmd); err != nil {
		return sandbox.Output{}, fmt.Errorf("link the dependency folders: %w", err)
	}
	var laid []string
	for _, layer := range slices.Backward(layers[:len(layers)-1]) { // the last is the base itself
		files, err := s.lay(layer)
		if err != nil {
			return sandbox.Output{}, fmt.Errorf("copy a layer to the checkout: %w", err)
		}
		laid = append(laid, files...)
	}
	if _, set := cmd.Env["PYTHONPATH"]; !set && len(s.task.dependencies) > 0 {
		// An editable install would otherwise import the source's code, not the task's.
		cmd.Env["PYTHONPATH"] = filepath.Join(cmd.Dir, "src") + ":" + cmd.Dir
	}
	output, err := s.task.session.Run(ctx, cmd)
	collectErr := s.collect(context.WithoutCancel(ctx), laid, layers, upper, isSetup(cmd))
	if err == nil && collectErr != nil {
		err = fmt.Errorf("collect what the command wrote: %w", collectErr)
	}
	return output, err
}

// link lends the source's dependency folders, unless setup is about to make its
// own: through a link, it would rewrite the user's.
func (s *plainStage) link(first sandbox.Command) error {
	if s.linked {
		return nil
	}
	s.linked = true
	for _, d := range s.task.dependencies {
		if err := os.RemoveAll(filepath.Join(s.task.layer(supportLayer), d.path)); err != nil {
			return err
		}
		if at := filepath.Join(s.dir, d.path); !isSetup(first) && hostpath.Exists(filepath.Dir(at)) {
			if err := os.Symlink(d.layers[0], at); err != nil {
				return err
			}
			s.kept = append(s.kept, d.path)
		}
	}
	return nil
}

// lay applies one layer to the checkout, and returns the paths of its files.
func (s *plainStage) lay(layer string) (files []string, err error) {
	err = filepath.WalkDir(layer, func(from string, entry fs.DirEntry, err error) error {
		if err != nil || from == layer {
			return err
		}
		path := from[len(layer)+1:]
		to := filepath.Join(s.dir, path)
		if info, err := os.Lstat(to); err == nil && info.IsDir() && entry.IsDir() {
			return nil
		}
		if err := sandbox.RemoveAll(to); err != nil {
			return err
		}
		switch {
		case entry.IsDir():
			return os.Mkdir(to, 0o755)
		case isWhiteout(entry.Type()):
			return nil
		case hostpath.Within(path, ".git"):
			return copyFile(from, to)
		}
		files = append(files, path)
		f, err := load(stack{layer}.at(path))
		if err != nil {
			return err
		}
		return f.store(to)
	})
	return files, err
}

// collect moves what may differ from layers into upper, and restores the base.
func (s *plainStage) collect(ctx context.Context, laid []string, layers stack, upper string, keepUntracked bool) error {
	if err := sandbox.RemoveAll(filepath.Join(s.dir, ".git")); err != nil {
		return err
	}
	tracked, err := s.list(ctx, "--modified", "--deleted")
	if err != nil {
		return err
	}
	untracked, err := s.list(ctx, "--others", "--directory")
	if err != nil {
		return err
	}
	if keepUntracked {
		s.kept = append(s.kept, untracked...)
	}
	tracked = slices.DeleteFunc(tracked, s.task.inSubmodule)
	untracked = slices.DeleteFunc(untracked, func(path string) bool { return slices.Contains(s.kept, path) })

	paths := slices.Concat(tracked, untracked, laid)
	slices.Sort(paths) // folders before what they hold
	for _, path := range slices.Compact(paths) {
		var err error
		to := filepath.Join(upper, path)
		switch {
		case stack{s.dir}.at(path).exists():
			err = move(filepath.Join(s.dir, path), to)
		case !hostpath.Exists(to) && layers.at(path).isFile() && slices.Concat(stack{upper}, layers).at(path).isFile():
			err = makeWhiteout(to, false)
		}
		if err != nil {
			return err
		}
	}
	_, err = s.git.Run(ctx, "checkout-index", "--all", "--force", "--index")
	return err
}

func (s *plainStage) list(ctx context.Context, which ...string) ([]string, error) {
	// Times to the second are not enough here: the command has just run.
	exact := s.git.Set("core.checkStat=default", "core.trustCtime=true")
	out, err := exact.Feed(ctx, nil, append([]string{"ls-files", "-z"}, which...)...)
	paths := git.SplitZ(out)
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(path, "/")
	}
	return paths, err
}
