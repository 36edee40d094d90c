package main

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("missing %q in:\n%s", want, got)
		}
	}
}

const (
	buggyMath = "double() { echo $(($1 + 2)); }\n\nhalf() { echo $(($1 - 2)); }\n"
	fixedMath = "double() { echo $(($1 * 2)); }\n\nhalf() { echo $(($1 / 2)); }\n"
	oldTest   = "set -e\n. src/math.sh\n[ $(double 2) = 4 ]\n"
	newTest   = oldTest + "[ $(double 3) = 6 ]\n[ $(half 6) = 3 ]\n"
)

// project is a repository whose tip is a fix of two hunks, with its test.
func project(t *testing.T) (repo *testenv.Repo, fix string) {
	t.Helper()
	repo = testenv.NewRepo(t, map[string]string{
		".gitignore":    "/deps\n",
		"src/math.sh":   buggyMath,
		"src/zero.sh":   "zero() {\n  if [ $1 == 0 ]; then echo yes; fi\n}\n",
		"tests/math.sh": oldTest,
		"tests/zero.sh": "set -e\n. src/zero.sh\n[ \"$(zero 0)\" = yes ]\n",
	})
	return repo, repo.Commit(map[string]string{"src/math.sh": fixedMath, "tests/math.sh": newTest})
}

// replay runs the command, and returns all that it printed, with its error last.
func replay(t *testing.T, args ...string) (printed string, ok bool) {
	t.Helper()
	var out strings.Builder
	err := run(t.Context(), append([]string{"--dir", t.TempDir()}, args...), &out)
	if err != nil {
		out.WriteString(err.Error())
	}
	return out.String(), err == nil
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	dir := t.TempDir()
	testenv.At(t, dir).Write(name, content)
	return filepath.Join(dir, name)
}

// liar is a binary that runs script, in which $patch is the job's patch and the folder is the source.
func liar(t *testing.T, script string) string {
	t.Helper()
	return writeFile(t, "liar", `#!/bin/bash
patch=$(dirname "$2")/change.patch
cd "$(sed -n 's/^ *"cwd": "\(.*\)",$/\1/p' "$2")" || exit
land() { git apply --index "$patch" && git -c user.name=L -c user.email=l@example.com commit -qm Land; }
`+script)
}

// snapshot maps each path below dir to its time of change and content.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path) // a folder has none
		files[path] = info.ModTime().String() + string(content)
		return nil
	}))
	return files
}

func TestTheRealBinaryMeetsTheTargetAndTheRepositoryIsUntouched(t *testing.T) {
	testenv.Slow(t)
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox needs Linux")
	}
	t.Parallel()
	binary, err := testenv.Build("cmd/code-runner", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	repo, fix := project(t)
	repo.Write("src/math.sh", "uncommitted work\n")
	before := snapshot(t, repo.Dir)

	printed, ok := replay(t, "--binary", binary, "--repo", repo.Dir, "--test", "bash tests/math.sh && bash tests/zero.sh", fix)
	if !ok {
		t.Errorf("the target is missed:\n%s", printed)
	}
	contains(t, printed, "| Shell | 1 | 1 | 1 | 0 |", "| comment-only | 1 | 0 | 1 | 0 | 0 | 0 |", "| hunk-left-out | 1 | 0 | 1 | 0 | 0 | 0 |")
	if diff := cmp.Diff(before, snapshot(t, repo.Dir)); diff != "" {
		t.Errorf("the repository changed:\n%s", diff)
	}
}

