package worktree_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/worktree"
)

type files = map[string]string

// story is some commands on a repository, and what must come of them.
type story struct {
	files    files
	config   files    // of the source's git
	own      files    // written to the checkout, and not committed
	allow    []string // everything, if empty
	commands []string

	changed string // the stored change's paths, with - before a deleted one and + before an executable one
	told    string // in the commands' notes
	doubt   string
}

func (s story) open(t *testing.T, mode string) *worktree.Task {
	t.Helper()
	repo := testenv.NewRepo(t, s.files)
	for name, text := range s.own {
		repo.Write(name, text)
	}
	for key, value := range s.config {
		repo.Git("config", key, value)
	}
	if s.allow == nil {
		s.allow = []string{"."}
	}
	return taskOn(t, repo, mode, s.allow...)
}

func (s story) play(t *testing.T, mode string) {
	t.Helper()
	task := s.open(t, mode)
	var told, changed []string
	for _, command := range s.commands {
		effect := must(task.Edit(t.Context(), sandbox.Command{Script: command}))
		if effect.ExitCode != 0 {
			t.Fatalf("%s failed: %s", command, effect.Combined)
		}
		told = append(told, effect.Notes...)
		for _, path := range effect.Denied {
			told = append(told, "denied "+path)
		}
	}
	changes := must(task.Changes(t.Context()))
	for _, change := range changes {
		changed = append(changed, map[string]string{"0000000": "-", "0100755": "+"}[change.New.Mode.String()]+change.Path)
	}
	if got := strings.Join(changed, " "); got != s.changed {
		t.Errorf("the change has %q, want %q", got, s.changed)
	}
	notes, doubts := strings.Join(told, "\n"), strings.Join(must(task.Doubts(t.Context(), changes)), "\n")
	if !strings.Contains(notes, s.told) || s.told == "" && notes != "" || strings.Contains(notes, "denied") != strings.Contains(s.told, "denied") {
		t.Errorf("the model was told %q, want %q", notes, s.told)
	}
	if !strings.Contains(doubts, s.doubt) || s.doubt == "" && doubts != "" {
		t.Errorf("the doubts are %q, want %q", doubts, s.doubt)
	}
}

func playAll(t *testing.T, stories map[string]story, modes ...string) {
	t.Helper()
	if len(modes) > 1 {
		testenv.Slow(t)
	}
	for name, s := range stories {
		for _, mode := range modes {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				s.play(t, mode)
			})
		}
	}
}

func TestEverySourceOfIgnoreRulesCounts(t *testing.T) {
	const cache = "mkdir -p pkg/.cache/v; echo '*' > pkg/.cache/.gitignore; echo x > pkg/.cache/v/README.md"
	lib := files{".gitignore": "lib/\n"}
	playAll(t, map[string]story{
		"info/exclude": {own: files{".git/info/exclude": "*.log\n"}, commands: []string{"touch a.log b"}, changed: "b", told: "a.log: git ignores it"},
		"core.excludesFile, from an include": {
			own: files{".git/more": "[core]\nexcludesFile = mine\n", "mine": "*.log\n"}, config: files{"include.path": "more"},
			commands: []string{"touch a.log b"}, changed: "b", told: "a.log",
		},
		"a nested file":              {files: files{"a/.gitignore": "/x\n"}, commands: []string{"touch a/x x"}, changed: "x", told: "a/x"},
		"a rule of the same command": {commands: []string{"touch a.log; echo '*.log' > .gitignore"}, changed: ".gitignore", told: "a.log"},
		"a later rule":               {commands: []string{"touch a.log", "echo '*.log' > .gitignore"}, changed: ".gitignore", told: "now ignores a.log"},
		"a rule mended before":       {files: lib, commands: []string{"echo /lib/ > .gitignore", "mkdir -p a/lib; touch a/lib/x"}, changed: ".gitignore a/lib/x"},
		"a rule mended after": {
			files: lib, commands: []string{"mkdir -p a/lib lib; touch a/lib/x lib/y", "echo /lib/ > .gitignore"}, changed: ".gitignore a/lib/x", told: "no longer ignores a/lib/x",
		},
		"a cache":                        {commands: []string{cache, "echo x > .gitignore"}, changed: ".gitignore", told: "README.md"},
		"a cache outside the allowlist":  {allow: []string{"src"}, commands: []string{cache}, told: "git ignores it"},
		"a cache partly inside it":       {allow: []string{"**/*.md", ".gitignore"}, commands: []string{cache, "echo x > .gitignore"}, changed: ".gitignore", told: "README.md"},
		"a link for a folder":            {files: lib, commands: []string{"ln -s /tmp lib; ln -s /tmp other"}, changed: "other", told: "lib: git ignores it", doubt: "other"},
		"a link for a folder's contents": {files: files{".gitignore": "dist/*\n"}, commands: []string{"ln -s /tmp dist"}, told: "dist: git ignores it"},
		"a link that a rule lets in":     {files: files{".gitignore": "*\n!*/\n!*.py\n"}, commands: []string{"ln -s b.py a.py"}, changed: "a.py"},
		"a rule that is not kept":        {allow: []string{"*.log"}, commands: []string{"echo '*' > .gitignore; touch a.log"}, changed: "a.log", told: "denied .gitignore"},
		"a mend that is not kept":        {files: lib, allow: []string{"lib"}, commands: []string{"rm .gitignore; mkdir lib; touch lib/x"}, told: "denied .gitignore"},
		"a tracked file":                 {files: files{".gitignore": "*.log\n", "a.log": "old"}, commands: []string{"echo new > a.log"}, changed: "a.log"},
	}, config.ModeNamespaces, config.ModeNone)
}

