package runner_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// inState runs a script in the one folder of the state directory that matches pattern.
func (f *fixture) inState(pattern, script string) string {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "bash", "-ec", "cd "+pattern+"\n"+script)
	cmd.Dir = f.config.StateDir
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

const (
	theMirror   = "sources/*/mirror.git"
	theCheckout = "sources/*/trees/*/"
)

// note is a job that lands a new file, and needs the others to be whole.
func (f *fixture) note(n int) job {
	name := fmt.Sprint("note", n)
	return f.job(fields{"title": "Note", "allowlist": name, "definition_of_done": "test -s " + name, "blind_tests": "grep -q notes notes.txt && test ! -x notes.txt -a ! -e stray && git show HEAD:notes.txt"},
		scripted.Do(scripted.Write(name, name)))
}

func TestDamagedStateCostsNoJob(t *testing.T) {
	t.Parallel()
	// Objects are replaced and not overwritten, since they may be linked to the source's.
	const tools = `tip=$(cat refs/fetched/* | head -1)
		spoil() { h=$(git rev-parse $1); f=objects/${h:0:2}/${h:2}; rm $f; printf "$2" > $f; }
		pack() { git repack -adq; chmod u+w objects/pack/*; }
	`
	for name, test := range map[string]struct{ where, damage string }{
		"a stale lock":                      {theMirror, `for ref in refs/fetched/*; do touch $ref.lock; done`},
		"an empty commit":                   {theMirror, tools + `spoil $tip ""`},
		"a corrupt blob":                    {theMirror, tools + `spoil $tip:notes.txt junk; rm -r ../trees`},
		"a missing blob":                    {theMirror, tools + `spoil $tip:notes.txt ""; rm -r $f ../trees`},
		"a corrupt pack":                    {theMirror, tools + `pack; printf junkjunk | dd of=$(ls objects/pack/*.pack) bs=1 seek=30 conv=notrunc`},
		"corrupt refs":                      {theMirror, `truncate -s 7 refs/fetched/*; echo junk > packed-refs`},
		"a corrupt config":                  {theMirror, `echo '[junk' > config; : > HEAD`},
		"a truncated file":                  {theCheckout, `: > files/notes.txt`},
		"a missing file":                    {theCheckout, `rm files/notes.txt`},
		"a file's mode":                     {theCheckout, `chmod +x files/notes.txt`},
		"a file zeroed, with its time kept": {theCheckout, `touch -r files/notes.txt was; head -c 6 /dev/zero > files/notes.txt; touch -r was files/notes.txt`},
		"a stray file":                      {theCheckout, `touch files/stray`},
		"an empty format file":              {".", `: > format`},
		"a format file of garbage":          {".", `head -c 2 /dev/zero > format`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			f.run(f.job(fields{"apply_to_source": test.where == theMirror}, fix), "")
			f.inState(test.where, test.damage)
			if test.where == theMirror {
				f.Commit(files{"more.txt": "more\n"})
			}
			f.run(f.note(1), "")
		})
	}
}

func TestAMoveVouchesForNothingInACheckoutThatRests(t *testing.T) {
	t.Parallel()
	damaged := func(t *testing.T, damage string) *fixture {
		t.Helper()
		f := newFixture(t, nil)
		f.run(f.job(fields{"apply_to_source": false}, fix), "")
		f.inState(theCheckout, damage+"; printf 2999-01-01T00:00:00Z > inspected")
		f.Commit(files{"more.txt": "more\n"})
		return f
	}
	t.Run("a stray file is found before it", func(t *testing.T) {
		f := damaged(t, "touch files/stray")
		f.run(f.note(1), "")
	})
	t.Run("a changed file is found after it", func(t *testing.T) {
		f := damaged(t, "chmod +x files/notes.txt")
		f.run(f.job(fields{"blind_tests": "test -x notes.txt"}, fix), proto.ReasonSandboxUnavailable)
		f.run(f.note(1), "")
	})
}

func TestACheckoutsDeletedPackIsMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	patch := fields{"apply_to_source": false, "blind_tests": "git show HEAD:notes.txt"}
	f.run(f.job(patch, fix), "")
	f.inState(theCheckout, "rm packs/*/.git/objects/pack/*.pack")
	f.run(f.job(patch, fix), "")
}

