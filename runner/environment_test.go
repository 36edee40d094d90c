package runner_test

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

const (
	unit     = "python3 -m unittest test_add"
	addsUp   = "import subprocess, unittest\n\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(subprocess.check_output(['sh', 'add.sh', '2', '3']), b'5\\n')\n"
	lookUp   = "import socket\nsocket.getaddrinfo('packages.invalid', 80)\n"
	goModule = "module app\n\ngo 1.24\n"
)

// surroundings is a checkout that has more than its commit, and a job for it.
type surroundings struct {
	tool              string
	committed, beside files // beside is written after the commit; ../ leads out of the checkout
	git               []string
	job               fields
	says              []string
}

func (s surroundings) run(t *testing.T, round scripted.Round, want proto.Reason) *proto.Result {
	t.Helper()
	t.Parallel()
	testenv.NeedTool(t, cmp.Or(s.tool, "python3"))
	f := newFixture(t, s.committed)
	for name, text := range s.beside {
		f.Write(name, text)
	}
	if s.git != nil {
		f.Git(s.git...)
	}
	job := fields{"definition_of_done": unit, "max_rounds": 1}
	maps.Copy(job, s.job)
	r := f.run(f.job(job, round), want)
	said := asJSON(r.Warnings)
	if r.CourseCorrection != nil {
		said += asJSON(r.CourseCorrection.Errors)
	}
	contains(t, "what the result says", said, s.says...)
	return r
}