func TestTheUsersDefaultIgnoreFileCounts(t *testing.T) {
	home := testenv.At(t, t.TempDir())
	home.Write("git/ignore", "*.swp\n")
	t.Setenv("XDG_CONFIG_HOME", home.Dir)
	story{commands: []string{"touch a.swp b"}, changed: "b", told: "a.swp"}.play(t, config.ModeNamespaces)
}

func TestALinkedWorktreeHasItsRepositorysRules(t *testing.T) {
	repo, dir := testenv.NewRepo(t, nil), filepath.Join(t.TempDir(), "side")
	repo.Write(".git/info/exclude", "*.log\n")
	repo.Git("worktree", "add", "-qb", "side", dir)
	err := taskOn(t, testenv.At(t, dir), config.ModeNamespaces, ".").Write(t.Context(), "a.log", nil)
	if denied, ok := errors.AsType[*worktree.DeniedError](err); !ok || !denied.ByProduct || denied.Widenable {
		t.Errorf("got %#v", err)
	}
}

func TestWhatACompilerWroteIsNotKept(t *testing.T) {
	testenv.NeedTool(t, "cc", "ar", "python3")
	source := files{"m.c": "int main(void) { return 0; }\n", "m.py": "x = 1\n", "old.so": "\x7fELF\x00old"}
	playAll(t, map[string]story{
		"programs": {
			files: source, told: "Dropped its changes to m, m.o: it is an ELF program",
			commands: []string{`cc -c m.c && cc m.o -o m && ar rc m.a m.o && python3 -c 'import py_compile as p; p.compile("m.py", "m.bin")'`},
		},
		"outside the allowlist":  {files: source, allow: []string{"*.c"}, commands: []string{"cc m.c"}, told: "names that very path"},
		"over a tracked one":     {files: source, commands: []string{"cc m.c -o old.so"}, told: "old.so"},
		"named":                  {files: source, allow: []string{"m"}, commands: []string{"cc m.c -o m"}, changed: "+m"},
		"only moved":             {files: source, commands: []string{"mv old.so new.so"}, changed: "new.so -old.so"},
		"text that starts alike": {commands: []string{"echo MZ > a; echo gpch > b"}, changed: "a b"},
		"another binary":         {commands: []string{`printf 'a\0b' > a.dat`}, changed: "a.dat", doubt: "binary files, which no diff shows: a.dat"},
	}, config.ModeNamespaces)
}

func TestNamesThatDifferOnlyInCase(t *testing.T) {
	start := files{"README.md": "a", "Docs/a": "a"}
	playAll(t, map[string]story{
		"files":        {files: start, commands: []string{"touch readme.md"}, changed: "readme.md", doubt: "readme.md and README.md"},
		"folders":      {files: start, commands: []string{"mkdir docs; touch docs/b"}, changed: "docs/b", doubt: "docs and Docs"},
		"two new ones": {commands: []string{"mkdir n; touch n/a n/A"}, changed: "n/A n/a", doubt: "n/a and n/A"},
		"renamed":      {files: start, commands: []string{"mv README.md readme.md; mv Docs docs"}, changed: "-Docs/a -README.md docs/a readme.md"},
	}, config.ModeNamespaces)
}

