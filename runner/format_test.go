package runner_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

const trimLines = `sed -i 's/ *$//' *.sh`

var untidy = scripted.Do(scripted.Write("add.sh", "echo $(($1 + $2))  \n"))

func TestFormatIsKeptForTheChangedFilesAlone(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"old.sh": "true  \n", "hidden.sh": "true\n"}, func(t *testing.T, f *fixture) {
		r := f.run(f.job(fields{
			"allowlist": ".", "hidden": "hidden.sh", "format": "test ! -e hidden.sh && touch stray && " + trimLines,
			"definition_of_done": "! grep ' $' add.sh && " + visibleCheck,
		}, untidy), "")
		equal(t, "changed", strings.Join(r.ChangedPaths, " "), "add.sh")
		equal(t, "add.sh", f.Read("add.sh"), fixed)
		lacks(t, "the warnings", warnings(r), "format")
	})
}

func TestTheFormattedTreeIsTheOneJudged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"format": "sed -i 's/+/*/' add.sh", "max_rounds": 1}, fix), proto.ReasonRoundsExhausted)
}

func TestAFormatThatFails(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, test := range map[string]struct{ format, says string }{
		"only to say that it changed a file": {format: "! grep -q ' $' add.sh || { " + trimLines + "; false; }"},
		"for good":                           {format: trimLines + "; echo no parser; exit 3", says: "format failed (status 3: no parser)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			r := f.run(f.job(fields{"format": test.format}, untidy), "")
			equal(t, "add.sh", f.Read("add.sh"), fixed)
			equal(t, "warned", strings.Contains(warnings(r), "format failed"), test.says != "")
			contains(t, "the warnings", warnings(r), test.says)
		})
	}
}

func TestAReadyMadePatchIsFormatted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Write("add.sh", "echo $(($1 + $2))  \n")
	patch := f.Git("diff") + "  \n"
	f.Git("checkout", ".")
	f.run(f.job(fields{"format": trimLines, "patch": patch}), "")
	equal(t, "add.sh", f.Read("add.sh"), fixed)
}

func TestWhatSetupRegeneratesForTheChangeLands(t *testing.T) {
	t.Parallel()
	const generated = `test "$(sh made.sh 2 3)" = 5`
	inBothModes(t, files{"made.sh": broken}, func(t *testing.T, f *fixture) {
		job := fields{"setup": "cp add.sh made.sh; echo local > notes.txt", "allowlist": ".", "definition_of_done": generated, "max_rounds": 1}
		f.run(f.job(job, scripted.Do(scripted.Write("made.sh", fixed))), proto.ReasonRoundsExhausted)
		r := f.run(f.job(job, fix), "")
		equal(t, "changed", strings.Join(r.ChangedPaths, " "), "add.sh made.sh")
		lacks(t, "the warnings", warnings(r), "made.sh")
	})
}

func TestAGeneratorThatAlsoRewritesTheBaseStillLandsItsOutput(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"made.sh": broken})
	r := f.run(f.job(fields{"setup": "{ echo '# generated'; cat add.sh; } > made.sh", "allowlist": ".", "definition_of_done": `test "$(sh made.sh 2 3)" = 5`}, fix), "")
	equal(t, "changed", strings.Join(r.ChangedPaths, " "), "add.sh made.sh")
}

func TestWhatSetupAlwaysDoesToAFileDoesNotLandWithAnEditOfIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"setup": "echo '# this host only' >> add.sh"}, fix), "")
	equal(t, "add.sh", f.Read("add.sh"), fixed)
}

func TestAStaleTrackedBuildDoesNotVouchForItsSource(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"add.sh": fixed, "made.sh": fixed}, func(t *testing.T, f *fixture) {
		const built = `test "$(sh made.sh 2 3)" = 5`
		job := fields{"setup": "cp add.sh made.sh", "definition_of_done": built, "baseline": "any", "max_rounds": 1, "blind_tests": []string{"true"}}
		r := f.run(f.job(job, scripted.Do(scripted.Write("add.sh", broken))), proto.ReasonRoundsExhausted)
		contains(t, "the warnings", warnings(r), "setup changed made.sh")

		job["definition_of_done"], job["blind_tests"] = "sh -n add.sh", []string{built}
		f.run(f.job(job, scripted.Do(scripted.Write("add.sh", broken))), proto.ReasonBlindTestsFailed)
		r = f.run(f.job(job, scripted.Do(scripted.Write("add.sh", fixed+"# tidied\n"))), "")
		contains(t, "the warnings", warnings(r), "setup changed made.sh")
	})
}
