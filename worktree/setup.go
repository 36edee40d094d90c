package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/sandbox"
)

// Installation is what one run of setup left: untracked files, HOME and variables.
// It belongs to the change that setup ran on.
type Installation struct {
	Output sandbox.Output

	dir          string
	on           Snapshot
	rewritten    []string // the tracked files that setup changed, which are set aside
	files        stack    // this run's own, and those of any that it ran over
	dependencies []dependency
	session      *sandbox.Session
}

// Discard frees an installation that neither is in use nor lies under one that is.
func (i *Installation) Discard() { _ = sandbox.RemoveAll(i.dir) }

// layers is all that an installation adds to the worktree.
func (i *Installation) layers() stack {
	if len(i.dependencies) == 0 {
		return i.files
	}
	return slices.Concat(i.files, stack{i.mountPoints()})
}

func (i *Installation) mountPoints() string { return filepath.Join(i.dir, "mounts") }

// Reuse names what a run of setup starts with. The zero Reuse is a fresh clone.
type Reuse struct {
	Lent  bool          // the source's dependency folders
	Home  *Installation // for what it downloaded
	Files *Installation // with its dependency folders; it needs [Task.Isolated]
}

// Use makes later commands see an installation.
func (t *Task) Use(i *Installation) {
	if i != t.installed {
		t.installed = i
		t.stale = true // a folder goes with its last file, which setup may have made
	}
}

// SetUp runs a setup command on the base plus the change. No other command sees
// what it made until that is given to [Task.Use].
func (t *Task) SetUp(ctx context.Context, cmd sandbox.Command, reuse Reuse) (*Installation, error) {
	cmd.Observe = true
	cmd.Keep = sandbox.KeepHome
	if t.spec.Unverified || len(t.edits) > 0 {
		cmd.Keep = sandbox.KeepHomePrivate
	}
	for {
		made, err := t.install(ctx, cmd, reuse)
		if err != nil {
			return nil, err
		}
		if !reuse.Lent {
			return made, t.lendWhatIsMissing(made)
		}
		if reuse.Files != nil || !t.withdrawUnwanted(made) {
			return made, nil
		}
		made.Discard()
	}
}

func (t *Task) install(ctx context.Context, cmd sandbox.Command, reuse Reuse) (*Installation, error) {
	from := cmp.Or(reuse.Files, &Installation{})
	if reuse.Files == nil && reuse.Lent {
		from.dependencies = t.lendable
	}
	made, err := t.newInstallation(from.dependencies, cmp.Or(reuse.Home, t.bare).session.Fork())
	if err != nil {
		return nil, err
	}
	made.files = from.files
	if !t.Isolated() { // through a link, setup would rewrite the user's own
		made.dependencies = nil
	}
	defer t.Use(t.installed)
	t.Use(made)
	r, err := t.run(ctx, cmd)
	defer r.discard()
	if err != nil {
		return nil, err
	}
	files := filepath.Join(made.dir, "files")
	if err := os.Rename(r.upper(), files); err != nil {
		return nil, err
	}
	made.Output = r.output
	made.on = t.Snapshot()
	made.files = slices.Concat(stack{files}, made.files)
	if err := t.setAsideTracked(made); err != nil {
		return nil, fmt.Errorf("undo what setup did to tracked files: %w", err)
	}
	if err := t.stopCarrying(files); err != nil {
		return nil, err
	}
	return made, sandbox.RemoveAll(filepath.Join(files, ".git"))
}

// newInstallation returns one that holds nothing but dependency folders.
func (t *Task) newInstallation(dependencies []dependency, session *sandbox.Session) (*Installation, error) {
	dir, err := os.MkdirTemp(t.dir, "setup-")
	if err != nil {
		return nil, err
	}
	i := &Installation{dir: dir, session: session}
	return i, i.borrow(dependencies...)
}

func (i *Installation) borrow(dependencies ...dependency) error {
	for _, d := range dependencies {
		if err := os.MkdirAll(filepath.Join(i.mountPoints(), d.path), 0o755); err != nil {
			return err
		}
		i.dependencies = append(i.dependencies, d)
	}
	return nil
}

// lendWhatIsMissing gives later commands the source's dependency folders that setup has not made itself.
func (t *Task) lendWhatIsMissing(made *Installation) error {
	if !t.Isolated() {
		return nil
	}
	return made.borrow(slices.DeleteFunc(slices.Clone(t.lendable), func(d dependency) bool { return made.files.at(d.path).exists() })...)
}

// withdrawUnwanted stops lending setup the dependency folders that it has tried to be rid
// of. Each is a mount, which can be emptied but neither deleted nor renamed. It reports
// whether that got in setup's way, so that it must run again.
func (t *Task) withdrawUnwanted(made *Installation) bool {
	hindered := false
	for _, d := range made.dependencies {
		refused := refusedAsBusy(made.Output.Combined, path.Base(d.path))
		if refused || d.emptied() {
			t.lendable = slices.DeleteFunc(t.lendable, func(other dependency) bool { return other.path == d.path })
			hindered = hindered || refused || made.Output.ExitCode != 0
		}
	}
	return hindered
}

func refusedAsBusy(output, name string) bool {
	return strings.Contains(output, name) && strings.Contains(strings.ToLower(output), "resource busy")
}