func TestWhatIsNoFileLastsOrIsTold(t *testing.T) {
	start := files{"a": "old\n", "b": "old\n", ".gitignore": "out/\n"}
	playAll(t, map[string]story{
		"an empty folder":       {files: start, commands: []string{"mkdir -p data/inbox out/tmp"}, told: "so data/inbox is gone"},
		"untracked and ignored": {files: start, commands: []string{"git rm -q --cached a; echo a >> .gitignore"}, changed: ".gitignore -a", told: "deletes a", doubt: "git rm --cached"},
		"only untracked":        {files: start, commands: []string{"git rm -q --cached a"}, told: "still tracks a"},
		"a mode in the index":   {files: start, commands: []string{"git update-index --chmod=+x a"}, changed: "+a"},
		"a mode that stays":     {files: start, commands: []string{"chmod +x a; echo new > b", "git add -A", "git reset -q; git status"}, changed: "+a b"},
		"a commit":              {files: start, commands: []string{"echo new > a; git commit -qam mine"}, changed: "a", told: "HEAD is the base again"},
		"a stash":               {files: start, commands: []string{"echo new > a", "echo new > b; git stash"}, changed: "a b", told: "it was popped"},
		"a stash, popped":       {files: start, commands: []string{"echo new > a", "git stash; git stash pop"}, changed: "a"},
		"a stash that clashes":  {files: start, commands: []string{"echo new > a", "git stash; echo other > a; touch c"}, changed: "a", told: "could not be popped"},
		"a stash of a new file": {files: start, commands: []string{"echo new > c", "git stash; true"}, changed: "c", told: "git show HEAD:path"},
		"a forged index":        {files: start, commands: []string{"git status; echo DIRC > .git/index; touch c"}, changed: "c"},
	}, config.ModeNamespaces, config.ModeNone)
}

// A vault's filter turns letters by 13, so "uhagre2" is how it stores "hunter2".
var (
	vault  = files{".gitattributes": "vault/** filter=seal\n", "vault/db": "uhagre2\n"}
	turned = files{"filter.seal.clean": "tr a-z n-za-m", "filter.seal.smudge": "tr a-z n-za-m"}
)

func TestAFilterThatCannotDoItsWorkRefusesThePath(t *testing.T) {
	add := []string{"echo secret > vault/new; touch b"}
	playAll(t, map[string]story{
		"undefined":                    {files: vault, commands: add, changed: "b", told: `vault/new: its git filter "seal" cannot run`, doubt: "vault/new"},
		"failing":                      {files: vault, config: files{"filter.seal.clean": "false"}, commands: add, changed: "b", told: `"seal" fails`, doubt: "vault/new"},
		"a failing server":             {files: vault, config: files{"filter.seal.process": "false"}, commands: add, changed: "b", told: `"seal" fails`, doubt: "vault/new"},
		"an edit of what is encrypted": {files: vault, config: turned, commands: []string{"echo more >> vault/db"}, told: "names that very path", doubt: "vault/db"},
		"a move of it":                 {files: vault, config: turned, commands: []string{"mv vault/db vault/new"}, told: "filtered twice", doubt: "vault/new"},
		"a later attribute": {
			commands: []string{"echo secret > a", "echo 'a filter=seal' > .gitattributes"}, changed: ".gitattributes", told: "the change to a is dropped", doubt: "seal",
		},
		"the filter's own script": {
			files: files{"clean.sh": "cat"}, config: files{"filter.seal.clean": "sh ./clean.sh"}, commands: []string{"echo true > clean.sh"}, told: "outside the sandbox",
		},
		"UTF-8 in Latin-1": {
			files: files{".gitattributes": "a working-tree-encoding=ISO-8859-1\n"}, commands: []string{"echo grün > a"}, told: "text in UTF-8", doubt: "ISO-8859-1",
		},
		"ASCII in UTF-16": {
			files: files{".gitattributes": "a working-tree-encoding=UTF-16LE\n"}, commands: []string{"echo abc > a"}, told: "text in UTF-8", doubt: "UTF-16LE",
		},
		"no byte order mark": {
			files: files{".gitattributes": "a working-tree-encoding=UTF-16\n"}, commands: []string{`printf 'a\0' > a`}, told: "BOM is required", doubt: "UTF-16",
		},
	}, config.ModeNamespaces)
}

// A marked filter encrypts what follows "plain:", and so leaves alone what it has encrypted already.
var marked = files{
	"filter.seal.clean":  `sed '/^plain:/{s///; y/abcdefghijklmnopqrstuvwxyz/nopqrstuvwxyzabcdefghijklm/; s/^/@/}'`,
	"filter.seal.smudge": `sed '/^@/{s///; y/abcdefghijklmnopqrstuvwxyz/nopqrstuvwxyzabcdefghijklm/; s/^/plain:/}'`,
}

