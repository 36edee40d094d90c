package worktree

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/text"
)

// refuseAnchoredLink refuses a new link that finds a file of the worktree by the worktree's
// own place or name. It works here, and leads elsewhere or nowhere in any other clone.
func (t *Task) refuseAnchoredLink(at string, w write) *DeniedError {
	if !w.isLink() {
		return nil
	}
	link, err := w.load()
	if err != nil || link == t.baseFile(at) {
		return nil
	}
	if !path.IsAbs(link.content) && filepath.IsLocal(path.Join(path.Dir(at), link.content)) {
		return nil
	}
	for _, root := range []string{t.stage.root(), t.source.Root()} {
		dir := path.Join(root, parent(at))
		target := path.Join(dir, link.content)
		if path.IsAbs(link.content) {
			target = path.Clean(link.content)
		}
		if relative, err := filepath.Rel(dir, target); err == nil && hostpath.Within(target, root) {
			return t.deny(at, "it is a link that depends on where this worktree is, so no other clone could follow it; make it relative: "+relative)
		}
	}
	return nil
}

// linkDoubts warns of the links of a stored change that lead to something that a clone lacks.
func (t *Task) linkDoubts(files []git.Change, stored writes) []string {
	in, borrowed := t.treeWith(stored), t.lentPaths()
	var astray []string
	for _, change := range files {
		if change.New.Mode != filemode.Symlink {
			continue
		}
		end, inside := followLinks(in, change.Path)
		carried := end != "" && stack{t.layer(carryLayer)}.at(end).exists() && !t.base().at(end).exists()
		if !inside || carried || hostpath.WithinAny(end, borrowed) {
			astray = append(astray, fmt.Sprintf("%s (to %s)", t.relative(change.Path), stored[change.Path].content))
		}
	}
	if len(astray) == 0 {
		return nil
	}
	return []string{"the change has links that lead out of the repository or to the checkout's ignored files, so a fresh clone may not follow them: " + text.List(astray)}
}

// followLinks returns where a path leads in a tree, and whether it gets there without leaving the tree.
func followLinks(in tree, name string) (end string, inside bool) {
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0 && links <= mostLinks; {
		step := rest[0]
		rest = rest[1:]
		if step == ".." && end == "" {
			return "", false
		}
		end = strings.TrimPrefix(path.Join("/", end, step), "/")
		f := in(end)
		if f.mode != filemode.Symlink {
			continue
		}
		if path.IsAbs(f.content) {
			return "", false
		}
		links++
		end, rest = parent(end), slices.Concat(strings.Split(f.content, "/"), rest)
	}
	return end, true
}
