package chaos

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

var binary = flag.String("binary", "", "the code-runner to test, in place of one built from this tree")

func TestMain(m *testing.M) {
	if conf := os.Getenv(serverVariable); conf != "" {
		serve(conf)
	}
	flag.Parse()
	if *jobCount > 0 && runtime.GOOS == "linux" {
		if err := testenv.EnterOwnMounts(); err != nil {
			panic(fmt.Sprintf("the hosts' disks need a mount namespace: %v; install util-linux", err))
		}
	}
	if *binary == "" && !testing.Short() {
		dir, err := os.MkdirTemp("", "chaos-")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		*binary, err = testenv.Build("cmd/code-runner", dir)
		if err != nil {
			panic(err)
		}
	}
	m.Run()
}

// waitLimit bounds every wait. It is never part of what a test asserts.
const waitLimit = 5 * time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", waitLimit, what)
		}
	}
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(waitLimit):
		t.Fatalf("waited %s for %s", waitLimit, what)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