func TestWhatTheBaselineLacksIsNamedBeforeAnyModelCall(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, s := range map[string]surroundings{
		"an ignored module": {
			committed: files{".gitignore": "_version.py\n", "test_add.py": "import _version\n" + addsUp},
			beside:    files{"_version.py": ""}, says: []string{"_version.py", "carry"},
		},
		"a hidden module": {
			committed: files{"helpers.py": "", "test_add.py": "import helpers\n" + addsUp}, job: fields{"hidden": "helpers.py"}, says: []string{"helpers.py, which is hidden"},
		},
		"an ignored module on the module path": {
			committed: files{".gitignore": "*_pb2.py\n", "deep/api/x.txt": "", "test_add.py": "import shop_pb2\n" + addsUp},
			beside:    files{"deep/api/shop_pb2.py": ""}, job: fields{"env": files{"PYTHONPATH": "deep/api"}}, says: []string{"deep/api/shop_pb2.py", "carry"},
		},
		"an ignored header": {
			tool: "cc", committed: files{".gitignore": "build/\n", "a.c": "#include <config.h>\n"}, beside: files{"build/inc/config.h": ""},
			job: fields{"definition_of_done": "cc -Ibuild/inc -c a.c"}, says: []string{"build/inc/config.h", "carry"},
		},
		"an ignored Go package": {
			tool: "go", committed: files{".gitignore": "gen/\n", "go.mod": goModule, "a.go": "package app\n\nimport _ \"app/gen\"\n"},
			beside: files{"gen/g.go": "package gen\n"}, job: fields{"definition_of_done": "go build ./..."}, says: []string{"needs gen,", "carry"},
		},
		"an ignored Go file": {
			tool: "go", committed: files{".gitignore": "*.pb.go\n", "go.mod": goModule, "a.go": "package app\n\nvar _ Order\n"},
			beside: files{"a.pb.go": "package app\n\ntype Order struct{}\n"}, job: fields{"definition_of_done": "go build ./..."}, says: []string{"a.pb.go", "carry"},
		},
		"an ignored script": {
			committed: files{".gitignore": "configure\n"}, beside: files{"configure": ""},
			job: fields{"definition_of_done": "./configure"}, says: []string{"configure", "carry"},
		},
		"an ignored node module": {
			tool: "node", committed: files{".gitignore": "gen.js\n", "lib/a.js": "require('./gen')\n"}, beside: files{"lib/gen.js": ""},
			job: fields{"definition_of_done": "node lib/a.js"}, says: []string{"lib/gen.js", "carry"},
		},
		"an ignored file that the shell reads first": {
			committed: files{".gitignore": ".env\n"}, beside: files{".env": ""}, job: fields{"definition_of_done": "source .env && " + visibleCheck},
			says: []string{".env under carry", `say \".env\" in the prompt`},
		},
		"a sibling that a script reads first": {
			committed: files{"check.sh": "set -e\ncd \"$(dirname \"$0\")\"\ncat ../data/n.txt\n" + visibleCheck}, beside: files{"../data/n.txt": ""},
			job: fields{"definition_of_done": "bash check.sh"}, says: []string{"/data/n.txt", "read_paths"},
		},
		"an untracked test": {beside: files{"test_add.py": addsUp}, says: []string{"commit test_add.py"}},
		"a staged test that no command names": {
			beside: files{"test_add.py": addsUp}, git: []string{"add", "-A"},
			job: fields{"definition_of_done": "python3 -m unittest"}, says: []string{"commit test_add.py"},
		},
		"a test added to a committed file": {
			committed: files{"test_add.py": "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_old(self): pass\n"}, beside: files{"test_add.py": addsUp},
			job: fields{"definition_of_done": unit + ".T.test_add"}, says: []string{"commit test_add.py"},
		},
		"a test without which the base is green": {
			committed: files{"test_add.py": "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_old(self): pass\n"}, beside: files{"test_add.py": addsUp},
			says: []string{"passes already", "commit test_add.py"},
		},
		"a sibling module": {
			tool: "go", beside: files{"../five/go.mod": "module five\n"}, job: fields{"definition_of_done": "go build ./..."}, says: []string{"/five to sandbox.read_paths"},
			committed: files{"go.mod": goModule + "require five v0.0.0\nreplace five => ../five\n", "a.go": "package app\n\nimport _ \"five\"\n"},
		},
		"a sibling file": {
			committed: files{"test_add.py": "open('../data/n.txt')\n" + addsUp}, beside: files{"../data/n.txt": ""}, says: []string{"/data/n.txt", "read_paths"},
		},
		"a sibling on the module path": {
			committed: files{"test_add.py": "import sys\nsys.path.append('../six')\nimport five\n" + addsUp}, beside: files{"../six/five.py": ""},
			says: []string{"/six to sandbox.read_paths"},
		},
		"a tag": {git: []string{"tag", "v1"}, job: fields{"definition_of_done": "git describe --tags && " + visibleCheck}, says: []string{"tags", "env"}},
		"history": {
			git: []string{"commit", "--allow-empty", "-m", "two"}, job: fields{"definition_of_done": "git log HEAD~1 && " + visibleCheck}, says: []string{"HEAD~1", "no history"},
		},
		"a folder rename": {committed: files{"api/x": "", "test_add.py": "import os\nos.rename('api', 'b')\n" + addsUp}, says: []string{"EXDEV", "mv"}},
		"the network":     {committed: files{"test_add.py": lookUp + addsUp}, says: []string{"allow_network"}},
		"a server that setup started": {
			committed: files{"test_add.py": "import socket\nsocket.create_connection(('127.0.0.1', 8471))\n" + addsUp},
			job:       fields{"setup": "python3 -m http.server 8471 >/dev/null 2>&1 & until : </dev/tcp/127.0.0.1/8471; do kill -0 $! || exit; sleep 0.01; done 2>/dev/null"},
			says:      []string{"needs a server", "http.server", "sandbox.services"},
		},
		"what setup built in tmp": {
			job:  fields{"setup": "mkdir /tmp/sums && cp add.sh /tmp/sums", "definition_of_done": `. /tmp/sums/add.sh && ` + visibleCheck},
			says: []string{"/tmp/sums, which setup", "$HOME"},
		},
		"a program that setup put in tmp": {
			job:  fields{"setup": "mkdir -p /tmp/env/bin && cp /bin/true /tmp/env/bin/sums && export PATH=/tmp/env/bin:$PATH", "definition_of_done": "sums"},
			says: []string{"/tmp/env, which setup"},
		},
		"an ignored PHP file": {
			tool: "php", committed: files{".gitignore": "c.php\n", "t.php": `<?php require __DIR__."/c.php";`}, beside: files{"c.php": ""},
			job: fields{"definition_of_done": "php t.php"}, says: []string{"c.php under carry"},
		},
		"an ignored Perl module": {
			tool: "perl", committed: files{".gitignore": "Gen.pm\n", "lib/x": "", "t.pl": "use App::Gen;"}, beside: files{"lib/App/Gen.pm": "1;"},
			job: fields{"definition_of_done": "perl -Ilib t.pl"}, says: []string{"lib/App/Gen.pm under carry"},
		},
		"an ignored program that make runs": {
			tool: "make", committed: files{".gitignore": "bin/\n", "Makefile": "all:\n\tbin/lint\n"}, beside: files{"bin/lint": ""},
			job: fields{"definition_of_done": "make"}, says: []string{"bin/lint under carry"},
		},
		"a sibling that make enters": {
			tool: "make", beside: files{"../sib/Makefile": ""}, job: fields{"definition_of_done": "make -C ../sib"}, says: []string{"/sib to sandbox.read_paths"},
		},
		"the network, in setup": {
			committed: files{"fetch.py": lookUp}, job: fields{"setup": "python3 fetch.py"}, says: []string{"setup needs the network"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := s.run(t, fix, proto.ReasonEnvironment)
			equal(t, "status", r.Status, proto.StatusPreflightFail)
			equal(t, "model calls", r.Usage.Calls, 0)
			hostOnly := r.CourseCorrection.Errors[0].Field == "sandbox.read_paths"
			equal(t, "is rerouted", r.CourseCorrection.RecommendedAction == proto.ActionRerouteOrAmend, hostOnly)
		})
	}
}

