package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

func TestDiagnose(t *testing.T) {
	state := tree(t, map[string]string{"inside": ""})
	for _, mode := range []string{config.ModeNamespaces, config.ModeNone} {
		cfg := config.Default().Sandbox
		cfg.Mode, cfg.ReadPaths = mode, []string{"/usr", "/no/such"}
		findings := newBox(t, cfg, state).Diagnose(t.Context(), state)
		failed := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Problem == nil })
		if len(failed) != 1 || !strings.Contains(failed[0].Problem.Cause, "/no/such") || failed[0].Problem.Fix == "" {
			t.Errorf("%s: got %+v", mode, findings)
		}
		if entries, _ := os.ReadDir(state); len(entries) != 1 {
			t.Errorf("the probe left %v", entries)
		}
	}
}

func TestExplanationsGiveTheFix(t *testing.T) {
	for _, test := range []struct {
		failure string
		facts   hostFacts
		want    string
	}{
		{"mount the root: permission denied", hostFacts{apparmorRestricts: true}, "apparmor_parser -r"},
		{"create namespaces: fork/exec /proc/self/exe: permission denied", hostFacts{apparmorRestricts: true}, "userns,"},
		{"create namespaces: fork/exec /proc/self/exe: operation not permitted", hostFacts{inContainer: true}, "seccomp=unconfined"},
		{"mount /proc: operation not permitted", hostFacts{inContainer: true}, "systempaths=unconfined"},
		{"mount /proc: operation not permitted", hostFacts{}, "ProtectKernelTunables"},
		{"mount /proc: invalid argument", hostFacts{oldKernel: true}, "5.12"},
	} {
		got := explain(errors.New(test.failure), tempDir(t), test.facts).Error()
		if !strings.Contains(got, test.want) || !strings.Contains(got, test.failure) || !strings.Contains(got, "sandbox.mode: none") {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

// TestProbeOnHostsThatLackSomething runs itself again in namespaces of its own,
// where it takes away one thing that the sandbox needs.
func TestProbeOnHostsThatLackSomething(t *testing.T) {
	hosts := map[string]struct {
		spoil func(dir string) error
		want  string
	}{
		"no user namespaces": {func(string) error {
			return os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0)
		}, "sysctl -w user.max_user_namespaces"},
		"a masked proc": {func(string) error {
			return syscall.Mount("/dev/null", "/proc/uptime", "", syscall.MS_BIND, "")
		}, "to fix it"},
		"state on overlayfs": {func(dir string) error {
			return syscall.Mount("overlay", dir+"/state", "overlay", 0, "userxattr,lowerdir="+dir+"/l,upperdir="+dir+"/u,workdir="+dir+"/w")
		}, "set state_dir"},
	}
	if host, inside := hosts[os.Getenv("HOST_CASE")]; inside {
		dir := os.Getenv("TMPDIR")
		must(t, host.spoil(dir))
		if err := newBox(t, config.Sandbox{}).Probe(t.Context(), dir+"/state"); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), host.want) {
			t.Fatalf("got %v, want it to say %q", err, host.want)
		}
		return
	}
	for name := range hosts {
		rerunInNamespaces(t, name, tree(t, map[string]string{"state/f": "", "l/f": "", "u/f": "", "w/f": ""}))
	}
}

func TestCacheThatOverlayRefusesIsShownReadOnly(t *testing.T) {
	if os.Getenv("HOST_CASE") == "" {
		rerunInNamespaces(t, "a mount in the cache", tree(t, map[string]string{"go/pkg/mod/dep": "dep", "go/pkg/mod/volume/f": ""}))
		return
	}
	must(t, syscall.Mount("tmpfs", os.Getenv("HOME")+"/go/pkg/mod/volume", "tmpfs", 0, ""))
	expect(t, open(t, config.Sandbox{}), Command{Script: "cd $GOMODCACHE; cat dep && ! touch dep volume/new"}, "dep")
}

// rerunInNamespaces runs the calling test again where it may mount, with dir as its HOME and TMPDIR.
func rerunInNamespaces(t *testing.T, hostCase, dir string) {
	test := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	test.Env = []string{"HOST_CASE=" + hostCase, "GORACE=atexit_sleep_ms=0", "HOME=" + dir, "TMPDIR=" + dir}
	test.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if out, err := test.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", hostCase, err, out)
	}
}
