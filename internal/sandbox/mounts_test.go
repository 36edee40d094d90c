package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/hostpath"
)

func TestMountsStackAndWritesGoToUpper(t *testing.T) {
	session := open(t, config.Sandbox{})
	base := filepath.Join(tempDir(t), "a b,c:d\\e\xe9")
	write(t, base+"/kept", "base ")
	write(t, base+"/gone", "x")
	write(t, base+"/dir/old", "x")
	modules, upper := tree(t, map[string]string{"dep": "dep"}), tempDir(t)
	const target = "/some where/a,b:c"

	expect(t, session, Command{
		Script: "cat kept modules/dep; rm -r gone dir; mkdir dir; echo new >dir/new; echo x >modules/lost",
		Dir:    target,
		Mounts: []Mount{{Target: target, Lower: []string{base}, Upper: upper}, {Target: target + "/modules", Lower: []string{modules}}},
	}, "base dep")
	if !hostpath.Exists(base+"/gone") || hostpath.Exists(base+"/dir/new") || hostpath.Exists(modules+"/lost") {
		t.Error("the command changed a lower layer")
	}
	expect(t, session, Command{
		Script: "find . -type f | sort | xargs", Dir: target,
		Mounts: []Mount{{Target: target, Lower: []string{upper, base}}},
	}, "./dir/new ./kept")
}

func TestMountTargetMayBeAnywhere(t *testing.T) {
	home, shown := tempDir(t), tree(t, map[string]string{"beside": "beside", "link": "-> beside", "source/secret": "x"})
	t.Setenv("HOME", home)
	session := openIn(t, newBox(t, config.Sandbox{ReadPaths: []string{shown}}), SessionSpec{Private: []string{shown + "/source"}})
	lower := tree(t, map[string]string{"file": "layer "})
	for _, target := range []string{"/tmp/x/y", home, home + "/src/app", shown + "/source", shown + "/source/in", shown + "/absent/deep"} {
		expect(t, session, Command{
			Script: fmt.Sprintf("cat file %[1]s/link; touch new ~/new && ! touch %[1]s/beside %[1]s/new && ! test -e %[1]s/source/secret", shown),
			Dir:    target, Mounts: []Mount{{Target: target, Lower: []string{lower}}},
		}, "layer beside")
	}
}

func TestLinkInALayerCannotSendAMountToTheHost(t *testing.T) {
	outside := tempDir(t)
	lower := tree(t, map[string]string{"modules": "-> " + outside})
	run(t, open(t, config.Sandbox{}), Command{
		Script: "true", Mounts: []Mount{{Target: "/w", Lower: []string{lower}}, {Target: "/w/modules/made"}},
	})
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("the host folder gained %v", entries)
	}
}

func TestCleanUpOfLockedFolders(t *testing.T) {
	session, upper := open(t, config.Sandbox{}), tempDir(t)
	outside := tree(t, map[string]string{"file": "x"})
	must(t, os.Chmod(outside, 0o555))
	script := "for d in /w /v ~; do cd $d; mkdir -p a/b c; touch a/b/f c/f; ln -s " + outside + " a/out; chmod 0 a/b; chmod 555 a c; done"
	expect(t, session, Command{Script: script, Mounts: []Mount{{Target: "/w", Upper: upper}, {Target: "/v"}}}, "")
	if left := hostpath.Glob(session.dir, "command-*"); len(left) > 0 {
		t.Errorf("the command left %v", left)
	}
	must(t, RemoveAll(upper))
	if info, err := os.Stat(outside); hostpath.Exists(upper) || err != nil || info.Mode().Perm() != 0o555 {
		t.Errorf("upper exists: %v; the linked folder: %v, %v", hostpath.Exists(upper), info, err)
	}
}

func BenchmarkStart(b *testing.B) {
	session := open(b, config.Default().Sandbox)
	cmd := Command{Script: "true", Mounts: []Mount{{Target: "/w", Lower: []string{tempDir(b)}}}}
	for b.Loop() {
		run(b, session, cmd)
	}
}

func BenchmarkDiscover(b *testing.B) {
	for b.Loop() {
		discover(parseEnv(os.Environ()))
	}
}
