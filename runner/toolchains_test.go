package runner_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// asOrdinaryUser runs its arguments without root. Root's toolchains lie in a
// home that others cannot enter, so in a mount namespace of its own it covers
// that with an open folder that holds just them.
const asOrdinaryUser = `set -e
chown -R 54321:54321 "$HOME"
cd "$ROOT_HOME"
mount -n -t tmpfs -o mode=755 tmpfs "$ROOT_HOME"
IFS=:
for folder in $PATH "$RUSTUP_HOME"; do
	name=${folder#"$ROOT_HOME"/}
	[ "$name" != "$folder" ] && [ -d "$name" ] || continue
	mkdir -p "$ROOT_HOME/${name%/*}"
	mount -n --no-canonicalize --rbind "./${name%/*}" "$ROOT_HOME/${name%/*}"
done
cd "$HOME/app"
exec setpriv --reuid 54321 --regid 54321 --clear-groups "$@"`

// TestRealProjects installs each project's dependency as its developer would,
// then has a worker with the default config, and no network, fix it.
func TestRealProjects(t *testing.T) {
	if name := os.Getenv("REAL_PROJECT"); name != "" {
		fixRealProject(t, realProjects[name])
		return
	}
	if os.Getenv("CODE_RUNNER_TEST_TOOLS") != "required" {
		t.Skip("downloads dependencies; set CODE_RUNNER_TEST_TOOLS=required to run it")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for name, project := range realProjects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.NeedTool(t, project.tools...)
			home := installRealProject(t, project)
			worker := []string{filepath.Join(home, "worker.test"), "-test.run=^TestRealProjects$"}
			env := append(workerEnv(home), "REAL_PROJECT="+name)
			if slices.Contains(project.tools, "go") {
				copyFolder(t, compiledStandardLibrary(t), filepath.Join(home, "compiled"))
			}

			runOnHost(t, home+"/app", env, "cp", self, worker[0])
			runOnHost(t, home+"/app", env, worker...)
			if os.Geteuid() == 0 {
				testenv.NeedTool(t, "unshare", "setpriv", "mount")
				env = append(env, "ROOT_HOME="+os.Getenv("HOME"))
				runOnHost(t, "/", env, append([]string{"unshare", "--mount", "bash", "-c", asOrdinaryUser, "bash"}, worker...)...)
			}
		})
	}
}

// installRealProject returns a home folder with the project's checkout, in app,
// and the caches that installing it filled.
func installRealProject(t *testing.T, project realProject) string {
	home, err := os.MkdirTemp("/tmp", "home-") // t.TempDir is closed to other users
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := sandbox.RemoveAll(home); err != nil {
			t.Error(err)
		}
	})
	runOnHost(t, home, testenv.Env(t), "git", "init", "-qb", "main", "--template=", "app")
	repo := testenv.At(t, home+"/app")
	for path, text := range project.files {
		repo.Write(path, text)
	}
	// The host's own settings say where its registries are.
	env := append(os.Environ(), "CACHES="+home, "GOMODCACHE="+home+"/go/pkg/mod", "CARGO_HOME="+home+"/.cargo",
		"UV_CACHE_DIR="+home+"/.cache/uv", "npm_config_cache="+home+"/.npm")
	runOnHost(t, repo.Dir, env, "bash", "-c", project.install)
	repo.Git("add", ".")
	repo.Git("commit", "-qm", "Start")
	return home
}

// workerEnv moves HOME, and leaves the toolchains where they are.
func workerEnv(home string) []string {
	env := []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + os.Getenv("PATH"), "JAVA_HOME=" + os.Getenv("JAVA_HOME")}
	for variable, folder := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		env = append(env, variable+"="+cmp.Or(os.Getenv(variable), filepath.Join(os.Getenv("HOME"), folder)))
	}
	return env
}

func runOnHost(t *testing.T, dir string, env []string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
}

// fixRealProject is the worker's side: one job on the checkout that it stands in.
func fixRealProject(t *testing.T, project realProject) {
	f := newFixture(t, nil)
	home := os.Getenv("HOME")
	f.Repo = testenv.At(t, filepath.Join(home, "app"))
	if slices.Contains(project.tools, "go") {
		f.fillGoCache(filepath.Join(home, "compiled"))
	}
	edit := scripted.Write(project.fix, strings.ReplaceAll(project.files[project.fix], "broken", "fixed"))
	result := f.run(f.job(fields{
		"allowlist": []string{project.fix}, "definition_of_done": project.dod,
		"blind_tests": nil, "apply_to_source": false, "max_rounds": 1,
	}, scripted.Do(edit)), "")
	if len(result.Warnings) > 0 {
		t.Errorf("warnings: %q", result.Warnings)
	}
}
