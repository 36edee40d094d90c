package worktree

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/coderunner/code-runner/internal/sandbox"
)

// mostProposals bounds the paths that are looked at after one command.
const mostProposals = 200_000

// Effect is a command's output, and what became of the files that it changed.
type Effect struct {
	sandbox.Output
	Changed []string // kept
	Denied  []string // dropped, but a wider allowlist would have kept them
	Ignored []string // dropped, as they could never be part of the change
}

// Edit runs a command, adds what it wrote within the allowlist to the change,
// and drops the rest.
func (t *Task) Edit(ctx context.Context, cmd sandbox.Command) (Effect, error) {
	r, err := t.run(ctx, cmd)
	defer r.discard()
	effect := Effect{Output: r.output}
	if err != nil {
		return effect, err
	}
	before, after := t.view(), slices.Concat(stack{r.upper()}, t.view())
	paths := slices.DeleteFunc(t.proposals(r.upper()), func(path string) bool { return same(before.at(path), after.at(path)) })
	refusals, err := t.refusals(ctx, paths)
	if err != nil {
		return effect, err
	}
	// Deletions go first, so that a file can take a folder's place and the reverse.
	for _, deletions := range []bool{true, false} {
		for _, path := range paths {
			n := after.at(path)
			if n.isFile() == deletions {
				continue
			}
			refusal := refusals[path]
			kept := refusal == nil && t.copyDown(path, n)
			switch {
			case kept:
				effect.Changed = append(effect.Changed, t.relative(path))
			case refusal != nil && refusal.Widenable:
				effect.Denied = append(effect.Denied, t.relative(path))
			default:
				effect.Ignored = append(effect.Ignored, t.relative(path))
			}
		}
	}
	return effect, nil
}

// copyDown makes n the task's file at path, if it can be.
func (t *Task) copyDown(at string, n node) bool {
	gitmodulesLink := n.isLink() && path.Base(at) == ".gitmodules" // git refuses to check it out
	if gitmodulesLink || n.isFile() && t.misfit(at, n.size) != nil {
		return false
	}
	f, err := load(n)
	if err == nil {
		t.put(at, f)
	}
	return err == nil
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
	var visit func(host, at string, was node)
	visit = func(host, at string, was node) {
		_ = os.Chmod(host, 0o755) // a command can lock its owner out
		entries, _ := os.ReadDir(host)
		for _, entry := range entries {
			name := entry.Name()
			file, old := path.Join(at, name), was.child(name)
			if name == ".git" || len(paths) > mostProposals {
				continue
			}
			if !entry.IsDir() || old.isFile() || isOpaque(host+"/"+name) {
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
	slices.Sort(paths)
	return slices.Compact(paths)
}

func makeReadable(host string, entry fs.DirEntry) {
	if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Mode()&0o400 == 0 {
		_ = os.Chmod(host, info.Mode()|0o400)
	}
}
