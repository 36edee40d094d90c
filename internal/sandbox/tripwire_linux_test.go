package sandbox

import (
	"errors"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

func TestATripwireStopsACommandBeforeItReads(t *testing.T) {
	session := open(t, config.Sandbox{})
	mounts := []Mount{{Target: "/work", Lower: []string{tree(t, map[string]string{"wire": "w\n", "other": "o\n"})}}}
	expect(t, session, Command{Script: "test -s wire && cat other", Dir: "/work", Mounts: mounts, Tripwire: "/work/wire"}, "o")

	for _, script := range []string{"cat wire", "dd if=wire iflag=nonblock; true", "cat wire & wait"} {
		out, err := session.Run(t.Context(), Command{Script: script, Dir: "/work", Mounts: mounts, Tripwire: "/work/wire"})
		if !errors.Is(err, ErrTripped) {
			t.Errorf("%s: got %q and %v, want ErrTripped", script, strings.TrimSpace(out.Combined), err)
		}
	}
}
