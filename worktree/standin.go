package worktree

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// standIn is what commands have in place of .git: a shallow clone of the base, with
// no other history. Unless the command is a blind test, it has no hidden file either.
//
// Making it costs as much as the repository is large, and most commands never look.
// So it begins as a lone HEAD, which every kind of git opens first. A command that
// tries to is stopped, and started again on the whole stand-in.
type standIn struct {
	whole  bool
	layers stack
	commit string // what HEAD is to be; empty for the base, with the change uncommitted

	branches []string       // the names of the base; nil until first needed
	visible  snapshotCommit // the base without its hidden files; zero until first needed
}

// ShowCommitted makes git show the task's change as a commit of the mirror, whose parent
// is the base, or the commit that base patches made it of. With no commit, the change is uncommitted. It returns the commit shown before.
func (t *Task) ShowCommitted(commit string) (before string) {
	before, t.standIn.commit = t.standIn.commit, commit
	return before
}

// beginStandIn makes the lone HEAD.
func (t *Task) beginStandIn(context.Context) error {
	t.standIn.layers = stack{t.layer(gitLayer)}
	return writeGitFiles(t.layer(gitLayer), map[string]string{"HEAD": t.spec.Base + "\n"})
}

// fillStandIn makes the whole stand-in for one command, which sees extra files above the task's.
func (t *Task) fillStandIn(ctx context.Context, blind bool, extra stack) error {
	objects, err := t.gatherObjects(ctx, blind)
	if err != nil {
		return err
	}
	t.nameBranches(ctx)
	layer := t.layer(gitLayer)
	if err := os.RemoveAll(layer); err != nil {
		return err
	}
	extraFiles := slices.Collect(extra.at("").files(""))
	files := t.refFiles(objects)
	files["config"] = t.gitConfig(len(objects.replaced) > 0)
	files["info/exclude"] = excludeRules(slices.Concat(t.lentPaths(), t.carried, extraFiles))
	if err := writeGitFiles(layer, files); err != nil {
		return err
	}
	t.standIn.layers = slices.Concat(stack{layer}, objects.layers)
	return t.writeIndex(filepath.Join(layer, ".git", "index"), blind, extraFiles)
}

// nameBranches adds the source's main line to the names of the base, so that a check of what
// has changed since origin/main sees the task's change on a feature branch too.
func (t *Task) nameBranches(ctx context.Context) {
	if t.standIn.branches != nil {
		return
	}
	trunks, _ := t.source.mirror.Trunks(ctx) // a source that does not answer must not stop a command
	t.standIn.branches = []string{}
	for _, name := range slices.Concat(t.spec.Branches, trunks) {
		clashes := slices.ContainsFunc(t.standIn.branches, func(other string) bool { return hostpath.Within(name, other) || hostpath.Within(other, name) })
		if !clashes {
			t.standIn.branches = append(t.standIn.branches, name)
		}
	}
}

// refFiles returns HEAD and the refs.
func (t *Task) refFiles(objects standInObjects) map[string]string {
	base := objects.root + "\n"
	files := map[string]string{"HEAD": base, "shallow": base}
	for _, branch := range t.standIn.branches {
		files["refs/heads/"+branch] = base
		files["refs/remotes/origin/"+branch] = base
	}
	if len(t.spec.Branches) > 0 {
		files["HEAD"] = "ref: refs/heads/" + t.spec.Branches[0] + "\n"
		files["refs/remotes/origin/HEAD"] = "ref: refs/remotes/origin/" + t.spec.Branches[0] + "\n"
	}
	if t.standIn.commit != "" {
		files["HEAD"] = t.standIn.commit + "\n"
	}
	for commit, twin := range objects.replaced {
		files["refs/replace/"+commit] = twin + "\n"
	}
	if twin, ok := objects.replaced[objects.root]; ok {
		files["shallow"] += twin + "\n"
	}
	return files
}

// gitConfig makes the repository its own origin, so that a fetch finds nothing new.
func (t *Task) gitConfig(lacksObjects bool) string {
	config := gitconfig.New()
	config.Section("core").SetOption("repositoryformatversion", "0").SetOption("checkStat", "minimal").SetOption("trustCtime", "false")
	config.Section("gc").SetOption("auto", "0")
	config.Section("remote").Subsection("origin").SetOption("url", t.stage.root()).SetOption("fetch", "+refs/heads/*:refs/remotes/origin/*")
	for _, branch := range t.standIn.branches {
		config.Section("branch").Subsection(branch).SetOption("remote", "origin").SetOption("merge", plumbing.NewBranchReferenceName(branch).String())
	}
	if lacksObjects { // git then takes their absence for a partial clone's, and not for damage
		config.Section("extensions").SetOption("partialClone", "hidden-by-the-job")
	}
	var text strings.Builder
	_ = gitconfig.NewEncoder(&text).Encode(config) // a Builder takes all
	return text.String()
}

// excludeRules has git ignore paths that are the host's doing, as the source's own settings may.
func excludeRules(paths []string) string {
	var rules strings.Builder
	for _, name := range paths {
		if !strings.Contains(name, "\n") {
			rules.WriteString("/" + ignoreSpecial.ReplaceAllString(name, `\$0`) + "\n")
		}
	}
	return rules.String()
}

// writeGitFiles writes files, given by their paths in .git, into a layer.
func writeGitFiles(layer string, files map[string]string) error {
	dir := filepath.Join(layer, ".git")
	for _, folder := range []string{"objects", "refs"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o755); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := (file{content: files[name]}).store(filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("write .git/%s: %w", name, err)
		}
	}
	return nil
}
