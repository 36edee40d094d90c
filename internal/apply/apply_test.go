package apply_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/apply"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	os.Exit(m.Run())
}

// checkout is a person's repository. Jobs and edits are written as shell commands.
type checkout struct {
	*testenv.Repo
	t *testing.T
}

// prelude gives scripts `line N TEXT`, which replaces a line of the file a.
const prelude = `line() { sed "$1s/.*/$2/" a > a.new; cat a.new > a; rm a.new; }
commit() { git add -A; git -c user.name=T -c user.email=t@example.com commit -qm x; }
`

func newCheckout(t *testing.T) checkout {
	t.Parallel()
	return checkout{t: t, Repo: testenv.NewRepo(t, map[string]string{
		"a": "1\n2\n3\n4\n5\n6\n7\n8\n9\n", "dir/b": "b\n", "bin": "\x00\x01", ".gitignore": "*.log\n",
	})}
}

func (c checkout) sh(script string) {
	c.t.Helper()
	cmd := exec.Command("sh", "-ec", prelude+script)
	cmd.Dir = c.Dir
	cmd.Env = testenv.Env(c.t)
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// job makes a change in a clone, so that the person's repository has none of its objects.
func (c checkout) job(id, script string) (apply.Change, checkout) {
	clone := checkout{t: c.t, Repo: c.Clone()}
	clone.sh(script + "\ngit add -Af")
	patch, err := clone.Command("diff", "--cached", "--binary", "--full-index", "--no-renames").Output()
	if err != nil {
		c.t.Fatal(err)
	}
	return apply.Change{JobID: id, Base: clone.Git("rev-parse", "HEAD"), Patch: patch}, clone
}

func (c checkout) change(id, script string) apply.Change {
	change, _ := c.job(id, script)
	return change
}

// contents describes every file and folder, with or without those in .git.
func (c checkout) contents(withGit bool) map[string]string {
	found := map[string]string{}
	_ = filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == ".git" && !withGit {
			return fs.SkipDir
		}
		info, _ := entry.Info()
		text, _ := os.ReadFile(path)
		link, _ := os.Readlink(path)
		found[strings.TrimPrefix(path, c.Dir)] = (info.Mode() & (fs.ModeType | 0o100)).String() + link + string(text)
		return nil
	})
	return found
}

func (c checkout) apply(change apply.Change, earlier ...apply.Change) apply.Done {
	c.t.Helper()
	done, err := apply.To(c.t.Context(), c.Dir, change, earlier)
	if err != nil {
		c.t.Fatalf("%v: %#v", err, err)
	}
	return done
}

// refuses returns the refusal's reason and paths, once it has seen that nothing changed.
func (c checkout) refuses(change apply.Change, earlier ...apply.Change) string {
	c.t.Helper()
	before := c.contents(true)
	_, err := apply.To(c.t.Context(), c.Dir, change, earlier)
	refusal, ok := errors.AsType[*apply.Refusal](err)
	if !ok {
		c.t.Fatalf("got %v, want a refusal", err)
	}
	equal(c.t, before, c.contents(true))
	words := []string{refusal.Reason}
	for _, obstacle := range refusal.Obstacles {
		words = append(words, obstacle.Path)
	}
	return strings.Join(words, " ")
}

func (c checkout) lines() string { return strings.Join(strings.Fields(c.Read("a")), " ") }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryKindOfChangeArrivesOnce(t *testing.T) {
	for name, script := range map[string]string{
		"text, binary and links": `line 1 one; printf '\0\2' > bin; ln -s nowhere link; : > empty; printf 'x \r\n' > new.log`,
		"a mode":                 `chmod +x a`,
		"deletions":              `rm -r dir bin`,
		"a file and a folder":    `rm -r dir a; echo x > dir; mkdir a; echo y > a/y`,
		"a file becomes a link":  `rm a; ln -s dir a`,
		"odd names":              `for n in 'a b' -x 'é"\' ':(top)*' "$(printf 'x\ty\nz')"; do echo x > "./$n"; done`,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			change, want := c.job("A", script)
			repository := checkout{Repo: testenv.At(t, filepath.Join(c.Dir, ".git"))}
			before := repository.contents(true)
			equal(t, len(c.apply(change).Paths) > 0, true)
			equal(t, c.contents(false), want.contents(false))
			equal(t, len(c.apply(change).Paths), 0)
			equal(t, repository.contents(true), before)
		})
	}
}

