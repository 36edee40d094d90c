package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// stage runs a command on a stack of layers, and leaves what it wrote in upper.
type stage interface {
	root() string  // where commands see the repository
	index() string // of the checkout that they see as the base
	run(ctx context.Context, cmd sandbox.Command, layers stack, upper string) (sandbox.Output, error)
}

// overlayStage mounts the layers in the sandbox.
type overlayStage struct{ task *Task }

func (s overlayStage) root() string { return s.task.source.Root() }

func (s overlayStage) index() string { return s.task.slot.index() }

func (s overlayStage) run(ctx context.Context, cmd sandbox.Command, layers stack, upper string) (sandbox.Output, error) {
	t := s.task
	cmd.Mounts = []sandbox.Mount{{Target: s.root(), Lower: layers, Upper: upper}}
	installed := t.installed
	for i, d := range installed.dependencies {
		if !layers.at(d.path).isDir() {
			continue
		}
		mount := sandbox.Mount{Target: path.Join(s.root(), d.path), Lower: d.layers}
		if isSetup(cmd) {
			mount.Upper = filepath.Join(installed.dir, "dependency-"+strconv.Itoa(i))
			if err := os.Mkdir(mount.Upper, 0o755); err != nil {
				return sandbox.Output{}, err
			}
			installed.dependencies[i].layers = slices.Concat(stack{mount.Upper}, d.layers)
		}
		cmd.Mounts = append(cmd.Mounts, mount)
	}
	return installed.session.Run(ctx, cmd)
}

func isSetup(cmd sandbox.Command) bool {
	return cmd.Keep == sandbox.KeepHome || cmd.Keep == sandbox.KeepHomePrivate
}

// run is a command that has ended. What it wrote lasts until discard.
type run struct {
	output sandbox.Output
	dir    string
}

func (r run) upper() string   { return filepath.Join(r.dir, "upper") }
func (r run) reports() string { return filepath.Join(r.dir, "reports") }
func (r run) discard()        { _ = sandbox.RemoveAll(r.dir) }

// run runs a command on the task's layers, with top, if any, above them.
func (t *Task) run(ctx context.Context, cmd sandbox.Command, top ...string) (run, error) {
	if t.witness.loss != nil {
		return run{}, t.witness.loss
	}
	if err := t.sync(); err != nil {
		return run{}, err
	}
	if !t.standIn.whole && !isSetup(cmd) && !t.spec.Network && t.source.store.box.Contains(cmd) {
		armed := cmd
		armed.Tripwire = path.Join(t.stage.root(), ".git", "HEAD")
		r, err := t.runOnce(ctx, armed, t.layersFor(cmd, top))
		if !errors.Is(err, sandbox.ErrTripped) {
			return r, err
		}
		r.discard()
	}
	t.standIn.whole = true
	if err := t.fillStandIn(ctx, cmd.Blind, t.withoutRewrites(top)); err != nil {
		return run{}, fmt.Errorf("make the stand-in for .git: %w", err)
	}
	return t.runOnce(ctx, cmd, t.layersFor(cmd, top))
}

// layersFor returns what a command sees.
func (t *Task) layersFor(cmd sandbox.Command, top stack) stack {
	layers := t.unmasked()
	if i := t.installed; len(i.files) > 0 && !isSetup(cmd) && maps.Equal(i.on.edits, t.edits) {
		// Setup ran on these very files, so it may have made again one that the change deletes.
		own := i.files[0]
		layers = slices.Concat(stack{own}, slices.DeleteFunc(layers, func(layer string) bool { return layer == own }))
	}
	layers = slices.Concat(top, layers)
	if cmd.Blind {
		return layers
	}
	return t.masked(layers)
}

func (t *Task) runOnce(ctx context.Context, cmd sandbox.Command, layers stack) (r run, err error) {
	r.dir, err = os.MkdirTemp(t.dir, "run-")
	if err == nil {
		err = errors.Join(os.Mkdir(r.upper(), 0o755), os.Mkdir(r.reports(), 0o755))
	}
	if err != nil {
		return r, fmt.Errorf("make a command's layer: %w", err)
	}
	cmd = t.withEnvironment(cmd)
	cmd.Dir = path.Join(t.stage.root(), t.cwd())
	cmd.Reports = r.reports()
	cmd.Network = cmd.Network || t.spec.Network
	disk := diskspace.Start(t.source.store.dir, t.dir, t.source.dir)
	defer disk.Stop()
	before, began := t.stamp(layers), time.Now()
	r.output, err = t.stage.run(ctx, cmd, layers, r.upper())
	if err != nil && ctx.Err() != nil {
		return r, err
	}
	if err := t.lost(r, before, time.Since(began)); err != nil {
		return r, err
	}
	// The command's layer still takes up its room here. Even a success counts for
	// nothing on a full disk, since a file that it wrote may have been cut short.
	return r, cmp.Or(disk.Err(complaint(r.output, err)), err)
}

// complaint is what a command said, unless one of the sandbox's own limits explains it.
func complaint(output sandbox.Output, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case output.Limit != "":
		return ""
	}
	return output.Combined
}

// Baseline judges the base without the change. Of what the check writes, only
// build caches that notice changed sources are kept: a snapshot test that wrote
// its golden file would pass the second time.
func (t *Task) Baseline(ctx context.Context, check *dod.Check) (dod.Verdict, error) {
	defer t.Restore(t.Snapshot())
	t.Restore(Snapshot{})
	cmd := checkCommand(check)
	if !t.spec.Unverified {
		cmd.Keep = sandbox.KeepCaches
	}
	r, err := t.run(ctx, cmd, t.installed.rewriteLayers()...)
	defer r.discard()
	if err != nil {
		return dod.Verdict{}, err
	}
	verdict := t.verdict(check, r, nil)
	return verdict, t.freezeCargoTargets(r.upper())
}

func (t *Task) freezeCargoTargets(upper string) error {
	markers, _ := fs.Glob(os.DirFS(upper), "*/target/.rustc_info.json")
	layer := ""
	for _, marker := range append(markers, "target/.rustc_info.json", path.Join(t.cwd(), "target/.rustc_info.json")) {
		target := parent(marker)
		if !t.Isolated() || !(stack{upper}).at(marker).isFile() || t.view().at(target).exists() {
			continue
		}
		if layer == "" {
			layer = t.layer("built-" + strconv.Itoa(len(t.built)))
			t.built = slices.Concat(stack{layer}, t.built)
		}
		if err := move(filepath.Join(upper, target), filepath.Join(layer, target)); err != nil {
			return fmt.Errorf("keep Cargo's build cache: %w", err)
		}
	}
	return nil
}

func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.Rename(from, to)
}
