package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// carry copies to a layer the ignored files of the source that the repository lets
// commands read. They are copied, so that they stay the same from verdict to verdict.
func (t *Task) carry(ctx context.Context) error {
	root := t.source.mirror.Source.Root
	if root == "" || len(t.spec.Carry.Roots()) == 0 {
		return nil
	}
	args := []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"}
	for _, start := range t.spec.Carry.Roots() {
		args = append(args, "./"+start)
	}
	out, err := git.Repo{Dir: root}.With("GIT_LITERAL_PATHSPECS=1").Feed(ctx, nil, args...)
	if err != nil {
		return err
	}
	for _, listed := range git.SplitZ(out) {
		listed = strings.TrimSuffix(listed, "/") // of a repository inside, git lists only the folder
		for name := range (stack{root}).at(listed).files(listed) {
			if !t.mayCarry(name) {
				continue
			}
			if err := copyFileOrLink(filepath.Join(root, name), filepath.Join(t.layer(carryLayer), name)); err != nil {
				return fmt.Errorf("copy %s: %w", name, err)
			}
			t.carried = append(t.carried, name)
		}
	}
	return nil
}

// stopCarrying drops the carried files that a run of setup on the base has written. They are its
// output, of which the checkout's copy must not outlive the source that it is made from.
func (t *Task) stopCarrying(written string) error {
	if len(t.edits) > 0 {
		return nil
	}
	for _, name := range t.carried {
		if (stack{written}).at(name).isFile() {
			if err := os.RemoveAll(filepath.Join(t.layer(carryLayer), name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Task) mayCarry(name string) bool {
	if !t.spec.Carry.Allows(name) || t.spec.Hidden.Allows(name) || hostpath.WithinAny(name, t.lentPaths()) {
		return false
	}
	if t.base().at(name).exists() {
		return false
	}
	for dir := parent(name); dir != ""; dir = parent(dir) {
		if t.base().at(dir).isFile() {
			return false
		}
	}
	host := filepath.Join(t.source.mirror.Source.Root, name)
	private := slices.ContainsFunc(t.spec.Private, func(place string) bool { return hostpath.Within(host, hostpath.Real(place)) })
	return !private && !t.source.store.box.Withholds(host)
}

func copyFileOrLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return copyFile(from, to)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.Symlink(target, to)
}
