package mirror

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
)

// sides are the three trees of a merge.
type sides struct{ base, tip, change string }

// drivers says whether a merge obeys the merge attribute of its files.
type drivers bool

const (
	withDrivers    drivers = true
	withoutDrivers drivers = false
)

// usageError is git's exit status for an option that it does not know.
const usageError = 129

// mergeTrees has git merge with no checkout. It returns a tree, and the paths that
// have conflicts in it.
func (m *Mirror) mergeTrees(ctx context.Context, trees sides, drivers drivers) (tree string, conflicts []string, err error) {
	if err := m.Complete(ctx, trees.base, trees.tip, trees.change); err != nil {
		return "", nil, err
	}
	r, err := m.mergeRepo(trees, drivers)
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(r.Dir)
	// Commits with no other history make git use this base, whatever became of the branch.
	base, err := m.Draft(git.Commit{Tree: trees.base})
	if err != nil {
		return "", nil, err
	}
	tip, err := m.Draft(git.Commit{Tree: trees.tip, Parent: base, Message: "tip"})
	if err != nil {
		return "", nil, err
	}
	ours, err := m.Draft(git.Commit{Tree: trees.change, Parent: base, Message: "change"})
	if err != nil {
		return "", nil, err
	}
	settings, err := m.mergeSettings()
	if err != nil {
		return "", nil, err
	}

	out, err := r.Set(settings...).Feed(ctx, nil, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", tip, ours)
	answer := git.SplitZ(out) // the tree, then the conflicts
	if git.ExitCode(err) == usageError {
		answer, err = mergeInIndex(ctx, r, base, tip, ours)
	}
	if err != nil && (git.ExitCode(err) != 1 || len(answer) == 0) {
		return "", nil, err
	}
	for _, file := range answer[1:] { // a file that a folder has pushed aside is named after its side
		conflicts = append(conflicts, strings.TrimSuffix(strings.TrimSuffix(file, "~"+tip), "~"+ours))
	}
	if err != nil && len(conflicts) == 0 { // no one file has it, as when a folder was split in two
		changed, err := m.Objects.Diff(trees.base, trees.change)
		return answer[0], git.Paths(changed), err
	}
	return answer[0], slices.Compact(conflicts), nil
}

// mergeInIndex answers as merge-tree would, for git before 2.38. It writes the
// change's files, so no driver or filter from the host's config may run among them.
func mergeInIndex(ctx context.Context, r git.Repo, base, tip, ours string) ([]string, error) {
	r = r.With("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	if _, err := r.Run(ctx, "read-tree", tip); err != nil {
		return nil, err
	}
	_, outcome := r.Run(ctx, "merge-recursive", base, "--", tip, ours)
	if outcome != nil && git.ExitCode(outcome) != 1 {
		return nil, outcome
	}
	unmerged, err := r.Feed(ctx, nil, "diff-index", "--cached", "--name-only", "--diff-filter=U", "-z", tip)
	if err != nil {
		return nil, err
	}
	if _, err := r.Feed(ctx, unmerged, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return nil, err
	}
	tree, err := r.Run(ctx, "write-tree")
	if err != nil {
		return nil, err
	}
	return append([]string{tree}, git.SplitZ(unmerged)...), outcome
}

// mergeRepo makes a repository that shares the mirror's objects. Its work tree holds only
// attributes, so a merge driver finds none of the change's files to run. The caller removes its Dir.
func (m *Mirror) mergeRepo(trees sides, drivers drivers) (git.Repo, error) {
	dir, err := os.MkdirTemp(m.dir, "merge-")
	if err != nil {
		return git.Repo{}, err
	}
	if err := m.layOut(dir, trees, drivers); err != nil {
		_ = os.RemoveAll(dir)
		return git.Repo{}, fmt.Errorf("lay out the attributes: %w", err)
	}
	return git.Repo{Dir: dir}.With("GIT_DIR="+filepath.Join(dir, ".git"), "GIT_WORK_TREE="+dir, "GIT_OBJECT_DIRECTORY="+filepath.Join(m.dir, "objects")).
		Set(m.ruleSettings()...).Set(m.filtersOff()...), nil
}

// layOut writes the files of a mergeRepo.
func (m *Mirror) layOut(dir string, trees sides, drivers drivers) error {
	files := map[string][]byte{".git/HEAD": []byte("ref: refs/heads/merge\n"), ".git/refs/.keep": nil}
	if drivers == withoutDrivers {
		files[".git/info/attributes"] = []byte("* merge=text\n")
	} else if err := m.addAttributes(files, trees); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
			return err
		}
		if err := root.WriteFile(name, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// addAttributes adds to files the tip's attributes for all that either side
// changed, and those that a source on this host keeps to itself.
func (m *Mirror) addAttributes(files map[string][]byte, trees sides) error {
	if m.Source.Common != "" {
		files[".git/info/attributes"], _ = os.ReadFile(filepath.Join(m.Source.Common, "info", "attributes")) // most have none
	}
	changed, err := m.Objects.Diff(trees.tip, trees.change)
	if err != nil {
		return err
	}
	tip := m.Objects.Tree(trees.tip)
	for _, name := range git.AttributeFiles(git.Paths(changed)) {
		entry, err := tip.Lookup(name)
		if err != nil {
			return err
		}
		if !entry.IsRegular() {
			continue
		}
		files[name], err = m.Objects.Blob(entry.Hash)
		if err != nil {
			return err
		}
	}
	return nil
}

// mergeSettings returns what the config of a source on this host says of merging.
func (m *Mirror) mergeSettings() ([]string, error) {
	if m.Source.Common == "" {
		return nil, nil
	}
	found, err := m.config()
	if err != nil {
		return nil, fmt.Errorf("read the merge settings of %s: %w", m.Source.Name, err)
	}
	var settings []string
	for _, setting := range found {
		if strings.HasPrefix(setting.Key, "merge.") || strings.HasPrefix(setting.Key, "diff.") {
			settings = append(settings, setting.Key+"="+setting.Value)
		}
	}
	return settings, nil
}
