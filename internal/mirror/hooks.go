package mirror

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
)

var commitEvents = []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}

// hookSettings returns what the config of a source on this host says of hooks.
// Git is asked once.
func (m *Mirror) hookSettings(ctx context.Context) []git.Setting {
	m.readHooks.Do(func() {
		// If git cannot read the config, the next command will say so.
		m.hooks, _ = m.Source.git().Settings(context.WithoutCancel(ctx), `^(core\.hookspath|hook\..+\.event)$`, "--type=path")
	})
	return m.hooks
}

// HasCommitHooks reports whether committing in the source would run a hook, from
// a file or from its config.
func (m *Mirror) HasCommitHooks(ctx context.Context) bool {
	if m.Source.Root == "" {
		return false
	}
	dir := filepath.Join(m.Source.Common, "hooks")
	for _, setting := range m.hookSettings(ctx) {
		switch {
		case setting.Key != "core.hookspath":
			if slices.Contains(commitEvents, setting.Value) {
				return true
			}
		case setting.Value == os.DevNull: // our own setting, which keeps hooks from running
		case filepath.IsAbs(setting.Value):
			dir = setting.Value
		default:
			dir = filepath.Join(m.Source.Root, setting.Value)
		}
	}
	return slices.ContainsFunc(commitEvents, func(event string) bool {
		info, err := os.Stat(filepath.Join(dir, event))
		return err == nil && info.Mode()&0o111 != 0
	})
}

// withoutHooks switches off by name each hook that the source sets in config. Git
// 2.54 runs such hooks, and has no switch for a whole event.
func (m *Mirror) withoutHooks(ctx context.Context, r git.Repo) git.Repo {
	for _, setting := range m.hookSettings(ctx) {
		if hook, ok := strings.CutSuffix(setting.Key, ".event"); ok {
			r = r.Set(hook + ".enabled=false")
		}
	}
	return r
}