func TestAFilterDecryptsNothingThatACommandWrote(t *testing.T) {
	const told = "would give back other text"
	start := files{".gitattributes": "vault/** filter=seal\n", "vault/db": "@uhagre2 naq zber\n"}
	playAll(t, map[string]story{
		"an altered copy": {files: start, config: marked, commands: []string{"cp vault/db vault/copy; echo >> vault/copy"}, told: told, doubt: "vault/copy"},
		"a copy with guesses": {
			files: start, config: marked, commands: []string{"cp vault/db vault/copy; echo and more >> vault/copy"}, told: told, doubt: "vault/copy",
		},
		"a copy that gets the filter later": {
			files: start, config: marked, commands: []string{"cp vault/db copy; echo >> copy", "echo 'copy filter=seal' >> .gitattributes"},
			changed: ".gitattributes", told: told, doubt: "copy",
		},
		"plain text": {files: start, config: marked, commands: []string{"echo plain:secret > vault/new"}, changed: "vault/new"},
	}, config.ModeNamespaces)
}

func TestWhatAFilterWouldRunIsNotWritable(t *testing.T) {
	testenv.NeedTool(t, "python3")
	const told = "outside the sandbox"
	module := files{"filter.tidy.clean": "python3 -m json.tool"}
	playAll(t, map[string]story{
		"its module":               {config: module, commands: []string{"mkdir json; touch json/__init__.py json/tool.py"}, told: told},
		"a module that it imports": {config: module, commands: []string{"touch argparse.py"}, told: told},
		"its module, in the checkout": {
			files: files{"tools/tidy.py": ""}, config: files{"filter.tidy.clean": "python3 -Bm tools.tidy"}, commands: []string{"touch tools/__init__.py"}, told: told,
		},
		"a module beside its script": {
			files: files{"tools/tidy.py": ""}, config: files{"filter.tidy.clean": "python3 tools/tidy.py"}, commands: []string{"touch tools/re.py re.py"}, changed: "re.py", told: told,
		},
		"its folder": {
			files: files{"tools/tidy/main.go": ""}, config: files{"filter.tidy.clean": "go run ./tools/tidy"}, commands: []string{"touch tools/tidy/more.go"}, told: told,
		},
		"its script, by its stem": {
			files: files{"tools/tidy.js": ""}, config: files{"filter.tidy.clean": "node tools/tidy"}, commands: []string{"echo x > tools/tidy.js"}, told: told,
		},
		"its makefile":                  {config: files{"filter.tidy.clean": "make -s tidy"}, commands: []string{"touch Makefile tidy.c"}, changed: "tidy.c", told: told},
		"a Python that looks elsewhere": {config: files{"filter.tidy.clean": "python3 -I -m json.tool"}, commands: []string{"touch argparse.py"}, changed: "argparse.py"},
		"other modules": {
			files: files{"email.py": ""}, config: module, changed: "calc.py email.py html/a.py pkg/re.py test/__init__.py",
			commands: []string{"mkdir html pkg test; echo x > email.py; touch calc.py html/a.py pkg/re.py test/__init__.py"},
		},
	}, config.ModeNamespaces)
}

