package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestCommandHasNoPrivileges(t *testing.T) {
	session := open(t, config.Sandbox{})
	for script, want := range map[string]string{
		`id; uname -n`: "uid=1000(sandbox) gid=1000(sandbox) groups=1000(sandbox)\nsandbox",
		`grep ^Cap /proc/self/status | cut -f2 | sort -u`:                                                  "0000000000000000",
		`grep NoNewPrivs /proc/self/status | cut -f2`:                                                      "1",
		`cat /proc/sys/user/max_user_namespaces`:                                                           "0",
		`for p in / /usr /etc/passwd /dev /proc/sys/kernel/hostname; do test -w $p && echo $p; done; true`: "",
		`grep ' /dev/null ' /proc/self/mounts | cut -d' ' -f4 | cut -c1-2`:                                 "ro",
		`ls -d /etc/shadow /etc/ssh /etc/ssl/private /var/lib /sys/fs; ls /run`:                            "postgresql",
		`echo /proc/[0-9]*; cat /proc/1/environ /proc/1/cmdline /proc/cmdline; true`:                       "/proc/SELF",
		`ls /proc/self/fd | xargs`:                                                                         "0 1 2 3",
		`for s in TERM INT QUIT ABRT SEGV KILL; do kill -$s 1; done; sleep 0.05; echo on`:                  "on",
	} {
		out := run(t, session, Command{Script: "echo $$ >&2; " + script})
		pid, _, _ := strings.Cut(out.Stderr, "\n")
		got := strings.ReplaceAll(strings.TrimSpace(out.Stdout), ",65534(nogroup)", "") // an ordinary user's other groups
		if want = strings.ReplaceAll(want, "SELF", pid); got != want || out.ExitCode != 0 {
			t.Errorf("%s\ngot %+v, want %q", script, out, want)
		}
	}
}

func TestMountsCannotBeLifted(t *testing.T) {
	under, over := tree(t, map[string]string{"sub/secret": "secret"}), tree(t, map[string]string{"cover": ""})
	expect(t, open(t, config.Sandbox{}), Command{
		Script: `exec 2>/dev/null; umount -l /w/sub; unshare -Urm umount /w/sub; mount --bind /w /tmp; ls /w/sub /tmp/sub
			grep -c -e "$UNDER" -e "$OVER" /proc/self/mountinfo; true`,
		Env:    map[string]string{"UNDER": under, "OVER": over},
		Mounts: []Mount{{Target: "/w", Lower: []string{under}}, {Target: "/w/sub", Lower: []string{over}}},
	}, "/w/sub:\ncover\n0")
}

func TestWhatIsVisible(t *testing.T) {
	root := tree(t, map[string]string{
		"data/open": "open", "data/state/f": "state", "data/out/f": "out", "data/job.yaml": "job", "data/blind/f": "blind",
		"alias": "-> data", "answers/f": "answers", "extra/f": "extra", "other/f": "other",
	})
	box := newBox(t, config.Sandbox{
		ReadPaths:  []string{root + "/alias", root + "/data/state/f", root + "/absent"},
		BlindPaths: []string{root + "/data/blind", root + "/answers"},
	}, root+"/alias/state")
	session := openIn(t, box, SessionSpec{Private: []string{root + "/data/out", root + "/alias/job.yaml", ""}})
	script := fmt.Sprintf(`cd %s; grep -rh . alias/ answers extra other | sort | xargs; ! touch data/open`, root)

	expect(t, session, Command{Script: script}, "open")
	expect(t, session, Command{Script: script, Blind: true}, "answers blind open")
	expect(t, session, Command{Script: script, ReadPaths: []string{root + "/extra", root + "/answers", root + "/data/out"}}, "extra open")

	for path, want := range map[string][2]bool{
		"/alias/open": {true, true}, "/data/state/f": {false, false}, "/data/blind/f": {false, true}, "/other/f": {false, false},
		"/data-2": {false, false},
	} {
		if got := [2]bool{box.Sees(root+path, false), box.Sees(root+path, true)}; got != want {
			t.Errorf("Sees(%s) = %v, want %v", path, got, want)
		}
	}
}

