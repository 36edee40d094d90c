package sandbox

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

// useHome makes a HOME of files, with the named folders of it first on PATH.
func useHome(t *testing.T, files map[string]string, path ...string) string {
	home := tree(t, files)
	for _, variable := range []string{"CARGO_HOME", "GOENV", "GOPATH", "GOMODCACHE", "GOCACHE", "GOFLAGS", "GOPROXY", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "npm_config_cache"} {
		t.Setenv(variable, "")
		must(t, os.Unsetenv(variable))
	}
	for _, manager := range managers {
		t.Setenv(manager.variable, "")
	}
	t.Setenv("HOME", home)
	folders := ""
	for _, folder := range path {
		folders += home + "/" + folder + ":"
	}
	t.Setenv("PATH", folders+".:/usr/bin:/bin")
	return home
}

func TestToolchainsUnderHomeWorkAndCredentialsStayUnseen(t *testing.T) {
	script := func(line string) string { return "#!/bin/sh\n" + line + "\n" }
	home := useHome(t, map[string]string{
		".pyenv/shims/snake":                              script(`cat "$PYENV_ROOT/versions/3/name"`),
		".pyenv/versions/3/name":                          "pyenv ",
		".nvm/versions/node/v22/bin/pack":                 "-> ../lib/node_modules/npm/cli",
		".nvm/versions/node/v22/lib/node_modules/npm/cli": script("printf 'nvm '"),
		".nvm/versions/node/v22/etc/npmrc":                "SECRET",
		".cargo/bin/crate":                                script(`cat "$RUSTUP_HOME/name" "$CARGO_HOME/registry/name"`),
		".rustup/name":                                    "rustup ",
		".cargo/registry/name":                            "registry ",
		"miniconda/bin/snakes":                            script("cat ~/miniconda/conda-meta/name"),
		"miniconda/conda-meta/name":                       "conda ",
		"miniconda/.condarc":                              "SECRET",
		".local/bin/tool":                                 "-> ../share/pipx/venvs/tool/bin/tool",
		".local/share/pipx/venvs/tool/bin/tool":           script("cat ~/.local/share/pipx/venvs/tool/pyvenv.cfg"),
		".local/share/pipx/venvs/tool/pyvenv.cfg":         "pipx ",
		".local/bin/loose":                                "-> ../../project/loose",
		"project/loose":                                   script("printf 'loose '"),
		".config/go/env":                                  "GOFLAGS=-mod=mod\r\nGOPROXY=https://u:SECRET@proxy.invalid\r\nGOAUTH=SECRET\r\n",

		".cargo/credentials.toml": "SECRET",
		".cargo/config.toml":      "[source.a]\nregistry = 'sparse+https://crates.invalid/'\n[registries.b]\ntoken = 'SECRET'\nindex = 'https://SECRET@b.invalid'\n[env]\nKEY = 'SECRET'",
		".npmrc":                  "registry=https://npm.invalid/\n//npm.invalid/:_authToken=SECRET",
		".m2/settings.xml":        "<settings><servers><server><password>SECRET</password></server></servers><mirrors><mirror><id>m</id><url>https://maven.invalid</url></mirror></mirrors></settings>",
		".m2/repository/name":     "m2 ",
		".cache/go-build/00/x-d":  "SECRET", ".npm/_logs/log": "SECRET", ".npm/_cacache/index": "", ".ssh/id": "SECRET",
		".local/share/keyrings/k": "SECRET", "project/.env": "SECRET", "project/bin/x": "", "project/lib/x": "SECRET", "go/src/x": "SECRET", "notes": "SECRET",
	}, ".pyenv/shims", ".nvm/versions/node/v22/bin", ".cargo/bin", "miniconda/bin", ".local/bin", "project/bin", "go/bin", "", "..", ".ssh", ".local")
	session := open(t, config.Sandbox{})

	for _, network := range []bool{false, true} {
		expect(t, session, Command{Network: network, Script: `snake; pack; crate; snakes; tool; loose; cat ~/.m2/repository/name; echo $GOFLAGS
			grep -rl SECRET ~; env | grep SECRET; cat ~/.npmrc ~/.cargo/config.toml ~/.m2/settings.xml | grep -c '\.invalid'`,
		}, "pyenv nvm rustup registry conda pipx loose m2 -mod=mod\n3")
	}
	for name, want := range map[string]bool{"snake": true, "bash": true, home + "/.local/bin/tool": true, "notes": false, "absent": false} {
		if session.box.HasProgram(name) != want {
			t.Errorf("HasProgram(%s) is not %v", name, want)
		}
	}
}

