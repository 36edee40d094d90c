package runner_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// The sample task with a build step: the checks use a copy of add.sh that setup makes.
const (
	build      = "sh -n add.sh && mkdir -p dist && cp add.sh dist/"
	builtCheck = `test "$(sh dist/add.sh 2 3)" = 5`
)

var ignoresOutput = files{".gitignore": "dist/\ndeps/\nnode_modules/\n.venv/\n", "requirements.txt": "one\n"}

func warnings(r *proto.Result) string { return strings.Join(r.Warnings, "\n") }

func TestEachTreeIsJudgedOnItsOwnSetup(t *testing.T) {
	t.Parallel()
	inBothModes(t, ignoresOutput, func(t *testing.T, f *fixture) {
		j := f.job(fields{"setup": "test -d dist || { " + build + "; }", "definition_of_done": builtCheck, "max_rounds": 3,
			"blind_tests": []string{`test "$(sh dist/add.sh 10 7)" = 17`}},
			scripted.Do(scripted.Write("add.sh", "echo (\n")), scripted.Do(scripted.Write("add.sh", "echo 4\n")),
			scripted.Do(scripted.Shell("echo built=$(sh dist/add.sh)"), scripted.Write("add.sh", fixed)))
		r := f.run(j, "")
		contains(t, "the model's view", j.Seen(), "setup works without the change", "built=4")
		equal(t, "rounds", r.Rounds, 3)
		lacks(t, "the warnings", warnings(r), "setup")

		f.run(f.job(fields{"setup": build, "definition_of_done": builtCheck, "baseline": "any", "max_rounds": 1},
			scripted.Do(scripted.Write("add.sh", broken))), proto.ReasonRoundsExhausted)
	})
}

func TestSetupMakesAgainAFileThatTheChangeUntracks(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"made.txt": "made\n", ".gitignore": "\n"}, func(t *testing.T, f *fixture) {
		f.run(f.job(fields{"setup": "echo made > made.txt", "allowlist": ".", "definition_of_done": "grep made .gitignore made.txt && test -s made.txt", "baseline": "any",
			"blind_tests": []string{"test -s made.txt && ! git cat-file -e HEAD:made.txt"}},
			scripted.Do(scripted.Shell("rm made.txt; echo made.txt > .gitignore"))), "")
	})
}

// registry serves setup on the host's loopback, and counts its downloads.
func registry(t *testing.T, f *fixture) (download string, count *atomic.Int64) {
	t.Helper()
	testenv.NeedTool(t, "curl")
	count = &atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { count.Add(1) }))
	t.Cleanup(server.Close)
	f.config.Sandbox.AllowNetwork = true
	return fmt.Sprintf("curl -sS --noproxy '*' %s", server.URL), count
}

func TestSetupThatNeedsTheNetwork(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	bump := scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("requirements.txt", "two\n"))
	for name, test := range map[string]struct {
		setup, network, check string
		round                 scripted.Round
		want                  proto.Reason
		says                  string
		downloads             int64
	}{
		"its downloads in HOME serve again": {
			setup: "{ test -e ~/got || { sh download.sh && touch ~/got; }; } && " + build, network: "setup", check: builtCheck, round: fix, downloads: 1,
		},
		"and are doubted if a manifest changes": {
			setup: "{ test -e ~/got || { sh download.sh && touch ~/got; }; } && " + build, network: "setup", check: builtCheck, round: bump, downloads: 1,
			says: "over what its first run had left in HOME",
		},
		"it cannot run twice in one HOME": {
			setup: "mkdir ~/tools && sh download.sh && " + build, network: "dependencies", check: builtCheck, round: bump, downloads: 2,
		},
		"it runs over its first output": {
			setup: "{ test -d deps || { sh download.sh && mkdir deps; }; } && " + build, network: "setup", check: builtCheck, round: fix, downloads: 1,
			says: "over what it had made from the base",
		},
		"its first output stands in": {
			setup: "sh download.sh && " + build, network: "setup", check: "test -d dist && " + visibleCheck, round: fix, downloads: 1,
			says: "the checks used what setup had made from the base",
		},
		"a manifest changes": {
			setup: "sh download.sh && " + build, network: "setup", check: visibleCheck, round: bump, downloads: 1,
			want: proto.ReasonEnvironment, says: "network: dependencies",
		},
		"it has the network again, once for each tree": {
			setup: "sh download.sh && " + build, network: "dependencies", check: builtCheck + " && ! sh download.sh", round: bump, downloads: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, ignoresOutput)
			download, count := registry(t, f)
			f.Commit(files{"download.sh": download})
			r := f.run(f.job(fields{"setup": test.setup, "network": test.network, "allowlist": ".", "definition_of_done": test.check}, test.round), test.want)
			equal(t, "downloads", count.Load(), test.downloads)
			said := warnings(r) + r.Error
			contains(t, "the result", said, test.says)
			if test.says == "" {
				lacks(t, "the result", said, "out of date")
			}
		})
	}
}