func TestAJobThatCanPassIsNotRefusedForALack(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	type attempt struct {
		surroundings
		writes files
	}
	for name, a := range map[string]attempt{
		"a network error beside a failing assertion": {surroundings: surroundings{
			committed: files{"test_add.py": "import socket, traceback\ntry:\n    socket.getaddrinfo('packages.invalid', 80)\nexcept OSError:\n    traceback.print_exc()\n" + addsUp},
			says:      []string{"it may be that the definition of done needs the network"},
		}},
		"a message beside a silent failure": {surroundings: surroundings{
			committed: files{".gitignore": "local.cfg\n"}, beside: files{"local.cfg": ""}, job: fields{"definition_of_done": "cat local.cfg; " + visibleCheck},
		}},
		"a log that is shown only after a failure": {surroundings: surroundings{
			committed: files{".gitignore": "last.log\n"}, beside: files{"last.log": ""},
			job: fields{"definition_of_done": "set -e; if ! " + visibleCheck + "; then cat last.log; exit 1; fi"},
		}},
		"a message beside a silent failure, in a script that is not traced": {surroundings: surroundings{
			committed: files{".gitignore": "local.cfg\n", "check.sh": "cat $1; " + visibleCheck}, beside: files{"local.cfg": ""},
			job: fields{"definition_of_done": "sh check.sh local.cfg"},
		}},
		"what a script that is not traced would make": {surroundings: surroundings{
			committed: files{".gitignore": "sum.txt\n", "make.sh": "#!/bin/sh\n" + visibleCheck + " && touch sum.txt; true\n"}, beside: files{"sum.txt": ""},
			job: fields{"definition_of_done": "sh make.sh && cat sum.txt"},
		}},
		"a data file that the code to be changed opens": {writes: files{"about.py": ""}, surroundings: surroundings{
			committed: files{".gitignore": "settings.ini\n", "about.py": "open('settings.ini')\n", "test_add.py": "import about\n" + addsUp},
			beside:    files{"settings.ini": ""}, job: fields{"allowlist": []string{"add.sh", "about.py"}},
		}},
		"a function that is missing beside a PATH into tmp": {writes: files{"lib.sh": "sums() { :; }\n"}, surroundings: surroundings{
			committed: files{"lib.sh": ""},
			job:       fields{"allowlist": []string{"add.sh", "lib.sh"}, "setup": "mkdir /tmp/bin; export PATH=/tmp/bin:$PATH", "definition_of_done": ". ./lib.sh; sums"},
		}},
		"a log that setup left in tmp": {surroundings: surroundings{
			job: fields{"setup": "touch /tmp/setup.log", "definition_of_done": "cat /tmp/setup.log; " + visibleCheck}, says: []string{"it may be that", "/tmp/setup.log, which setup"},
		}},
		"a file that is carried": {surroundings: surroundings{
			committed: files{".gitignore": "_version.py\n", repositoryFile: "carry: _version.py", "test_add.py": "import _version\n" + addsUp}, beside: files{"_version.py": ""},
		}},
		"a program that setup puts on PATH": {surroundings: surroundings{
			committed: files{".gitignore": "tools/\n"},
			job:       fields{"setup": "mkdir -p tools && printf '#!/bin/sh\\nsh add.sh 2 3' > tools/sum && chmod +x tools/sum && export PATH=$PWD/tools:$PATH", "definition_of_done": `test "$(sum)" = 5`},
		}},
		"no tag in the source either": {surroundings: surroundings{job: fields{"definition_of_done": visibleCheck + " || git describe"}}},
		"a module that the job is to write": {writes: files{"helper.py": ""}, surroundings: surroundings{
			committed: files{"test_add.py": "import helper\n" + addsUp}, beside: files{"helper.py": "draft"},
			job: fields{"allowlist": []string{"add.sh", "helper.py"}, "apply_to_source": nil},
		}},
		"a file whose generator the job is to mend": {writes: files{"gen.sh": "touch out.txt\n"}, surroundings: surroundings{
			committed: files{".gitignore": "out.txt\n", "gen.sh": ": touch out.txt\n", "test_add.py": "open('out.txt')\n" + addsUp}, beside: files{"out.txt": ""},
			job: fields{"allowlist": []string{"add.sh", "gen.sh"}, "definition_of_done": "sh gen.sh && " + unit},
		}},
		"an import that the prompt asks to drop": {writes: files{"about.py": ""}, surroundings: surroundings{
			committed: files{".gitignore": "_version.py\n", "about.py": "import _version\n", "test_add.py": "import about\n" + addsUp}, beside: files{"_version.py": ""},
			job: fields{"allowlist": []string{"add.sh", "about.py"}, "prompt": "Work without _version [task 1]"},
		}},
		"a lookup in the code that the job may change": {writes: files{"about.py": ""}, surroundings: surroundings{
			committed: files{"about.py": lookUp, "test_add.py": "import about\n" + addsUp}, job: fields{"allowlist": []string{"add.sh", "about.py"}},
		}},
		"an import that the job's patch drops": {surroundings: surroundings{
			committed: files{".gitignore": "_version.py\n", "about.py": "import _version\n"}, beside: files{"_version.py": ""},
			job: fields{"allowlist": "about.py", "definition_of_done": "python3 about.py", "blind_tests": "true",
				"patch": "--- a/about.py\n+++ b/about.py\n@@ -1 +1 @@\n-import _version\n+pass\n"},
		}},
	} {
		calls := []scripted.Call{scripted.Write("add.sh", fixed)}
		for file, text := range a.writes {
			calls = append(calls, scripted.Write(file, text))
		}
		t.Run(name, func(t *testing.T) { a.run(t, scripted.Do(calls...), "") })
	}
}

