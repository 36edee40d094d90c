package worktree

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
)

// mostReasons is how many reasons for dropping a command's writes are told.
const mostReasons = 8

// Effect is a command's output, and what became of the files that it changed.
type Effect struct {
	sandbox.Output
	Changed []string // kept
	Denied  []string // dropped, but a wider allowlist would have kept them
	Ignored []string // dropped for any other reason

	// Notes are sentences for whoever gave the command: why each of Ignored was
	// dropped, and what else of the command's work did not last.
	Notes []string
}

// Edit runs a command, adds to the change what it wrote within the allowlist and
// git add would take, and drops the rest.
func (t *Task) Edit(ctx context.Context, cmd sandbox.Command) (Effect, error) {
	r, err := t.run(ctx, cmd)
	defer r.discard()
	effect := Effect{Output: r.output}
	if err != nil {
		return effect, err
	}
	t.Notes() // those of earlier writes are stale by now
	o := outcome{before: t.view(), uppers: stack{r.upper()}}
	paths := t.proposals(r.upper())
	t.noteGit(o, r.output.Combined)
	if o.wrote(".git/refs/stash") {
		popped, err := t.popStash(ctx, o)
		defer popped.discard()
		if err != nil {
			return effect, fmt.Errorf("pop the command's stash: %w", err)
		}
		if popped.output.ExitCode != 0 {
			t.note("A stash ends with the command, and this one could not be popped. So none of the command's changes were kept, and the files are as they were before it.")
			effect.Notes = t.Notes()
			return effect, nil
		}
		t.note("A stash ends with the command, so it was popped. To see a file as it was, run git show HEAD:path.")
		o.uppers = stack{popped.upper(), r.upper()}
		paths = append(paths, t.proposals(popped.upper())...)
	}
	err = t.keep(ctx, o, paths, &effect)
	return effect, err
}

// keep takes into the change what it can of the paths that a command may have written, and fills in effect.
func (t *Task) keep(ctx context.Context, o outcome, paths []string, effect *Effect) error {
	after := o.after()
	all := writesAt(after, slices.DeleteFunc(paths, func(path string) bool { return same(o.before.at(path), after.at(path)) }))
	if err := t.followIndex(ctx, o, all); err != nil {
		return err
	}
	if err := t.noteEmptyFolders(ctx, o, all); err != nil {
		return err
	}
	refusals, err := t.take(ctx, all, byCommand)
	if err != nil {
		return err
	}
	dropped := map[string][]string{} // by the reason
	for _, path := range slices.Sorted(maps.Keys(all)) {
		switch refusal := refusals[path]; {
		case refusal == nil:
			effect.Changed = append(effect.Changed, t.relative(path))
		case refusal.Widenable:
			effect.Denied = append(effect.Denied, refusal.Path)
		default:
			effect.Ignored = append(effect.Ignored, refusal.Path)
			dropped[refusal.Why] = append(dropped[refusal.Why], refusal.Path)
		}
	}
	reasons := slices.Sorted(maps.Keys(dropped))
	for _, why := range reasons[:min(len(reasons), mostReasons)] {
		effect.Notes = append(effect.Notes, fmt.Sprintf("Dropped its changes to %s: %s.", text.List(dropped[why]), why))
	}
	effect.Notes = append(effect.Notes, t.Notes()...)
	return nil
}

// same reports whether git would see no difference. Files that were only touched
// appear in an upper layer too.
func same(a, b node) bool {
	if !a.isFile() || !b.isFile() {
		return a.isFile() == b.isFile()
	}
	if a.size != b.size {
		return false
	}
	first, firstErr := load(a)
	second, secondErr := load(b)
	return firstErr == nil && secondErr == nil && first == second
}

// proposals lists the files that a command's upper layer may have created,
// changed or deleted. Hidden files are not in the view, so none is ever deleted.
func (t *Task) proposals(upper string) []string {
	var paths []string
	unseen := ""
	var visit func(host, at string, was node)
	visit = func(host, at string, was node) {
		_ = os.Chmod(host, 0o755) // a command can lock its owner out
		entries, _ := os.ReadDir(host)
		for _, entry := range entries {
			name := entry.Name()
			file, old := path.Join(at, name), was.child(name)
			if name == ".git" {
				continue
			}
			if len(paths) > mostProposals {
				unseen = cmp.Or(unseen, file)
				return
			}
			rewritten := old.isFile() && !entry.IsDir() && !isWhiteout(entry.Type()) // it is listed below, and counts once
			if !rewritten && (!entry.IsDir() || old.isFile() || isOpaque(host+"/"+name)) {
				paths = slices.AppendSeq(paths, old.files(file))
			}
			if entry.IsDir() {
				visit(host+"/"+name, file, old)
			} else if !isWhiteout(entry.Type()) {
				makeReadable(host+"/"+name, entry)
				paths = append(paths, file)
			}
		}
	}
	visit(upper, "", t.view().at(""))
	if unseen != "" {
		t.noteUnseen(unseen)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func makeReadable(host string, entry fs.DirEntry) {
	if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Mode()&0o400 == 0 {
		_ = os.Chmod(host, info.Mode()|0o400)
	}
}
