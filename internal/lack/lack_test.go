package lack_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/internal/mirror"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	os.Exit(m.Run())
}

func TestAdviceSaysWhatWorksInstead(t *testing.T) {
	for output, says := range map[string]string{
		"OSError: [Errno 18] Invalid cross-device link: 'api' -> 'web'":              "`mv OLD NEW`",
		"fatal: renaming 'api' failed: Invalid cross-device link":                    "`mv OLD NEW`",
		"fatal: No names found, cannot describe anything.":                           "no tags",
		"curl: (6) Could not resolve host: packages.invalid":                         "no network",
		"Cannot connect to the Docker daemon at unix:///var/run/docker.sock":         "no Docker",
		"ConnectionRefusedError: [Errno 111] Connection refused":                     "in one command",
		"remote: aborting due to possible repository corruption on the remote side.": "`git archive HEAD`",
		"cat: a.txt: No such file or directory":                                      "",
		"AssertionError: 4 != 5":                                                     "",
	} {
		if got := lack.Advice(output, false); !strings.Contains(got, says) || (got == "") != (says == "") {
			t.Errorf("%s: got %q, want %q", output, got, says)
		}
	}
	if got := lack.Advice("curl: (6) Could not resolve host: packages.invalid", true); got != "" {
		t.Errorf("with the network on: %q", got)
	}
}

// sceneWithoutTable is a sandbox that lacks the ignored table.txt of its checkout.
func sceneWithoutTable(t *testing.T) lack.Scene {
	repo := testenv.NewRepo(t, map[string]string{".gitignore": "table.txt\ncoverage/\n"})
	repo.Write("table.txt", "x")
	repo.Write("coverage/index.html", "x")
	repo.Write("other_test.go", "package other")
	return lack.Scene{
		Source: mirror.Source{Root: repo.Dir, Common: filepath.Join(repo.Dir, ".git")}, Root: repo.Dir,
		Objects: git.OpenObjects(filepath.Join(repo.Dir, ".git")), Commit: repo.Git("rev-parse", "HEAD"), Isolated: true,
		Present: func(name string) bool { return name == ".gitignore" }, Sees: func(string) bool { return false },
	}
}

func TestTheWeightOfALackFollowsTheRestOfTheOutput(t *testing.T) {
	scene := sceneWithoutTable(t)
	const none, trace = lack.Weight(-1), "Traceback (most recent call last):\n"
	const missing = "FileNotFoundError: [Errno 2] No such file or directory: 'table.txt'\n"
	const refused = trace + "ConnectionRefusedError: [Errno 111] Connection refused\n"
	for _, c := range []struct {
		run      lack.Run
		stranded []string
		want     lack.Weight
	}{
		{run: lack.Run{Output: trace + missing, Failing: 1}, want: lack.Decisive},
		{run: lack.Run{Output: trace + missing, Failing: 2}, want: lack.Possible},
		{run: lack.Run{Output: trace + missing + trace + "TypeError: no\n"}, want: lack.Incidental},
		{run: lack.Run{Output: "--- FAIL: TestA\n    a_test.go:9: open table.txt: no such file or directory\n"}, want: lack.Decisive},
		{run: lack.Run{Output: "--- FAIL: TestA\n    a_test.go:9: open table.txt: no such file or directory\n    a_test.go:12: 4\n"}, want: lack.Incidental},
		{run: lack.Run{Output: "warning: table.txt: No such file or directory\n"}, want: lack.Incidental},
		{run: lack.Run{Output: "cat: table.txt: No such file or directory\n", ExitCode: 1}, want: lack.Possible},
		{run: lack.Run{Output: "cat: other.txt: No such file or directory\n"}, want: none},
		{run: lack.Run{Output: trace + "ModuleNotFoundError: No module named 'coverage'\n"}, want: none},
		{run: lack.Run{Output: "?   \tapp/cmd\t[no test files]\nFAIL\tapp\t0.1s\n", ExitCode: 1}, want: none},
		{run: lack.Run{Output: "curl: (6) Could not resolve host: a.invalid\n", ExitCode: 6}, want: lack.Decisive},
		{run: lack.Run{Output: "curl: (6) Could not resolve host: a.invalid\n", ExitCode: 1}, want: lack.Possible},
		{run: lack.Run{Output: refused}, want: none},
		{run: lack.Run{Output: refused}, stranded: []string{"redis-server"}, want: lack.Decisive},
	} {
		scene.Stranded = c.stranded
		got := none
		if found := lack.Find(t.Context(), c.run, scene); len(found) > 0 {
			got = found[0].Weight
		}
		if got != c.want {
			t.Errorf("%+v: got weight %d, want %d", c.run, got, c.want)
		}
	}
}

func TestTheOrderInWhichTwoStreamsArriveDecidesNothing(t *testing.T) {
	scene := sceneWithoutTable(t)
	run := func(command string) (dod.Verdict, error) {
		var stdout, stderr strings.Builder
		cmd := exec.Command("bash", "-c", command)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.TempDir(), testenv.Env(t), &stdout, &stderr
		_ = cmd.Run() // each command fails
		return dod.Verdict{ExitCode: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String(), Output: stdout.String() + stderr.String()}, nil
	}
	for command, diesOfIt := range map[string]bool{
		"echo start; ./table.txt":             true,
		"./table.txt; echo went on; exit 127": false,
	} {
		failed, _ := run(command)
		for _, failed.Output = range []string{failed.Stdout + failed.Stderr, failed.Stderr + failed.Stdout} {
			lacks, err := lack.FindByRerun(t.Context(), failed, command, scene, run)
			if err != nil || len(lacks) != 1 || lacks[0].Conclusive() != diesOfIt {
				t.Errorf("%s, read as %q: %+v, %v", command, failed.Output, lacks, err)
			}
		}
	}
}

func TestAnEditableInstallIsFoundWhateverTheCheckoutIsCalled(t *testing.T) {
	for _, name := range []string{"shop", "shop [old]"} {
		scene, library := sceneWithoutTable(t), testenv.At(t, t.TempDir())
		library.Write("prices.py", "")
		scene.Root = filepath.Join(t.TempDir(), name)
		scene.Source.Root = scene.Root
		testenv.At(t, scene.Root).Write(".venv/lib/python3.12/site-packages/prices.pth", library.Dir+"\n")
		run := lack.Run{Output: "Traceback (most recent call last):\nModuleNotFoundError: No module named 'prices'\n"}
		if found := lack.Find(t.Context(), run, scene); len(found) != 1 || found[0].Subject != library.Dir {
			t.Errorf("in %q, found %+v", name, found)
		}
	}
}