func TestALackThatOutlastsTheRoundsIsNoFaultOfTheChange(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	table := files{".gitignore": "table.txt\n", "test_add.py": addsUp}
	for name, check := range map[string]string{"seen at the baseline": "sh -c 'cat table.txt' && " + unit, "behind the first failure": unit + " && cat table.txt"} {
		t.Run(name, func(t *testing.T) {
			s := surroundings{committed: table, beside: files{"table.txt": ""}, job: fields{"definition_of_done": check}, says: []string{"table.txt under carry"}}
			r := s.run(t, fix, proto.ReasonEnvironment)
			equal(t, "status", r.Status, proto.StatusError)
			lacks(t, "errors", asJSON(r.CourseCorrection.Errors), "stronger backend")
		})
	}
	t.Run("unless an assertion still fails", func(t *testing.T) {
		s := surroundings{committed: table, beside: files{"table.txt": ""}, job: fields{"definition_of_done": "cat table.txt; " + unit}}
		s.run(t, scripted.Do(scripted.Write("add.sh", "echo 4\n")), proto.ReasonRoundsExhausted)
	})
	t.Run("or the prompt asks to do without it", func(t *testing.T) {
		s := surroundings{
			committed: table, beside: files{"table.txt": ""}, says: []string{"it may be that"},
			job: fields{"definition_of_done": "cat table.txt && " + unit, "prompt": "Work without table.txt [task 1]"},
		}
		s.run(t, fix, proto.ReasonRoundsExhausted)
	})
	t.Run("or the change brought it in", func(t *testing.T) {
		s := surroundings{committed: table, beside: files{"table.txt": ""}, job: fields{"definition_of_done": visibleCheck}, says: []string{"it may be that"}}
		s.run(t, scripted.Do(scripted.Write("add.sh", "cat table.txt\n")), proto.ReasonRoundsExhausted)
	})
}

