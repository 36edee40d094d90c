package review

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// tree is what a branch has committed. Its paths are absolute, so that tasks in several folders can be compared.
type tree struct {
	root    string
	objects map[string]string   // of files and folders
	byName  map[string][]string // the paths, by their last part
}

// treeAt returns nil if a folder is in no repository, or the branch has no commit.
func (r *reviewer) treeAt(ctx context.Context, folder, branch string) *tree {
	key := [2]string{folder, branch}
	found, known := r.trees[key]
	if !known {
		found = readTree(ctx, folder, branch)
		r.trees[key] = found
	}
	return found
}

func readTree(ctx context.Context, folder, branch string) *tree {
	root, err := git.Repo{Dir: folder}.Root(ctx)
	if err != nil {
		return nil
	}
	listed, err := git.Repo{Dir: root}.Feed(ctx, nil, "ls-tree", "-r", "-t", "-z", "--end-of-options", cmp.Or(branch, "HEAD"))
	if err != nil {
		return nil
	}
	t := &tree{root: hostpath.Real(root), objects: map[string]string{}, byName: map[string][]string{}}
	for _, entry := range git.SplitZ(listed) {
		about, name, _ := strings.Cut(entry, "\t")
		file := path.Join(t.root, name)
		t.objects[file] = about[strings.LastIndex(about, " ")+1:]
		t.byName[path.Base(name)] = append(t.byName[path.Base(name)], file)
	}
	return t
}

// has also counts what lies below a link or a submodule, which a tree does not list.
func (t *tree) has(file string) bool {
	if t.objects[file] != "" || file == t.root {
		return true
	}
	real := hostpath.Real(file)
	if real != file && t.objects[real] != "" {
		return true
	}
	for dir := path.Dir(file); dir != t.root && hostpath.Within(dir, t.root); dir = path.Dir(dir) {
		if hostpath.Exists(dir, ".git") {
			return hostpath.Exists(file)
		}
	}
	return false
}

// checkGovernance compares what the plan's model read with what the branch has now. A file that a passed task may write is meant to change.
func (r *reviewer) checkGovernance(ctx context.Context, all *makers) {
	var governance struct{ Files []proto.ReadFile }
	_ = json.Unmarshal(r.plan.Preamble.Metadata[plan.GovernanceKey], &governance) // one of another form lists no files
	root := r.rehearsal.Root()
	now := r.treeAt(ctx, root, "")
	if len(governance.Files) == 0 || now == nil {
		return
	}
	r.applies(Governance)
	over := r.graph.SetOf(r.plan.Tasks...).Without(r.graph.SetOf(r.open...))
	for _, file := range governance.Files {
		name := path.Join(root, file.Path)
		isOwnWork := all.find(name, over) != nil
		if now.objects[name] != file.Blob && !isOwnWork {
			r.add(Governance, Warn, nil, r.plan.Preamble.Line, "see that the tasks still fit it, or draft the plan again", "%s has changed since the plan's model read it", file.Path)
		}
	}
}
