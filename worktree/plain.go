package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// plainStage serves sandbox.mode none, where nothing can be mounted. It copies
// the layers over a checkout of the task's own, runs the command there, asks git
// what changed, and puts the checkout back.
type plainStage struct {
	task  *Task
	dir   string
	git   git.Repo
	links []string // to dependency folders
}

const plainIndex = "index"

func newPlainStage(ctx context.Context, t *Task) (*plainStage, error) {
	dir, index := t.layer("checkout"), t.layer(plainIndex)
	_, err := t.source.populate(ctx, dir, index, "", t.spec.Base, nil)
	return &plainStage{task: t, dir: dir, git: t.source.mirror.WorkTree(dir, index)}, err
}

func (s *plainStage) root() string { return s.dir }

func (s *plainStage) index() string { return s.task.layer(plainIndex) }

func (s *plainStage) run(ctx context.Context, cmd sandbox.Command, layers stack, upper string) (sandbox.Output, error) {
	t := s.task
	var laid []string
	var large stack
	for _, layer := range slices.Backward(layers[:len(layers)-1]) { // the last is the base itself
		if layer == t.installed.mountPoints() {
			continue
		}
		if layer == t.layer(carryLayer) || slices.Contains(t.installed.files, layer) {
			large = slices.Insert(large, 0, layer)
			continue
		}
		files, err := s.lay(layer)
		if err != nil {
			return sandbox.Output{}, fmt.Errorf("copy a layer to the checkout: %w", err)
		}
		laid = append(laid, files...)
	}
	if err := s.link(); err != nil {
		return sandbox.Output{}, fmt.Errorf("link the dependency folders: %w", err)
	}
	var moved []loan
	for _, layer := range large {
		loans, err := moveIn(layer, s.dir)
		if err != nil {
			return sandbox.Output{}, fmt.Errorf("move a layer to the checkout: %w", err)
		}
		moved = append(moved, loans...)
	}
	if _, set := cmd.Env["PYTHONPATH"]; !set && len(t.lent) > 0 {
		// An editable install would otherwise import the source's code, not the task's.
		cmd.Env["PYTHONPATH"] = filepath.Join(cmd.Dir, "src") + ":" + cmd.Dir
	}
	output, err := t.installed.session.Run(ctx, cmd)
	collectErr := cmp.Or(moveBack(moved), s.collect(context.WithoutCancel(ctx), laid, layers, upper))
	if err == nil && collectErr != nil {
		err = fmt.Errorf("collect what the command wrote: %w", collectErr)
	}
	return output, err
}

// link lends the installation's dependency folders for one command.
func (s *plainStage) link() error {
	s.links = nil
	for _, d := range s.task.installed.dependencies {
		at := filepath.Join(s.dir, d.path)
		if !hostpath.Exists(filepath.Dir(at)) || hostpath.Exists(at) {
			continue
		}
		if err := os.Symlink(d.layers[0], at); err != nil {
			return err
		}
		s.links = append(s.links, at)
	}
	return nil
}

// loan is a file or folder of a layer that is in the checkout for one command.
type loan struct{ home, at string }

// moveIn moves to a folder whatever of a layer has no counterpart there. It is for layers that are too large to copy.
func moveIn(layer, dir string) ([]loan, error) {
	found, err := os.ReadDir(layer)
	if err != nil {
		return nil, err
	}
	var loans []loan
	for _, entry := range found {
		l := loan{home: filepath.Join(layer, entry.Name()), at: filepath.Join(dir, entry.Name())}
		there := stack{dir}.at(entry.Name())
		var more []loan
		switch {
		case there.isDir() && entry.IsDir():
			more, err = moveIn(l.home, l.at)
		case differInModeAlone(there, stack{layer}.at(entry.Name())):
			err = os.Chmod(l.at, stack{layer}.at(entry.Name()).mode)
		case !there.exists() && !isWhiteout(entry.Type()):
			more, err = []loan{l}, os.Rename(l.home, l.at)
		}
		if err != nil {
			return nil, err
		}
		loans = append(loans, more...)
	}
	return loans, nil
}

// moveBack returns the loans that a command has not deleted.
func moveBack(loans []loan) error {
	for _, l := range slices.Backward(loans) {
		if err := os.Rename(l.at, l.home); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// lay applies one layer to the checkout, and returns the paths of its files and deletions.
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
			files = append(files, path) // a command may make it again, just as the base has it
			return nil
		case hostpath.Within(path, ".git/objects"): // git never rewrites one
			return os.Link(from, to)
		case hostpath.Within(path, ".git"):
			return copyWithTime(from, to)
		}
		files = append(files, path)
		return copyWithTime(from, to)
	})
	return files, err
}

// copyWithTime copies a file or link. Git and make both go by a file's time, so that stays.
func copyWithTime(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := copyFileOrLink(from, to); err != nil {
		return err
	}
	modified := unix.NsecToTimeval(info.ModTime().UnixNano())
	return unix.Lutimes(to, []unix.Timeval{modified, modified})
}

// collect moves what may differ from layers into upper, and restores the base.
func (s *plainStage) collect(ctx context.Context, laid []string, layers stack, upper string) error {
	for _, link := range s.links {
		if err := sandbox.RemoveAll(link); err != nil {
			return err
		}
	}
	if err := os.Rename(filepath.Join(s.dir, ".git"), filepath.Join(upper, ".git")); err != nil && !errors.Is(err, fs.ErrNotExist) {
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
	tracked = slices.DeleteFunc(tracked, s.task.inSubmodule)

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
