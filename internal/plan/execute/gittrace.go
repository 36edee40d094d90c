package execute

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// A person may use git in a checkout while a task's commands run there. Git's own
// trace tells which of the two switched the branch or moved it.

func (h *host) traceFile() string { return filepath.Join(h.logDir, "git.trace") }

func (h *host) traceVariables() []string {
	return []string{"GIT_TRACE2=" + h.traceFile(), "GIT_TRACE2_BRIEF=1"}
}

// ranGit reports whether the task's commands ran one of these git commands in the checkout that holds dir.
func (h *host) ranGit(dir string, names ...string) bool {
	file, err := os.Open(h.traceFile())
	if err != nil { // git has not run
		return false
	}
	defer file.Close()
	here := false
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return false
		}
		event, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		name, _, _ := strings.Cut(value, " ")
		switch {
		case event == "start":
			here = false
		case event == "worktree":
			here = hostpath.Within(hostpath.Real(dir), hostpath.Real(value))
		case event == "cmd_name" && here && slices.Contains(names, name):
			return true
		}
	}
}
