package mirror

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/text"
)

var (
	commitEvents = []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}

	// hookFiles are the files with which a repository has tools install its pre-commit hook.
	hookFiles = []string{
		".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml", "hk.pkl", ".overcommit.yml", "captainhook.json", "grumphp.yml",
		".husky/pre-commit", ".huskyrc*", "husky.config.*", ".githooks/pre-commit", ".git-hooks/pre-commit", ".hooks/pre-commit",
		".cargo-husky/hooks/pre-commit", "lefthook.*", ".lefthook.*", ".config/lefthook.*", ".lintstagedrc*", "lint-staged.config.*",
		".simple-git-hooks.*", "simple-git-hooks.*", ".nano-staged.*",
	}

	// hookKeys do the same in package.json.
	hookKeys = []string{"lint-staged", "nano-staged", "husky", "simple-git-hooks", "pre-commit", "gitHooks"}
)

// HookWarning returns the warning for a job that sets no format, if a person's commit on
// top of commit would run hooks. Otherwise it returns "".
func (m *Mirror) HookWarning(commit string) string {
	found := slices.Concat(m.installedHooks(), m.trackedHooks(commit))
	if len(found) == 0 {
		return ""
	}
	return fmt.Sprintf("the source's commit hooks do not run (%s); set format to the command that rewrites files, "+
		"and put what they check in regression_check or the definition of done", text.List(text.Unique(found)))
}

// installedHooks names the commit hooks of a checkout, from its files and its config.
func (m *Mirror) installedHooks() []string {
	if m.Source.Root == "" {
		return nil
	}
	var found []string
	for _, setting := range m.settings() {
		if strings.HasPrefix(setting.Key, "hook.") && slices.Contains(commitEvents, setting.Value) {
			found = append(found, strings.TrimSuffix(setting.Key, ".event"))
		}
	}
	dir, set := m.pathSetting("core.hookspath")
	if !set {
		dir = filepath.Join(m.Source.Common, "hooks")
	}
	for _, event := range commitEvents {
		file := filepath.Join(dir, event)
		if info, err := os.Stat(file); err == nil && info.Mode()&0o111 != 0 && !isLargeFileHook(file) {
			found = append(found, strings.TrimPrefix(file, m.Source.Root+"/"))
		}
	}
	return found
}

// isLargeFileHook reports whether a hook is the one of Git LFS, which neither checks nor rewrites.
func isLargeFileHook(file string) bool {
	script, _ := os.ReadFile(file)
	return strings.HasSuffix(string(script), "\ngit lfs post-commit \"$@\"\n")
}

// trackedHooks names the files of a commit that set up a pre-commit hook. It only
// serves a warning, so it passes over what it cannot read.
func (m *Mirror) trackedHooks(hash string) []string {
	commit, err := m.Objects.Commit(hash)
	if err != nil {
		return nil
	}
	found, _ := m.Objects.Glob(commit.Tree, hookFiles)
	manifest, _ := m.Objects.Lookup(commit.Tree, "package.json")
	if !manifest.IsRegular() {
		return found
	}
	content, _ := m.Objects.Blob(manifest.Hash)
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(content, &keys)
	for _, key := range hookKeys {
		if keys[key] != nil {
			found = append(found, key+" in package.json")
		}
	}
	return found
}

// withoutHooks switches off by name each hook that the source sets in config. Git
// 2.54 runs such hooks, and has no switch for a whole event.
func (m *Mirror) withoutHooks(r git.Repo) git.Repo {
	for _, setting := range m.settings() {
		if hook, ok := strings.CutSuffix(setting.Key, ".event"); ok {
			r = r.Set(hook + ".enabled=false")
		}
	}
	return r
}
