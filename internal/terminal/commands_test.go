package terminal

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// Only an interactive bash expands a !, and does so inside double quotes too.
func TestAQuotedWordCanBePastedAtAPrompt(t *testing.T) {
	for _, word := range []string{"it's $a dir!/мой plan.yaml", "a!b", "a!b\tc", "it's"} {
		bash := exec.Command("bash", "--norc", "--noediting", "-i")
		bash.Env = []string{"HISTFILE="}
		bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or it would take the terminal of whoever runs the tests
		bash.Stdin = strings.NewReader("printf %s " + Quote(word) + "\n")
		if out, err := bash.Output(); err != nil || string(out) != word {
			t.Errorf("%s gives %q, %v", Quote(word), out, err)
		}
	}
}
