package worktree_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/sandbox"
)

func TestNewAttributesApplyToFilesThatTheChangeLeavesAlone(t *testing.T) {
	const crlf = "*.sh text eol=crlf\n"
	for name, test := range map[string]struct {
		story
		path, before, after string
	}{
		"a new rule": {
			story{files: files{"a/run.sh": "x\n"}, commands: []string{"echo '*.sh text eol=crlf' > .gitattributes"}, changed: ".gitattributes"}, "a/run.sh", "x\n", "x\r\n",
		},
		"a deleted rule": {
			story{files: files{"a/.gitattributes": crlf, "a/run.sh": "x\n"}, commands: []string{"rm a/.gitattributes"}, changed: "a/.gitattributes"}, "a/run.sh", "x\r\n", "x\n",
		},
		"a rule that covers its own file": {
			story{files: files{".gitattributes": "\n", "a": "x\n"}, commands: []string{"echo '* eol=crlf' > .gitattributes"}, changed: ".gitattributes"}, "a", "x\n", "x\r\n",
		},
		"text that is unset": {
			story{files: files{".gitattributes": crlf, "a/run.sh": "x\n"}, commands: []string{"echo '* -text' > a/.gitattributes"}, changed: "a/.gitattributes"}, "a/run.sh", "x\r\n", "x\n",
		},
		"the old form, stored": {
			story{files: files{".gitattributes": crlf, "run.sh": "x\n"}, commands: []string{"rm .gitattributes", `printf 'x\r\n' > run.sh`}, changed: ".gitattributes run.sh"},
			"run.sh", "x\r\n", "x\r\n",
		},
		"an encoding": {
			story{files: files{"a": "grün\n"}, commands: []string{"echo 'a working-tree-encoding=ISO-8859-1' > .gitattributes"}, changed: ".gitattributes"}, "a", "grün\n", "gr\xfcn\n",
		},
		"a filter taken off": {
			story{files: vault, config: turned, allow: []string{".gitattributes", "vault/db"}, commands: []string{"rm .gitattributes"}, changed: ".gitattributes"},
			"vault/db", "hunter2\n", "uhagre2\n",
		},
	} {
		for _, mode := range []string{config.ModeNamespaces, config.ModeNone} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				task := test.open(t, mode)
				sees := func(when, want string) {
					t.Helper()
					effect := must(task.Edit(t.Context(), sandbox.Command{Script: "cat " + test.path + "; git status --porcelain >&2"}))
					if effect.Stdout != want || len(effect.Changed) > 0 {
						t.Errorf("%s, a command sees %q and changes %q, want %q", when, effect.Stdout, effect.Changed, want)
					}
					if !strings.Contains(test.changed, test.path) && strings.Contains(effect.Stderr, " "+test.path+"\n") {
						t.Errorf("%s, git status says %q", when, effect.Stderr)
					}
				}
				for _, command := range test.commands {
					must(task.Edit(t.Context(), sandbox.Command{Script: command}))
				}
				sees("after the commands", test.after)
				changes, inHand := must(task.Changes(t.Context())), task.Snapshot()
				var paths []string
				for _, change := range changes {
					paths = append(paths, change.Path)
				}
				if !slices.Equal(paths, strings.Fields(test.changed)) {
					t.Errorf("the change has %q, want %q", paths, test.changed)
				}
				if err := task.Load(t.Context(), changes); err != nil {
					t.Fatal(err)
				}
				sees("once it is loaded", test.after)
				if err := task.Load(t.Context(), nil); err != nil {
					t.Fatal(err)
				}
				sees("on the base", test.before)
				task.Restore(inHand)
				sees("once it is restored", test.after)
			})
		}
	}
}

func TestAttributesThatStopACheckoutAreRefused(t *testing.T) {
	story{
		files: files{"a": "x\n"}, commands: []string{"echo 'a working-tree-encoding' > .gitattributes; touch b"}, changed: "b", told: "git cannot check out",
	}.play(t, config.ModeNamespaces)
}
