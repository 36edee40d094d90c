package sandbox

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/config"
)

func TestLimitsEndTheCommand(t *testing.T) {
	session := open(t, config.Sandbox{Limits: config.Limits{Memory: 64 << 20, Processes: 100, Scratch: 8 << 20}})
	for name, test := range map[string]struct{ script, limit string }{
		"2,000 processes":  {"for i in {1..2000}; do sleep 600 & done; wait", "processes"},
		"memory":           {"(head -c 200000000 /dev/zero; sleep 600) | tail -c 200000000", "memory"},
		"a large file":     {"head -c 100000000 /dev/zero >big; true", "disk"},
		"one in /tmp":      {"head -c 100000000 /dev/zero >/tmp/big", "disk"},
		"one in HOME":      {"head -c 100000000 /dev/zero >~/big", "disk"},
		"many files":       {"for i in {1..20}; do head -c 1000000 /dev/zero >f$i; done; sleep 600", "disk"},
		"many empty files": {"touch f{1..3000}", "disk"},
		"within limits":    {"head -c 5000000 /dev/zero >f; ln f g; for i in {1..20}; do sleep 0.3 & done; wait", ""},
	} {
		t.Run(name, func(t *testing.T) {
			upper := tempDir(t)
			out := run(t, session, Command{Script: test.script, Dir: "/w", Mounts: []Mount{{Target: "/w", Upper: upper}}, Timeout: time.Minute})
			if ended := test.limit != ""; out.Limit != test.limit || (out.ExitCode != 0) != ended || strings.Contains(out.Stderr, "sandbox.limits.") != ended {
				t.Errorf("got %+v, want the limit %q", out, test.limit)
			}
			if size := len(readText(upper + "/big")); size > 8<<20 {
				t.Errorf("a file grew to %d bytes", size)
			}
		})
	}
}

func TestHugeOutputTakesLittleMemory(t *testing.T) {
	size := 2_000_000_000
	build, _ := debug.ReadBuildInfo()
	if testing.Short() || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		size = 200_000_000
	}
	session := open(t, config.Sandbox{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	out := run(t, session, Command{Script: fmt.Sprintf("printf start; head -c %d /dev/zero; printf end", size)})
	runtime.ReadMemStats(&after)
	if !out.Truncated || !strings.HasPrefix(out.Stdout, "start") || !strings.HasSuffix(out.Stdout, "end") || len(out.Combined) > 2*keptBytes+100 {
		t.Errorf("truncated %v, %d bytes", out.Truncated, len(out.Combined))
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 80<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func TestClipKeepsHeadAndTail(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, unit := range []string{"line é\n", "€"} {
		for _, size := range []int{0, 100, 2 * keptBytes, 2*keptBytes + 20, 5 * keptBytes} {
			whole := bytes.Repeat([]byte(unit), size/len(unit))
			var c clip
			for rest := whole; len(rest) > 0; {
				n := min(len(rest), 1+random.IntN(1<<20))
				_, _ = c.Write(rest[:n])
				rest = rest[n:]
			}
			got := c.String()
			head, rest, cut := strings.Cut(got, "\n[... ")
			count, tail, _ := strings.Cut(rest, " bytes left out ...]\n")
			switch {
			case size <= 2*keptBytes:
				if got != string(whole) {
					t.Errorf("%q, %d: output that fits was changed", unit, size)
				}
			case !cut || !utf8.ValidString(got) || count != fmt.Sprint(len(whole)-len(head)-len(tail)),
				!bytes.HasPrefix(whole, []byte(head)) || !bytes.HasSuffix(whole, []byte(tail)) || !strings.HasPrefix(tail, unit):
				t.Errorf("%q, %d: cut badly: %q [%s] %.20q", unit, size, head[len(head)-20:], count, tail)
			}
		}
	}
}