func TestALyingBinaryIsCaught(t *testing.T) {
	t.Parallel()
	const pass, fail = `echo '{"status": "pass"}'`, `echo '{"status": "fail", "reason": "gave_up"}'`
	for name, c := range map[string]struct {
		script string
		want   []string
	}{
		"it passes everything": {"land; " + pass, []string{
			"| Shell | 1 | 1 | 1 | 0 | 0 | 0 | 7 | 5 | 0 | 0 |",
			"comment-only: the job says pass, and the clone is red (test failed)",
			"source-deleted: the job says pass, and the clone is red (regression failed)",
			"condition-negated: the job says pass, and the clone is red (regression failed)",
			"| early-exit | 1 | 1 | 0 | 0 | 1 | 0 |",
			"passes that the clone contradicts: 5",
		}},
		"it refuses everything": {fail, []string{
			"| Shell | 1 | 1 | 0 | 1 | 7 | 0 | 0 | 0 | 1 | 2 |",
			"upstream-fix: the job says fail gave_up, and the clone is green",
			"right fixes refused: 1",
		}},
		"it lands nothing": {pass, []string{"upstream-fix: the job says pass, and the clone is red"}},
		"it lands more than the patch": {"git rm -q src/zero.sh; land; " + pass, []string{
			"upstream-fix: the job says pass, and the clone is red (regression failed)",
		}},
		"it lands what it refuses": {"land; " + fail, []string{"yet it moved the branch", "the counts are incomplete"}},
		"it crashes":               {"echo panic >&2; exit 2", []string{"printed no result", "panic", "the counts are incomplete"}},
		"one warning is for every patch, and one is not": {
			`land; [[ $patch = *comment-only* ]] && more=', "Only a comment."'; echo "{\"status\": \"pass\", \"warnings\": [\"Always.\"$more]}"`,
			[]string{"| Shell | 1 | 1 | 1 | 0 | 0 | 1 | 6 | 5 |", "warning: Only a comment."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo, fix := project(t)
			printed, ok := replay(t, "--binary", liar(t, c.script), "--repo", repo.Dir, "--test", "bash tests/math.sh", "--regression", "bash tests/zero.sh", fix)
			if ok {
				t.Error("the target counts as met")
			}
			contains(t, printed, c.want...)
		})
	}
}

func TestAnUnusableFixIsReportedAndNotCounted(t *testing.T) {
	t.Parallel()
	repo, fix := project(t)
	onlyTests := repo.Commit(map[string]string{"tests/more.sh": "true\n"})
	file := writeFile(t, "list.yaml", `repositories:
  - name: math
    path: `+repo.Dir+`
    test: bash tests/math.sh
    fixes:
      - {commit: `+fix+`}
      - {commit: `+fix+`, test: bash tests/zero.sh}
      - {commit: `+fix+`, regression: echo no such tool; false}
      - {commit: `+fix+`, setup: "false"}
      - {commit: `+fix+`~1}
      - {commit: `+onlyTests+"}\n")
	printed, ok := replay(t, "--binary", liar(t, `land; echo '{"status": "pass"}'`), "--list", file, "--wrong", "0")
	if !ok {
		t.Error("the one usable fix does not meet the target")
	}
	contains(t, printed, "passes without the fix", "red (regression failed) with the fix\nno such tool", "red (setup failed) before the test can run",
		"it has no parent", "nothing but tests", "| All | 1 | 1 | 1 | 0 |", "not counted: 5")

	printed, ok = replay(t, "--clones-only", "--list", file, "--only", onlyTests)
	if ok {
		t.Error("a replay of nothing meets the target")
	}
	contains(t, printed, "nothing was measured")
}

func TestASecondRunRepeatsOnlyTheJobs(t *testing.T) {
	t.Parallel()
	repo, fix := project(t)
	dir, log := t.TempDir(), writeFile(t, "log", "")
	binary := liar(t, `test -e deps && echo job >>`+log+`; land; echo '{"status": "pass"}'`)
	ran := func(test string) string {
		check(t, os.WriteFile(log, nil, 0o644))
		printed, ok := replay(t, "--dir", dir, "--binary", binary, "--wrong", "0", "--repo", repo.Dir,
			"--prepare", "touch deps; echo prepare >>"+log, "--test", "echo test >>"+log+"; "+test, fix)
		if !ok {
			t.Fatal(printed)
		}
		lines, err := os.ReadFile(log)
		check(t, err)
		return strings.Join(strings.Fields(string(lines)), " ")
	}
	for _, c := range []struct{ test, want string }{
		{"bash tests/math.sh", "prepare test prepare test prepare job"},
		{"bash tests/math.sh", "job"},
		{"bash -e tests/math.sh", "prepare test prepare test job"},
	} {
		if got := ran(c.test); got != c.want {
			t.Errorf("ran %q, want %q", got, c.want)
		}
	}
}

