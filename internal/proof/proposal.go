package proof

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const (
	maxCommandBytes   = 4000
	maxAllowlistBytes = 8000
	maxHintBytes      = 500
)

// readCommand holds a command to what preflight would ask of it in the job that it is meant for.
func (j Judge) readCommand(command string) (*dod.Check, Finding) {
	if strings.TrimSpace(command) == "" {
		return nil, refusal("No command has been proposed for the tests")
	}
	if len(command) > maxCommandBytes {
		return nil, refusal("The command is too long. The tests belong in files, and the command only runs them")
	}
	spec := proto.Check{Command: command, Origin: proto.OriginModel}
	job, _ := json.Marshal(proto.Job{TaskID: "proposal", Prompt: "Proposal", Allowlist: []string{"."}, DefinitionOfDone: &spec, Network: j.Contract.Job.Network}) // a Job always encodes
	if problems := preflight.Contract(jobfile.Read(job), j.Services).Problems(); len(problems) > 0 {
		return nil, refusal("The command cannot be a check: %s", problems[0].Cause)
	}
	check, err := dod.New(spec)
	if err != nil {
		return nil, refusal("The command cannot be a check: %v", err)
	}
	return check, Finding{}
}

// readAllowlist leaves out the entries that name what a drafted job may not write.
func (j Judge) readAllowlist(tree string, patterns []string) Finding {
	patterns = text.Unique(patterns)
	if len(strings.Join(patterns, ", ")) > maxAllowlistBytes {
		return refusal("The allowlist is too long. Name folders instead")
	}
	if _, err := allowlist.New(j.Contract.Source.Dir, patterns); err != nil {
		return refusal("The allowlist cannot be read: %v", err)
	}
	var kept, automation []string
	for _, pattern := range patterns {
		name := path.Join(j.Contract.Source.Dir, strings.TrimSpace(pattern))
		switch {
		case strings.HasPrefix(pattern, "!"):
			kept = append(kept, pattern)
		case strings.HasPrefix(pattern, j.Contract.Source.Dir+"/") && !j.exists(tree, name) && j.exists(tree, path.Clean(pattern)):
			return refusal("The allowlist's %.200s does not exist. Paths start at the working directory, which is %s", pattern, j.Contract.Source.Dir)
		case j.covers(repofile.Automation(), name):
			automation = append(automation, pattern)
		case !j.covers(testfile.Guard(), name) && !j.Contract.Protected.Allows(name) && !j.Contract.NeverWrite.Allows(name):
			kept = append(kept, pattern)
		}
	}
	if !slices.ContainsFunc(kept, func(pattern string) bool { return !strings.HasPrefix(pattern, "!") }) {
		return refusal("The allowlist names nothing that a fix may write. List source files or folders: tests, CI files, hooks and protected files do not count")
	}
	found := Finding{Proposal: Proposal{Allowlist: kept}}
	if len(automation) > 0 {
		found.Warnings = []string{fmt.Sprintf("the model asked that the change may write %s, and was refused, since CI or a git hook runs that; name it with --allow if it should",
			text.ListFirst(3, automation, func(name string) string { return text.FitLine(name, 200) }))}
	}
	return found
}

// amongFixable returns those of some paths, from the root, that are no tests and that an allowlist covers.
func (j Judge) amongFixable(paths, patterns []string) []string {
	list, _ := allowlist.New(j.Contract.Source.Dir, patterns) // they have been read before
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !list.Allows(name) || j.covers(testfile.Guard(), name) })
}

func (j Judge) exists(tree, name string) bool {
	entry, err := j.Objects.Lookup(tree, name)
	return err == nil && entry.Exists()
}

// covers reports whether one of our own lists covers a path that the job's author has not excepted.
func (j Judge) covers(globs []string, name string) bool {
	list, _ := allowlist.New("", globs) // they are ours, and so valid
	return list.Allows(name) && !j.Contract.NeverWrite.Excludes(name)
}

var (
	quoted = lazyregexp.New(`"([^"\n]{3,})"|'([^'\n]{3,})'`)
	// example matches a number, or a call with its arguments.
	example = lazyregexp.New(`\d+|\w\([^()]+\)`)
)

// discreet returns a blind test's hint, or a vague one if it has a value that the task lacks: an example, or a string of the tests.
func discreet(hint, tests, task string) string {
	const vague = "Think of other inputs than the task's own, and of edge cases."
	for _, value := range example.FindAllString(hint, -1) {
		if !strings.Contains(task, value) {
			return vague
		}
	}
	for _, match := range quoted.FindAllStringSubmatch(tests, -1) {
		value := match[1] + match[2]
		if text.HasWord(hint, value) && !text.HasWord(task, value) {
			return vague
		}
	}
	return text.FitLine(hint, maxHintBytes)
}

// sideSteps warns of a command that does more than run its tests, since that may be what makes them red.
func sideSteps(command string) []string {
	script, err := shell.Parse(command)
	if err != nil {
		return nil // preflight has refused it
	}
	programs := slices.DeleteFunc(script.Calls(), func(call shell.Call) bool { return call.Wrapper || call.Name == "cd" || call.Name == "export" })
	if len(programs) <= 1 {
		return nil
	}
	return []string{fmt.Sprintf("the drafted check has several steps, so see that it is the tests that decide it: %s", text.FitLine(command, 300))}
}