func TestAManagerOutsideItsUsualFolderIsFoundByItsShims(t *testing.T) {
	useHome(t, map[string]string{"opt/pyenv/shims/snake": "#!/bin/sh\ncat \"$PYENV_ROOT/name\"\n", "opt/pyenv/name": "found"}, "opt/pyenv/shims")
	expect(t, open(t, config.Sandbox{}), Command{Script: "snake"}, "found")
}

func TestReadPathsMayNameASecretButNotSweepOneIn(t *testing.T) {
	home := useHome(t, map[string]string{".npmrc": "named ", ".ssh/id": "swept", ".ssh/hosts": "hosts ", "notes": "notes"})
	script := fmt.Sprintf("touch ~/writable && cat %s/{.npmrc,.ssh/id,.ssh/hosts,notes} 2>/dev/null | xargs", home)
	expect(t, open(t, config.Sandbox{ReadPaths: []string{"~/.npmrc"}}), Command{Script: script}, "named")
	expect(t, open(t, config.Sandbox{ReadPaths: []string{"~"}}), Command{Script: script}, "notes")
	expect(t, open(t, config.Sandbox{ReadPaths: []string{"~", "~/.ssh/hosts"}}), Command{Script: script}, "hosts notes")
}

func TestVenvBringsItsInterpreterAndNothingElse(t *testing.T) {
	pythons := tree(t, map[string]string{
		"3.13.1/bin/python3": "#!/bin/sh\necho python", "3.13.1/lib/python3.13/os.py": "", "3.13": "-> 3.13.1", "files/bin/python3": "SECRET",
	})
	venv := func(prefix string) string {
		return tree(t, map[string]string{"pyvenv.cfg": "home = " + prefix + "/bin\n", "bin/python": "-> " + prefix + "/bin/python3"})
	}
	honest, forged := venv(pythons+"/3.13"), venv(pythons+"/files")
	session := openIn(t, newBox(t, config.Sandbox{}), SessionSpec{Tools: []string{honest, forged}})
	expect(t, session, Command{Script: "/w/bin/python && ! test -e " + pythons + "/files", Mounts: []Mount{{Target: "/w", Lower: []string{honest}}}}, "python")
}

func TestModuleCachesNeverChangeOnTheHost(t *testing.T) {
	home := useHome(t, map[string]string{"go/pkg/mod/old": "old", "go/pkg/mod/state/f": "SECRET"})
	box := newBox(t, config.Sandbox{}, home+"/go/pkg/mod/state")
	session := openIn(t, box, SessionSpec{})
	run(t, session, Command{Script: "cd $GOMODCACHE; echo setup >new; rm old", Keep: KeepHome})
	run(t, session, Command{Script: "cd $GOMODCACHE; echo model >new"})
	expect(t, session, Command{Script: "grep -rh . $GOMODCACHE"}, "setup")
	expect(t, openIn(t, box, SessionSpec{}), Command{Script: "grep -rh . $GOMODCACHE"}, "old")
}

func TestOnlyKeptCommandsFeedTheSharedCache(t *testing.T) {
	box, cache := newBox(t, config.Sandbox{}), tempDir(t)+"/cache"
	var jobs sync.WaitGroup
	for i, keep := range []Keep{KeepNothing, KeepCaches, KeepHome, KeepHomePrivate} {
		session := openIn(t, box, SessionSpec{Cache: cache})
		jobs.Go(func() {
			name := strings.Repeat(fmt.Sprint(i), 64)
			script := fmt.Sprintf("mkdir -p $GOCACHE/00; cd $GOCACHE/00; echo %d | tee %s-d stray ../stray; ln -s /etc/passwd %[2]s-a", i, name)
			if out, err := session.Run(t.Context(), Command{Script: script, Keep: keep}); err != nil || out.ExitCode != 0 {
				t.Errorf("got %+v, %v", out, err)
			}
			out, err := session.Run(t.Context(), Command{Script: "test -e $GOCACHE/00/" + name + "-d"})
			if err != nil || (out.ExitCode == 0) != (keep != KeepNothing) {
				t.Errorf("keep %d: its own session got %+v, %v", keep, out, err)
			}
		})
	}
	jobs.Wait()
	expect(t, openIn(t, box, SessionSpec{Cache: cache}), Command{Script: "grep -Rh . $GOCACHE --exclude testexpire.txt | sort | xargs"}, "1 2")
}