func TestAFileIsStoredAsGitAddWouldAndComesBackTheSame(t *testing.T) {
	const strip = "sed /^output/d"
	for name, test := range map[string]struct {
		story
		path, stored, loaded string
	}{
		"a new file": {story{files: vault, config: turned, commands: []string{"echo secret > vault/new"}}, "vault/new", "frperg\n", "secret\n"},
		"a named file": {
			story{files: vault, config: turned, allow: []string{"vault/db"}, commands: []string{"echo more >> vault/db"}},
			"vault/db", "uhagre2\nzber\n", "hunter2\nmore\n",
		},
		"only its mode": {story{files: vault, config: turned, commands: []string{"chmod +x vault/db"}}, "vault/db", "uhagre2\n", "uhagre2\n"},
		"without its attribute": {
			story{files: vault, config: turned, commands: []string{"rm .gitattributes", "echo secret > vault/new"}}, "vault/new", "frperg\n", "frperg\n",
		},
		"by info/attributes": {story{own: files{".git/info/attributes": "a filter=seal\n"}, config: turned, commands: []string{"echo secret > a"}}, "a", "frperg\n", "secret\n"},
		"by core.attributesFile and the source's script": {story{
			own:      files{"mine": "a filter=seal\n", "turn": "#!/bin/sh\ntest \"$1\" = a && tr a-z n-za-m\n"},
			config:   files{"core.attributesFile": "mine", "filter.seal.clean": "./turn %f", "filter.seal.smudge": "./turn %f"},
			commands: []string{"echo secret > a"},
		}, "a", "frperg\n", "secret\n"},
		"a filter that only tidies": {story{
			files: files{".gitattributes": "a filter=strip\n", "a": "one\n"}, config: files{"filter.strip.clean": strip},
			commands: []string{"echo two >> a; echo output >> a"},
		}, "a", "one\ntwo\n", "one\ntwo\n"},
		"core.autocrlf": {story{config: files{"core.autocrlf": "true"}, commands: []string{`printf 'a\r\n' > a`}}, "a", "a\n", "a\n"},
		"an encoding": {
			story{files: files{".gitattributes": "a working-tree-encoding=ISO-8859-1\n"}, commands: []string{`printf 'gr\374n\n' > a`}}, "a", "grün\n", "gr\xfcn\n",
		},
	} {
		for _, mode := range []string{config.ModeNamespaces, config.ModeNone} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				task := test.open(t, mode)
				for _, command := range test.commands {
					must(task.Edit(t.Context(), sandbox.Command{Script: command}))
				}
				changes := must(task.Changes(t.Context()))
				if len(changes) == 0 {
					t.Fatal("nothing was kept")
				}
				want := must(git.Repo{Dir: "/"}.Feed(t.Context(), []byte(test.stored), "hash-object", "--stdin"))
				if last := changes[len(changes)-1]; last.Path != test.path || last.New.Hash.String()+"\n" != string(want) {
					t.Errorf("%s is not stored as %q: %v", test.path, test.stored, changes)
				}
				if err := task.Load(t.Context(), changes); err != nil {
					t.Fatal(err)
				}
				if got := string(must(task.Read(test.path))); got != test.loaded {
					t.Errorf("it came back as %q, want %q", got, test.loaded)
				}
				if again := must(task.Changes(t.Context())); !slices.Equal(again, changes) {
					t.Errorf("stored again, it is %v, not %v", again, changes)
				}
			})
		}
	}
}

func TestABaseThatWasPatchedWithPlainTextIsNamed(t *testing.T) {
	for name, patch := range map[string]files{
		"under the filter":          {"vault/new": "plain:secret\n", "vault/stored": "@frperg\n", "other": "plain:x\n"},
		"with the filter taken off": {"vault/new": "plain:secret\n", ".gitattributes": "\n"},
	} {
		repo := testenv.NewRepo(t, vault)
		repo.Commit(patch)
		for key, value := range marked {
			repo.Git("config", key, value)
		}
		changes := must(git.OpenObjects(filepath.Join(repo.Dir, ".git")).Between(repo.Git("rev-parse", "HEAD~"), repo.Git("rev-parse", "HEAD")))
		denied := must(taskOn(t, repo, config.ModeNamespaces, ".").Unfiltered(t.Context(), changes))
		if len(denied) != 1 || denied[0].Path != "vault/new" || !strings.Contains(denied[0].Why, "has not been through") {
			t.Errorf("%s: got %v", name, denied)
		}
	}
}

func TestWhatCommandsSeeEncryptedIsNamed(t *testing.T) {
	for allow, want := range map[string]bool{"vault": true, "vault/db": false} {
		task := story{files: vault, config: turned, allow: []string{allow}}.open(t, config.ModeNamespaces)
		if warning := must(task.SealedWarning(t.Context())); strings.Contains(warning, "vault/db") != want {
			t.Errorf("with %s allowed, the warning is %q", allow, warning)
		}
	}
}

func TestAScratchCheckoutFollowsTheSourcesFiltersAndIgnoreRules(t *testing.T) {
	repo, state := testenv.NewRepo(t, vault), t.TempDir()
	repo.Write(".git/info/exclude", "*.log")
	for key, value := range turned {
		repo.Git("config", key, value)
	}
	store := worktree.NewStore(state, must(sandbox.New(config.Default().Sandbox, []string{state})))
	series := must(store.OpenSeries(t.Context(), worktree.Location{Cwd: repo.Dir}, "", nil))
	defer series.Close()
	scratch := must(series.CheckOut(t.Context(), filepath.Join(t.TempDir(), "scratch")))
	there := testenv.At(t, scratch.Dir)
	there.Write("vault/db", there.Read("vault/db")+"secret\n")
	there.Write("run.log", "x")
	patch, paths, err := scratch.Changes(t.Context())
	if err != nil || !slices.Equal(paths, []string{"vault/db"}) || !strings.HasSuffix(string(patch), "\n uhagre2\n+frperg\n") {
		t.Errorf("got %v, %v and the patch\n%s", paths, err, patch)
	}
}