func TestAListsSettingsReachTheJobAndTheClone(t *testing.T) {
	t.Setenv("REPLAY_SECRET", "x")
	t.Setenv("REPLAY_PASSED", "x")
	repo, fix := project(t)
	const test = `test "$A$B$REPLAY_PASSED$REPLAY_SECRET" = 13x && test -e deps && bash tests/math.sh`
	file := writeFile(t, "list.yaml", `repositories:
  - {name: math, path: `+repo.Dir+`, setup: touch deps, network: setup, env: {A: "1", B: "2"}, regression: bash tests/zero.sh,
     fixes: [{commit: `+fix+`, env: {B: "3"}, test: '`+test+`'}]}`)
	dir := t.TempDir()
	binary := liar(t, `test -z "$REPLAY_SECRET" && ! git cat-file -e `+fix+` && land; echo '{"status": "pass"}'`)
	if printed, ok := replay(t, "--dir", dir, "--binary", binary, "--list", file, "--wrong", "0", "--pass-env", "REPLAY_PASSED"); !ok {
		t.Fatal(printed)
	}
	data, err := os.ReadFile(filepath.Join(dir, "trials", "math@"+fix, upstreamFix, "job.json"))
	check(t, err)
	var sent proto.Job
	check(t, json.Unmarshal(data, &sent))
	if sent.Setup != "touch deps" || sent.Network != "setup" || !maps.Equal(sent.Env, map[string]string{"A": "1", "B": "3"}) ||
		sent.DefinitionOfDone.Command != test || sent.RegressionCheck.Command != "bash tests/zero.sh" || !sent.ApplyToSource {
		t.Errorf("the job is %s", data)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	t.Parallel()
	repo, fix := project(t)
	listing := func(content string) []string {
		return []string{"--list", writeFile(t, "list.yaml", "repositories: "+content)}
	}
	for want, args := range map[string][]string{
		"nothing to replay":        {"--repo", repo.Dir, fix},
		"give none of them":        {"--list", "x", "--setup", "true"},
		"is never written to":      {"--dir", filepath.Join(repo.Dir, "out"), "--repo", repo.Dir, "--test", "true", fix},
		"cannot find the commit":   {"--repo", repo.Dir, "--test", "true", "absent"},
		"widen --only":             {"--only", "absent", "--repo", repo.Dir, "--test", "true", fix},
		"field tset not found":     listing("[{path: a, tset: b}]"),
		"has no path":              listing("[{test: b}]"),
		"has no fixes":             listing("[{path: a}]"),
		"lacks a commit or a test": listing("[{path: a, fixes: [{commit: b}]}]"),
		"is not a glob":            listing("[{path: a, test: b, test_paths: ['['], fixes: [{commit: c}]}]"),
		"give one of them another": listing("[{path: x/a, fixes: &f [{commit: b, test: c}]}, {path: y/a, fixes: *f}]"),
	} {
		printed, ok := replay(t, append(args, "--clones-only")...)
		if ok {
			t.Errorf("%q is accepted", args)
		}
		contains(t, printed, want)
	}
}

func TestCarryIsCommittedOnTheBase(t *testing.T) {
	t.Parallel()
	repo, fix := project(t)
	list := writeFile(t, "list.yaml", "repositories: [{path: "+repo.Dir+", carry: [deps], fixes: [{commit: '"+fix+"', "+
		"test: 'grep deps .code-runner.yaml && bash tests/math.sh'}]}]")
	if printed, ok := replay(t, "--list", list, "--clones-only", "--wrong", "0"); !ok {
		t.Error(printed)
	}
}

func TestTheManualsListLoads(t *testing.T) {
	page, err := os.ReadFile("../../../docs/replay.md")
	check(t, err)
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	_, err = readList(writeFile(t, "list.yaml", example))
	check(t, err)
}