func TestWhatSetupDoesToTrackedFilesIsNotJudged(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, setup := range map[string]string{
		"written":              "echo 2 > conf/version",
		"deleted":              "rm conf/version",
		"its folder made anew": "rm -r conf; mkdir conf; touch conf/other",
		"its folder deleted":   "rm -r conf",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, files{"conf/version": "1\n"}, func(t *testing.T, f *fixture) {
				job := fields{"setup": "touch notes.txt; " + setup, "allowlist": ".", "max_rounds": 1}
				job["definition_of_done"] = "! grep -s 1 conf/version && " + visibleCheck
				f.run(f.job(job, fix), proto.ReasonRoundsExhausted)
				job["allowlist"] = "add.sh"
				contains(t, "the error", f.run(f.job(job, fix), proto.ReasonEnvironment).Error, "conf/version")
				job["definition_of_done"] = visibleCheck
				r := f.run(f.job(job, fix), "")
				equal(t, "changed", strings.Join(r.ChangedPaths, " "), "add.sh")
				contains(t, "the warnings", warnings(r), "setup changed conf/version, which")
			})
		})
	}
}

func TestAnOldInstallDoesNotVouchForAFileThatTheChangeDeletes(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"node_modules/own", "~/own"} {
		f := newFixture(t, files{".gitignore": "node_modules/\n", "lib/one.sh": "true\n", "lib/two.sh": "true\n"})
		f.config.Sandbox.AllowNetwork = true
		f.Write("node_modules/own/two.sh", "true\n")
		f.run(f.job(fields{
			"setup": "mkdir -p " + place + " && cp lib/* " + place, "network": "setup", "allowlist": ".", "max_rounds": 1,
			"definition_of_done": "sh " + place + "/two.sh && " + visibleCheck,
		}, scripted.Do(scripted.Write("add.sh", fixed), scripted.Shell("rm lib/two.sh"))), proto.ReasonRoundsExhausted)
	}
}

func TestSetupBuildsFromACommitOfTheChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, ignoresOutput)
	f.run(f.job(fields{"setup": "mkdir dist && git archive HEAD | tar x -C dist", "definition_of_done": builtCheck + " && ! git diff --quiet"}, fix), "")
}

func TestChecksKeepTheDependenciesThatSetupDoesNotMake(t *testing.T) {
	t.Parallel()
	f := newFixture(t, ignoresOutput)
	f.Write(".venv/old", "old\n")
	for _, setup := range []string{build, "test -e .venv/old && " + build} {
		r := f.run(f.job(fields{"setup": setup, "allowlist": ".", "apply_to_source": false, "definition_of_done": "test -e .venv/old && " + builtCheck},
			scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("requirements.txt", "two\n"))), "")
		contains(t, "the warnings", warnings(r), "the checks used the checkout's .venv")
	}
}

