package execute

import (
	"bufio"
	"encoding/json"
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
	return []string{"GIT_TRACE2_EVENT=" + h.traceFile(), "GIT_TRACE2_EVENT_BRIEF=1", "GIT_TRACE2_EVENT_NESTING=1"}
}

// gitCall gathers the events of one git process. Each sets some of these fields.
type gitCall struct {
	Event, Sid     string
	Argv           []string
	Worktree, Name string
}

// gitCalls returns the arguments of each run of these git commands in the checkout that holds dir.
func (h *host) gitCalls(dir string, names ...string) (found [][]string) {
	file, err := os.Open(h.traceFile())
	if err != nil { // git has not run
		return nil
	}
	defer file.Close()
	dir = hostpath.Real(dir)
	calls := map[string]gitCall{}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return found
		}
		var event gitCall
		if json.Unmarshal(line, &event) != nil {
			continue
		}
		call := calls[event.Sid]
		switch event.Event {
		case "start":
			calls[event.Sid] = event
		case "def_repo":
			call.Worktree = event.Worktree
			calls[event.Sid] = call
		case "cmd_name":
			if slices.Contains(names, event.Name) && len(call.Argv) > 0 && call.Worktree != "" && hostpath.Within(dir, hostpath.Real(call.Worktree)) {
				found = append(found, call.Argv)
			}
		case "atexit":
			delete(calls, event.Sid)
		}
	}
}

func (h *host) hasCommitted(dir string) bool {
	return len(h.gitCalls(dir, "commit", "revert")) > 0 || h.hasMerged(dir)
}

// hasMerged reports whether the commands took in commits that were made elsewhere.
func (h *host) hasMerged(dir string) bool {
	return len(h.gitCalls(dir, "merge", "pull", "cherry-pick", "am")) > 0
}

// hasSwitchedTo reports whether the commands named a branch to go to. With no name, HEAD is detached.
func (h *host) hasSwitchedTo(dir, branch string) bool {
	names := func(arg string) bool { return arg == "-" || strings.HasSuffix(arg, branch) }
	switches := func(args []string) bool {
		hasPaths := slices.Contains(args, "--") && args[len(args)-1] != "--"
		return !hasPaths && slices.ContainsFunc(args, names)
	}
	renames := func(args []string) bool {
		return args[len(args)-1] == branch && overlap(args, []string{"-m", "-M", "--move"})
	}
	return slices.ContainsFunc(h.gitCalls(dir, "checkout", "switch"), switches) || slices.ContainsFunc(h.gitCalls(dir, "branch"), renames)
}