func TestEditsInTheWayAreRefused(t *testing.T) {
	for name, test := range map[string]struct{ job, person, paths string }{
		"unstaged":              {`line 1 job`, `line 1 mine`, "a"},
		"staged":                {`line 1 job`, `line 1 mine; git add a`, "a"},
		"committed":             {`line 1 job`, `line 1 mine; commit`, "a"},
		"deleted":               {`line 1 job`, `rm a`, "a"},
		"edited and to go":      {`rm a`, `line 9 mine`, "a"},
		"binary":                {`printf '\0job' > bin`, `printf '\0mine' > bin`, "bin"},
		"untracked and ignored": {`echo job | tee n n.log`, `echo mine | tee n n.log`, "n n.log"},
		"in a folder that goes": {`rm -r dir; echo job > dir`, `echo mine > dir/x.log`, "dir/x.log"},
		"a link above":          {`mkdir n; echo job > n/x`, `ln -s dir n`, "n"},
		"sparse":                {`rm dir/b`, `git sparse-checkout set --cone`, "dir/b"},
		"behind a filter":       {`line 1 job`, `git config filter.f.clean 'grep -v mine'; echo 'a filter=f' > .gitattributes; echo mine >> a`, "a"},
		"unmerged":              {`line 1 job`, `line 9 x; git -c user.name=T -c user.email=t@example.com stash -q; line 9 y; commit; git stash pop || :`, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			change := c.change("A", test.job+"; echo fits > other")
			c.sh(test.person)
			equal(t, c.refuses(change), "conflict "+test.paths)
		})
	}
}

func TestEditsElsewhereAreKept(t *testing.T) {
	c := newCheckout(t)
	change := c.change("A", `line 1 job`)
	c.sh(`line 3 committed; commit; line 5 staged; git add a; line 7 unstaged; chmod 700 a`)
	staged := c.Git("diff", "--cached")
	done, err := apply.To(t.Context(), filepath.Join(c.Dir, "dir"), change, nil)
	equal(t, err, nil)
	equal(t, done, apply.Done{Root: c.Dir, Paths: []string{"a"}, Merged: []string{"a"}})
	equal(t, c.lines(), "job 2 committed 4 staged 6 unstaged 8 9")
	equal(t, c.Git("diff", "--cached"), staged)
	info, _ := os.Stat(filepath.Join(c.Dir, "a"))
	equal(t, info.Mode().Perm(), 0o700)
	equal(t, len(c.apply(change).Paths), 0)
}

func TestLineEndingsStayAsTheCheckoutHasThem(t *testing.T) {
	c := newCheckout(t)
	c.Commit(map[string]string{"dos": "1\r\n2\r\n"})
	change := c.change("A", `echo job >> dir/b; printf '3\r\n' >> dos; echo job > new`)
	c.sh(`git config core.autocrlf true; git config core.safecrlf true; git config apply.whitespace error; rm dir/b; git checkout dir/b`)
	equal(t, len(c.apply(change).Merged), 0)
	equal(t, c.Read("dir/b")+c.Read("dos")+c.Read("new"), "b\r\njob\r\n"+"1\r\n2\r\n3\r\n"+"job\r\n")
	equal(t, len(c.apply(change).Paths), 0)
}

func TestAFileThatIsSavedMeanwhileUndoesAll(t *testing.T) {
	for _, saved := range []string{"dir/b", "dir/new"} {
		t.Run(saved, func(t *testing.T) {
			c := newCheckout(t)
			change := c.change("A", `line 1 job; mkdir c; echo job | tee c/new dir/b dir/new`)
			// The filter runs while the new files are made, and stands in for an editor.
			c.sh(`git config filter.f.smudge 'echo mine > ` + saved + `; cat'; echo 'c/new filter=f' > .gitattributes`)
			want := c.contents(false)
			want["/"+saved] = "----------mine\n"
			_, err := apply.To(t.Context(), c.Dir, change, nil)
			equal(t, err != nil && strings.Contains(err.Error(), "nothing was changed"), true)
			equal(t, c.contents(false), want)
		})
	}
}

func TestALinkedWorktreeTakesTheChange(t *testing.T) {
	c := newCheckout(t)
	change := c.change("A", `line 1 job`)
	linked := checkout{t: t, Repo: testenv.At(t, t.TempDir())}
	c.Git("worktree", "add", "--detach", linked.Dir)
	linked.apply(change)
	equal(t, linked.lines()[:3]+" "+c.lines()[:1], "job 1")
}