func TestABlindTestsLackIsToldOnlyByItsKind(t *testing.T) {
	s := surroundings{
		committed: files{".gitignore": "*.py\n"}, beside: files{"secret_cases.py": ""}, says: []string{"blind_tests[0] needs a file", "carry"},
		job: fields{"definition_of_done": visibleCheck, "blind_tests": "python3 -c 'import secret_cases'", "blind_attempts": 2},
	}
	r := s.run(t, fix, proto.ReasonEnvironment)
	equal(t, "status", r.Status, proto.StatusError)
	equal(t, "reverted", r.SourceRollbackApplied, true)
	equal(t, "rounds", r.Rounds, 1)
	lacks(t, "the result", asJSON(r), "secret_cases")
}

func TestAHostVariableIsNamedOnlyIfTheHostHasIt(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "opensesame")
	f := newFixture(t, nil)
	r := f.run(f.job(fields{"definition_of_done": "set -u; : $SHOP_TOKEN; " + visibleCheck}, fix), proto.ReasonEnvironment)
	contains(t, "errors", asJSON(r.CourseCorrection.Errors), "SHOP_TOKEN to sandbox.pass_env")
	lacks(t, "the result", asJSON(r), "opensesame")
	f.run(f.job(fields{"definition_of_done": "set -u; : $SHOP_OTHER; " + visibleCheck, "max_rounds": 1}, fix), proto.ReasonRoundsExhausted)
}

func TestASubmodulesLimitsAreNamed(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "python3")
	f := newFixture(t, nil)
	f.Git("-c", "protocol.file.allow=always", "submodule", "add", "-q", testenv.NewRepo(t, files{"calc.py": ""}).Dir, "libs/calc")
	f.Commit(nil)
	r := f.run(f.job(fields{"allowlist": "libs/calc/*.py"}, fix), proto.ReasonEnvironment)
	contains(t, "errors", asJSON(r.CourseCorrection.Errors), "cwd pointing at the submodule (libs/calc)")

	f.Git("submodule", "deinit", "-q", "libs/calc")
	f.config.StateDir = t.TempDir()
	if _, err := os.Stat(filepath.Join(f.Dir, "libs/calc/calc.py")); err == nil {
		t.Fatal("the submodule is still checked out")
	}
	r = f.run(f.job(fields{"definition_of_done": "python3 -c 'import libs.calc.calc'"}, fix), proto.ReasonEnvironment)
	contains(t, "errors", asJSON(r.CourseCorrection.Errors), "libs/calc", "git submodule update")
}

func TestALackThatBlindsTheRegressionCheckIsNamed(t *testing.T) {
	s := surroundings{
		committed: files{".gitignore": "_version.py\n"}, beside: files{"_version.py": ""}, says: []string{"regression_check fails without the change too", "_version.py under carry"},
		job: fields{"definition_of_done": visibleCheck, "regression_check": "python3 -c 'import _version'"},
	}
	s.run(t, fix, "")
}

func TestABlindTestIsKnownToLackAFileWhateverItsCommandHolds(t *testing.T) {
	s := surroundings{
		committed: files{".gitignore": "*.py\n"}, beside: files{"cases.py": ""}, says: []string{"blind_tests[0] needs a file"},
		job: fields{"definition_of_done": visibleCheck, "blind_tests": ": '\nverdict: \n\nAssertionError: '; python3 -c 'import cases'"},
	}
	s.run(t, fix, proto.ReasonEnvironment)
}

func TestAFailedBlindTestIsToldThatSetupSawNoHiddenFiles(t *testing.T) {
	s := surroundings{
		committed: files{".gitignore": "out/\n", "secret/t.sh": blindCheck}, says: []string{"setup ran without the hidden files"},
		job: fields{"definition_of_done": visibleCheck, "setup": "mkdir out; cp secret/* out; true", "hidden": "secret/", "blind_tests": "sh out/t.sh"},
	}
	s.run(t, fix, proto.ReasonBlindTestsFailed)
}

