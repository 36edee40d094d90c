package runner_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

func TestCarryShowsIgnoredFilesAndNoOthers(t *testing.T) {
	t.Parallel()
	repo := files{".gitignore": "*.dat\n.env\ngen/state/\n", ".code-runner.yaml": "carry: [gen/, '*.dat']\n", "gen/kept": "committed\n"}
	inBothModes(t, repo, func(t *testing.T, f *fixture) {
		f.config.StateDir = filepath.Join(f.Dir, "gen", "state")
		for _, name := range []string{"table.dat", "gen/deep/more.dat", "gen/answers.dat", "gen/untracked", "gen/kept", ".env"} {
			f.Write(name, "local\n")
		}
		r := f.run(f.job(fields{"allowlist": "*", "hidden": "gen/answers.dat", "apply_to_source": false, "definition_of_done": all(
			prints("grep -rl local --exclude-dir=.git . | sort", "./gen/deep/more.dat,./table.dat"),
			"test ! -e gen/state", prints("git status --porcelain", " M add.sh"), visibleCheck,
		)}, scripted.Do(scripted.Write("add.sh", fixed), scripted.Shell("echo local too >> table.dat"))), "")
		equal(t, "changed", strings.Join(r.ChangedPaths, " "), "add.sh")
		equal(t, "the user's own", f.Read("table.dat"), "local\n")
	})
}

func TestABumpJudgedOnTheCheckoutsDependenciesIsDoubted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, ignoresOutput)
	f.Write("node_modules/old", "old\n")
	job := fields{"allowlist": ".", "apply_to_source": false}
	lacks(t, "the warnings", warnings(f.run(f.job(job, fix), "")), "node_modules")
	r := f.run(f.job(job, scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("package.json", "{}\n"))), "")
	contains(t, "the warnings", warnings(r), "touches package.json, but the checks used the checkout's node_modules")
}

func TestACarriedFileThatSetupMakesDoesNotOutliveItsSource(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitignore": "out/\n", ".code-runner.yaml": "carry: [out]\n", "lib/one.sh": "true\n", "lib/two.sh": "true\n"})
	f.Write("out/two.sh", "true\n")
	f.run(f.job(fields{"setup": "cp lib/* out/ || { mkdir out; cp lib/* out/; }", "allowlist": "**", "max_rounds": 1, "definition_of_done": "sh out/two.sh && " + visibleCheck},
		scripted.Do(scripted.Write("add.sh", fixed), scripted.Shell("rm lib/two.sh"))), proto.ReasonRoundsExhausted)
}

func TestAnInstalledCopyOfTheProjectIsDoubted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitignore": ".venv/\n", "src/shop/cart.py": "old\n", "src/shop/six.py": "ours\n"})
	f.Write(".venv/lib/python3.11/site-packages/shop/cart.py", "older\n")
	f.Write(".venv/lib/python3.11/site-packages/six.py", "theirs\n")
	r := f.run(f.job(fields{"allowlist": "."},
		scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("src/shop/cart.py", "new\n"), scripted.Write("src/shop/six.py", "new\n"))), "")
	contains(t, "the warnings", warnings(r), ".venv has its own copy of src/shop/cart.py,")
}