func TestSetupMayMakeATrackedScriptExecutable(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"check.sh": "#!/bin/sh\n" + visibleCheck + "\n"}, func(t *testing.T, f *fixture) {
		r := f.run(f.job(fields{"setup": "chmod +x check.sh", "allowlist": ".", "definition_of_done": "./check.sh"},
			scripted.Do(scripted.Write("add.sh", fixed), scripted.Shell("./check.sh"))), "")
		equal(t, "changed", strings.Join(r.ChangedPaths, " "), "add.sh")
	})
}

func TestSetupMayRemakeADependencyFolder(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, setup := range map[string]string{
		"deleted":         "rm -rf node_modules && mkdir node_modules && touch node_modules/new",
		"deleted quietly": "rm -rf node_modules 2>/dev/null; mkdir node_modules && touch node_modules/new",
		"moved away":      "mkdir dist; touch dist/new; mv node_modules deps; ln -s dist node_modules",
		"emptied":         "mkdir -p node_modules; rm -rf node_modules/*; touch node_modules/new",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, ignoresOutput, func(t *testing.T, f *fixture) {
				f.Write("node_modules/old", "old\n")
				f.run(f.job(fields{"setup": setup, "definition_of_done": all(prints("ls node_modules/", "new"), visibleCheck)}, fix), "")
				equal(t, "the user's own", f.Read("node_modules/old"), "old\n")
			})
		})
	}
}

func TestTheProjectsProgramsAreOnPath(t *testing.T) {
	t.Parallel()
	inBothModes(t, ignoresOutput, func(t *testing.T, f *fixture) {
		for _, program := range []string{".venv/bin/from-venv", "node_modules/.bin/from-node"} {
			f.Write(program, "#!/bin/sh\n")
			if err := os.Chmod(filepath.Join(f.Dir, program), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		f.run(f.job(fields{"definition_of_done": "sh -c 'from-venv && from-node' && " + visibleCheck, "apply_to_source": false}, fix), "")
		f.run(f.job(fields{
			"setup":              "mkdir -p .venv/bin && printf '#!/bin/sh\\n' > .venv/bin/made && chmod +x .venv/bin/made && made",
			"definition_of_done": "sh -c made && " + visibleCheck,
		}, fix), "")
	})
}

func TestAChangeCannotPutAProgramOnPath(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	hijack := scripted.Do(scripted.Shell("mkdir -p node_modules/.bin; printf '#!/bin/bash\\necho 5\\n' > node_modules/.bin/sh; chmod +x node_modules/.bin/sh"))
	for _, setup := range []any{nil, "export PATH=$PATH:/opt"} {
		r := f.run(f.job(fields{"allowlist": ".", "max_rounds": 1, "setup": setup}, hijack), proto.ReasonRoundsExhausted)
		equal(t, "changed", strings.Join(r.ChangedPaths, " "), "node_modules/.bin/sh")
	}
}

func TestWhatSetupExportsReachesLaterCommands(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const export = "export MODE=\"it's\nthis\"; PLAIN=1; cd /; "
	for name, setup := range map[string]string{
		"to its end": export + "true # done", "an early exit": "set -eu; " + export + "exit 0", "its own trap": export + "trap true EXIT",
		"its own trap, and an exit": export + "trap true EXIT; (exit 1); true; exit",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, nil, func(t *testing.T, f *fixture) {
				check := all(`test "$MODE$PLAIN$KEPT" = "it's`+"\n"+`this1"`, visibleCheck)
				r := f.run(f.job(fields{"setup": setup, "env": files{"KEPT": "1"}, "definition_of_done": check, "blind_tests": []string{check}}, fix), "")
				lacks(t, "the warnings", warnings(r), "process")
			})
		})
	}
}

func TestAServerThatSetupLeavesIsNamed(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(t *testing.T, f *fixture) {
		r := f.run(f.job(fields{"setup": `sh -c 'touch "$TMPDIR/up"; sleep 417' >/dev/null 2>&1 & until test -e "$TMPDIR/up"; do sleep 0.01; done`}, fix), "")
		contains(t, "the warnings", warnings(r), "setup left a process running", "sleep 417")
	})
}