func TestAHiddenTestThatSetupDidNotListIsWarnedOf(t *testing.T) {
	t.Parallel()
	const warning = "the same tests without the hidden files"
	f := newPython(t, files{".gitignore": "list\n"})
	warnings := func(blind string) string {
		job := fields{"setup": "ls test_*.py >list", "hidden": "test_mul.py", "blind_tests": blind, "apply_to_source": nil}
		return asJSON(f.run(f.pyJob(job, calc(pyAdd+pyMul)), "").Warnings)
	}
	contains(t, "with setup's list", warnings(pySuite+" $(cat list)"), warning)
	lacks(t, "with the runner's own", warnings(pySuite), warning)
}

func TestABlindTestDoesNotLackAHiddenFile(t *testing.T) {
	s := surroundings{
		committed: files{"cases.txt": "5"},
		job:       fields{"definition_of_done": visibleCheck, "hidden": "cases.txt", "blind_tests": `python3 -c "import os; os.chdir('/'); open('cases.txt')"`},
	}
	s.run(t, fix, proto.ReasonBlindTestsFailed)
}

func TestHiddenCSourcesLeaveNoTraceInCgosFlags(t *testing.T) {
	t.Parallel()
	flags := func(hidden string) string {
		f := newFixture(t, files{"go.mod": goModule, "a.h": "", "want.inc": hidden})
		return f.run(f.job(fields{"hidden": "want.inc", "definition_of_done": "echo $CGO_CPPFLAGS; " + visibleCheck}, fix), "").Baseline.OutputTail
	}
	first := flags("5")
	contains(t, "the flags", first, "-DCODE_RUNNER")
	equal(t, "the flags with another hidden text", flags("6"), first)
}

func TestAFilterThatCannotRunIsNamedAsTheCause(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	attempt := func(t *testing.T, check string, want proto.Reason) string {
		s := surroundings{
			committed: files{".gitattributes": "vault/** filter=seal\n"},
			job:       fields{"definition_of_done": check, "allowlist": []string{"add.sh", "vault/"}},
		}
		errs := s.run(t, scripted.Do(scripted.Write("vault/key.txt", "x\n"), scripted.Write("add.sh", "echo 4\n")), want).CourseCorrection.Errors
		contains(t, "the first error", asJSON(errs[0]), "vault/key.txt", "filter.seal.clean")
		return asJSON(errs)
	}
	t.Run("if the job asks for the file", func(t *testing.T) {
		lacks(t, "errors", attempt(t, "test -s vault/key.txt", proto.ReasonEnvironment), "stronger backend")
	})
	t.Run("and else as a doubt", func(t *testing.T) {
		contains(t, "errors", attempt(t, visibleCheck, proto.ReasonRoundsExhausted), "it may be that")
	})
}

func TestARepositoryWithHiddenFilesCannotBeClonedButCanBeCopied(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	attempt := func(t *testing.T, copies string, want proto.Reason, says ...string) {
		s := surroundings{
			committed: files{"secret/t.sh": blindCheck}, says: says,
			job: fields{"definition_of_done": visibleCheck + " && " + copies + " && test -f /tmp/copy/add.sh", "hidden": "secret/"},
		}
		s.run(t, fix, want)
	}
	t.Run("clone", func(t *testing.T) {
		attempt(t, "git clone -q . /tmp/copy", proto.ReasonEnvironment, "hidden", "git archive HEAD")
	})
	t.Run("archive", func(t *testing.T) { attempt(t, "mkdir /tmp/copy && git archive HEAD | tar -x -C /tmp/copy", "") })
	t.Run("cp", func(t *testing.T) { attempt(t, "cp -r . /tmp/copy", "") })
}

func TestAFileThatTheCheckWritesInTmpGetsNoWarning(t *testing.T) {
	left, err := os.CreateTemp("/tmp", "sum")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.Remove(left.Name()) })
	left.Close()
	s := surroundings{job: fields{"definition_of_done": "cp add.sh " + left.Name() + " && " + visibleCheck}}
	lacks(t, "warnings", asJSON(s.run(t, fix, "").Warnings), "read_paths")
}