func TestAMoveCarriesNoStrayFileAlong(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	meddle := func() {
		f.inState(theCheckout, "touch files/stray")
		f.Commit(files{"more.txt": "more\n"})
	}
	f.deliver(t.Context(), runner.Request{Job: f.note(1).text, Events: at(proto.StageTurn, meddle)}, "")
}

func TestAKilledJobsCommitIsRevertedDespiteDamage(t *testing.T) {
	t.Parallel()
	const reverted = `Fix add; Revert "Fix add"`
	for name, test := range map[string]struct{ damage, history string }{
		"a truncated journal":    {`truncate -s 50 journal/j.json`, reverted},
		"and its copy":           {`truncate -s 50 journal/j.json*`, "Fix add"},
		"objects of a power cut": {`find ` + theMirror + `/objects -type f -links 1 -exec truncate -s 0 {} +; touch -d @0 sources/*/*.checked`, reverted},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			f.die(runner.Request{Job: f.job(fields{"job_id": "j"}, fake).text, Events: at(proto.StageBlindTests, runtime.Goexit)})
			f.inState(".", test.damage)
			if _, err := f.runner().Recover(t.Context()); err != nil {
				t.Fatal(err)
			}
			equal(t, "history", f.subjects("main"), test.history)
			f.run(f.note(1), "")
			equal(t, "history after the next job", f.subjects("main"), reverted+"; Note")
			if _, err := os.Stat(filepath.Join(f.config.StateDir, "journal", "j.json")); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the journal is still there: %v", err)
			}
		})
	}
}

func TestAMirrorIsRepackedUnderARunningJob(t *testing.T) {
	t.Parallel()
	for _, partial := range []bool{false, true} {
		f := newFixture(t, nil)
		if partial {
			f.Git("config", "uploadpack.allowFilter", "true")
			f.Repo = f.Clone("--no-local", "--filter=blob:none")
		}
		repack := func() {
			f.inState(theMirror, `mkdir junk; for n in $(seq 300); do echo $n > junk/$n; done; git hash-object -w junk/*; rm -r junk`)
			if err := f.runner().Trim(t.Context()); err != nil {
				t.Error(err)
			}
			equal(t, "loose objects", f.inState(theMirror, `find objects/?? -type f 2>/dev/null | wc -l`), "0\n")
		}
		// The change is a tree that no ref names until it lands.
		f.deliver(t.Context(), runner.Request{Job: f.job(fields{"blind_gate": "before_apply"}, fix).text, Events: at(proto.StageBlindTests, repack)}, "")
		f.run(f.note(1), "")
	}
}

// Git writes no object whose file is there, whatever that holds.
func TestDamageThatShowsAfterARoundHandsTheJobBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitattributes": "*.sh text\n"})
	f.worker, f.config.Repos = true, []string{f.Dir}
	spoil := func() {
		f.inState(theMirror, `h=$(echo 'echo $(($1 + $2))' | git hash-object -w --stdin); truncate -s 20 objects/${h:0:2}/${h:2}`)
	}
	record := &memoryJournal{}
	j := f.job(fields{"job_id": "j"}, fix, fix)
	result, err := f.runner().Run(t.Context(), runner.Request{Job: j.text, Journal: record, Events: at(proto.StageBaseline, spoil)})
	if result != nil || !errors.Is(err, runner.ErrCannotWrite) {
		t.Fatalf("ended as %s, %v", asJSON(result), err)
	}
	contains(t, "the error", err.Error(), "mirror", "mended")
	f.deliver(t.Context(), runner.Request{Job: j.text, Journal: &memoryJournal{}, Resume: record.last}, "")
}

func TestAMirrorThatRestsIsMendedOfNewDamage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(nil, fix), "")
	f.inState(theMirror, `printf 1h > ../mirror.git.checked
		h=$(cat refs/fetched/* | head -1); rm objects/${h:0:2}/${h:2}; : > objects/${h:0:2}/${h:2}`)
	f.Commit(files{"more.txt": "more\n"})
	f.run(f.note(1), "")
}