func TestHostSocketsAreOutOfSight(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "socket-")
	must(t, err)
	defer func() { must(t, RemoveAll(dir)) }()
	listener, err := net.Listen("unix", dir+"/s")
	must(t, err)
	defer func() { _ = listener.Close() }()
	expect(t, open(t, config.Sandbox{}), Command{Script: "! test -e " + dir + "/s", Network: true}, "")
}

func get(host string, port int) string {
	return fmt.Sprintf(`(exec 5<>/dev/tcp/%s/%d && printf 'GET / HTTP/1.0\r\n\r\n' >&5 && tail -n1 <&5) || echo refused;`, host, port)
}

func TestNetworkAndServices(t *testing.T) {
	serve := func(text string) Forward {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text+"\n") }))
		t.Cleanup(server.Close)
		forward, err := forwardTo(server.Listener.Addr().String())
		must(t, err)
		return forward
	}
	service, other := serve("service"), serve("other")
	session := open(t, config.Sandbox{Services: []string{fmt.Sprintf("127.0.0.1:%d", service.Port), "db.invalid:1"}})
	both := get("localhost", service.Port) + get("127.0.0.1", other.Port)

	expect(t, session, Command{Script: both}, "service\nrefused")
	expect(t, session, Command{Script: both, Network: true}, "service\nother")
	expect(t, session, Command{Script: get("db.invalid", 80), Forward: []Forward{{Port: 80, Dial: other.Dial}}}, "other")
	expect(t, session, Command{Script: "cat /etc/resolv.conf; true", Network: true}, strings.TrimSpace(readText("/etc/resolv.conf")))
}

func TestTwoJobsHaveTheirOwnTmp(t *testing.T) {
	box := newBox(t, config.Sandbox{})
	// Each writes, then waits for the other to have written, then reads.
	one, two := net.Pipe()
	for name, end := range map[string]net.Conn{"one": one, "two": two} {
		session := openIn(t, box, SessionSpec{})
		ended := make(chan struct{})
		t.Cleanup(func() { <-ended })
		go func() {
			defer close(ended)
			out, err := session.Run(context.Background(), Command{
				Script:  "echo " + name + " | tee /tmp/x /dev/shm/x ~/x >&2; exec 5<>/dev/tcp/127.0.0.1/7000; echo >&5; read <&5; sort -u /tmp/x /dev/shm/x ~/x",
				Forward: []Forward{{Port: 7000, Dial: func(context.Context) (net.Conn, error) { return end, nil }}},
			})
			if err != nil || out.Stdout != name+"\n" {
				t.Errorf("%s: got %+v, %v", name, out, err)
			}
		}()
	}
}

func TestPoolsServersAndTerminalsWork(t *testing.T) {
	testenv.NeedTool(t, "python3")
	expect(t, open(t, config.Sandbox{}), Command{Script: "cat >main.py; python3 main.py", Stdin: []byte(`
import getpass, multiprocessing, os, socket
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
    server = socket.create_server(("localhost", 0))
    socket.create_connection((socket.gethostname(), server.getsockname()[1]))
    print(os.isatty(os.openpty()[1]), getpass.getuser())
`)}, "[1, 2]\nTrue sandbox")
}

func TestRootMountsLayersOfOtherUsers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	home := tree(t, map[string]string{"modules/dep": "dep"})
	must(t, os.Chown(home, 1000, 1000))
	must(t, os.Chmod(home, 0o700))
	expect(t, open(t, config.Sandbox{}), Command{Script: "cat /w/dep; mkdir /w/.cache", Mounts: []Mount{{Target: "/w", Lower: []string{home + "/modules"}}}}, "dep")
}

func TestLocalhostResolvesHoweverItIsAsked(t *testing.T) {
	// getent asks with AI_ADDRCONFIG for a named family.
	const ask = "for name in localhost localhost. $(uname -n); do getent ahostsv4 $name | head -1 | cut -d' ' -f1; done"
	expect(t, open(t, config.Sandbox{}), Command{Script: ask}, "127.0.0.1\n127.0.0.1\n127.0.0.1")
}
