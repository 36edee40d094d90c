package mirror

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"math/rand/v2"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/hostpath"
)

var mergeSeed = flag.Uint64("merge.seed", 1, "chooses the cases that are compared with git merge")

// editor makes random edits of the kinds that merges trip on. No two of its lines are alike.
type editor struct {
	random *rand.Rand
	lines  int
}

func (e *editor) line() string {
	e.lines++
	return fmt.Sprintf("line %d of some length\n", e.lines)
}

func (e *editor) text() string {
	var text strings.Builder
	for range 8 {
		text.WriteString(e.line())
	}
	return text.String()
}

func (e *editor) edit(tree files) files {
	tree = maps.Clone(tree)
	for range 1 + e.random.IntN(2) {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(tree)), func(name string) bool { return strings.HasSuffix(name, ".gitattributes") })
		name := names[e.random.IntN(len(names))]
		free := []string{"new", "new/file", "dir/new", "moved"}[e.random.IntN(4)]
		taken := slices.ContainsFunc(names, func(other string) bool { return hostpath.Within(other, free) || hostpath.Within(free, other) })
		lines := slices.Collect(strings.Lines(tree[name]))
		switch kind := e.random.IntN(12); {
		case kind < 4:
			lines[e.random.IntN(len(lines))] = e.line()
			tree[name] = strings.Join(lines, "")
		case kind < 7:
			tree[name] += e.line()
		case kind == 7:
			delete(tree, name)
		case kind == 8 && !taken:
			tree[free] = e.text()
		case kind < 11 && !taken:
			tree[free] = tree[name]
			delete(tree, name)
		default:
			for _, old := range names {
				if rest, ok := strings.CutPrefix(old, "dir/"); ok {
					tree["renamed/"+rest] = tree[old]
					delete(tree, old)
				}
			}
		}
	}
	return tree
}

// commitTree makes a commit on parent that holds exactly these files.
func commitTree(t *testing.T, repo *testenv.Repo, branch, parent string, tree files) string {
	t.Helper()
	stream := fmt.Sprintf("commit refs/heads/%s\ncommitter T <t@example.com> 1 +0000\ndata %d\n%s\nfrom %s\ndeleteall\n", branch, len(branch), branch, parent)
	for name, text := range tree {
		stream += fmt.Sprintf("M 100644 inline %s\ndata %d\n%s\n", name, len(text), text)
	}
	cmd := repo.Command("fast-import", "--quiet", "--force")
	cmd.Stdin = strings.NewReader(stream)
	check(t, cmd.Run())
	return repo.Git("rev-parse", branch)
}

// hasRemovedLine reports whether the checkout has a line that the tip had removed. Only
// git's union driver leaves one, and that is the one merge of git's that we refuse.
func hasRemovedLine(repo *testenv.Repo, start, tip files) bool {
	all := func(tree files) string { return strings.Join(slices.Collect(maps.Values(tree)), "") }
	merged := repo.Git("grep", "-h", "") + "\n"
	for line := range strings.Lines(all(start)) {
		if !strings.Contains(all(tip), line) && strings.Contains(merged, line) {
			return true
		}
	}
	return false
}

func compareWithGitMerge(t *testing.T, strategy string, cases int) {
	e := &editor{random: rand.New(rand.NewPCG(*mergeSeed, 0))}
	start := files{"a": e.text(), "dir/b": e.text(), "docs/log": e.text(), "docs/.gitattributes": "log merge=union\n"}
	repo := testenv.NewRepo(t, start)
	base := repo.Git("rev-parse", "main")
	m := open(t, repo)
	clean := 0
	for n := range cases {
		onTip := e.edit(start)
		tip, ours := commitTree(t, repo, "tip", base, onTip), commitTree(t, repo, "job", base, e.edit(start))
		for _, branch := range []string{"tip", "job"} {
			_, err := m.Branch(t.Context(), branch)
			check(t, err)
		}
		made, err := change.In(m.Objects, ours)
		check(t, err)
		got, err := m.Merge(t.Context(), made, change.At(tip))
		check(t, err)

		repo.Git("checkout", "-qf", "--detach", tip)
		want, gotTree := "a conflict", "a conflict"
		if repo.Command("merge", "-q", "--no-edit", "--strategy="+strategy, ours).Run() == nil && !hasRemovedLine(repo, start, onTip) {
			want = repo.Git("rev-parse", "HEAD^{tree}")
			clean++
		}
		if len(got.Conflicts) == 0 {
			gotTree = got.Change.Tree()
		}
		if gotTree != want {
			t.Fatalf("case %d: got %s %q, and git merge gives %s, for\n%s\nand\n%s", n, gotTree, got.Conflicts, want, repo.Git("show", tip), repo.Git("show", ours))
		}
		for _, path := range got.Change.Paths() {
			if slices.Contains(got.Conflicts, path) || len(got.Conflicts) > 0 && !slices.Contains(made.Paths(), path) {
				t.Fatalf("case %d: what is left of the change touches %s", n, path)
			}
		}
		repo.Git("reset", "-q", "--hard")
	}
	if clean < cases/5 || clean > cases*9/10 {
		t.Errorf("%d of %d cases merged, so one kind is hardly tried", clean, cases)
	}
}

func TestMergesAgreeWithGitMerge(t *testing.T) {
	if testing.Short() {
		compareWithGitMerge(t, "ort", 30)
		return
	}
	compareWithGitMerge(t, "ort", 150)
}

// Git before 2.38 has no merge-tree that writes a tree.
func TestMergesAgreeWithGitMergeOnAnOldGit(t *testing.T) {
	testenv.Slow(t)
	real, err := exec.LookPath("git")
	check(t, err)
	bin := testenv.At(t, t.TempDir())
	bin.Write("git", fmt.Sprintf("#!/bin/sh\n[ \"$1\" = merge-tree ] && exit %d\nexec %s \"$@\"\n", usageError, real))
	t.Setenv("PATH", bin.Dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	compareWithGitMerge(t, "recursive", 40)
}

func TestTheSourcesOwnMergeDriverMergesButNeverUndoes(t *testing.T) {
	repo := testenv.NewRepo(t, files{"list": "start\n"})
	repo.Write(".git/info/attributes", "list merge=sorted\n")
	repo.Git("config", "merge.sorted.driver", "sort -u -o %A %A %B")
	base := repo.Git("rev-parse", "main")
	ours := commitTree(t, repo, "job", base, files{"list": "job\nstart\n"})
	tip := commitTree(t, repo, "tip", base, files{"list": "person\nstart\n"})
	both := commitTree(t, repo, "both", base, files{"list": "job\nperson\nstart\n"})
	m := open(t, repo)

	made, err := change.In(m.Objects, ours)
	check(t, err)
	merged, err := m.Merge(t.Context(), made, change.At(tip))
	if err != nil || merged.Change.Tree() != repo.Git("rev-parse", both+"^{tree}") {
		t.Errorf("Merge gave %+v, %v", merged, err)
	}
	undone, err := m.Undo(t.Context(), ours, both)
	if err != nil || len(undone.Conflicts) > 0 || undone.Change.Tree() != repo.Git("rev-parse", tip+"^{tree}") {
		t.Errorf("Undo gave %+v, %v", undone, err)
	}
}