func TestTheWrongPlaceIsRefused(t *testing.T) {
	c := newCheckout(t)
	change := c.change("A", `echo job > new`)
	equal(t, checkout{t: t, Repo: testenv.NewRepo(t, map[string]string{"x": "x"})}.refuses(change), apply.WrongRepository)
	equal(t, checkout{t: t, Repo: testenv.At(t, t.TempDir())}.refuses(change), apply.NoRepository)
}

func TestAChangeOnTopOfBasePatches(t *testing.T) {
	c := newCheckout(t)
	change := c.change("A", `line 1 patched; commit; line 2 job`)
	change.Base = c.Git("rev-parse", "HEAD")
	equal(t, c.refuses(change), apply.Conflict)
	c.sh(`line 1 patched; line 9 mine`)
	c.apply(change)
	equal(t, len(c.apply(change).Paths), 0)
	equal(t, c.lines(), "patched job 3 4 5 6 7 8 mine")
}

func TestARetryReplacesWhatItsEarlierJobsPutThere(t *testing.T) {
	const (
		first  = `line 1 A; line 5 A; echo test > test; echo A > dropped; rm bin`
		second = `line 1 A; echo test > test`
		third  = `line 1 C; line 3 C; echo test > test`
	)
	for name, test := range map[string]struct{ before, lines, replaced string }{
		"nothing was applied":     {``, "C 2 C 4 5 6 7 8 9", ""},
		"the first was applied":   {first, "C 2 C 4 5 6 7 8 9", "A"},
		"the second was applied":  {second, "C 2 C 4 5 6 7 8 9", "B"},
		"and committed":           {first + `; commit`, "C 2 C 4 5 6 7 8 9", "A"},
		"and edited elsewhere":    {first + `; line 9 mine; echo mine >> test`, "C 2 C 4 5 6 7 8 mine", "A"},
		"and one file taken back": {first + `; git checkout a`, "C 2 C 4 5 6 7 8 9", "A"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			a, b, last := c.change("A", first), c.change("B", second), c.change("C", third)
			c.sh(test.before)
			equal(t, strings.Join(c.apply(last, b, a).Replaced, " "), test.replaced)
			equal(t, c.lines(), test.lines)
			files := c.contents(false)
			equal(t, []bool{files["/dropped"] != "", files["/bin"] != "", files["/test"] != ""}, []bool{false, true, true})
			equal(t, strings.Contains(c.Read("test"), "mine"), strings.Contains(test.before, "mine"))
			c.Write("test", "test\n")
			equal(t, len(c.apply(last, b, a).Paths), 0)
		})
	}
}

func TestARetryKeepsEditsToAnEarlierChange(t *testing.T) {
	c := newCheckout(t)
	a, b := c.change("A", `line 1 A; echo A > dropped; echo test > test`), c.change("B", `line 1 B; echo test > test`)
	c.apply(a)
	c.sh(`line 1 mine; echo mine >> dropped`)
	equal(t, c.refuses(b, a), "conflict a dropped")
}

func TestARetryOnALaterBase(t *testing.T) {
	c := newCheckout(t)
	a := c.change("A", `line 1 A; echo test > test`)
	c.sh(`line 9 later; commit`)
	b := c.change("B", `line 1 B; echo test > test`)
	c.apply(a)
	c.apply(b, a)
	equal(t, c.lines(), "B 2 3 4 5 6 7 8 later")

	// Once an earlier change is in the retry's base, it stays.
	c.sh(`commit`)
	c.apply(c.change("C", `line 5 C`), b, a)
	equal(t, c.lines()+" "+c.Read("test"), "B 2 3 4 C 6 7 8 later test\n")
}

func TestAFullDiskIsNamedAndChangesNothing(t *testing.T) {
	if !testenv.InOwnMounts(t) {
		return
	}
	c := newCheckout(t)
	change := c.change("j1", "seq 100000 >> a; echo new > new")
	disk := testenv.NewDisk(t, "size=8m")
	c.sh("cp -a . " + disk.Dir + "/repo")
	c.Dir = filepath.Join(disk.Dir, "repo")
	before := c.contents(true)

	for _, left := range []int64{0, 64 << 10} {
		disk.Fill(left)
		_, err := apply.To(t.Context(), c.Dir, change, nil)
		if err == nil || !strings.Contains(err.Error(), "make room on the disk of "+c.Dir) {
			t.Errorf("with %d bytes left: got %v, want the fix", left, err)
		}
		equal(t, c.contents(true), before)
	}
	disk.Free()
	equal(t, c.apply(change).Paths, []string{"a", "new"})
}
