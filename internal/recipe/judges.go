package recipe

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Locking the red tests is not enough: a task could also change what runs them.

var interpreter = lazyregexp.New(`^(?:(?:ba|da|z)?sh|source|\.|python[\d.]*|node|ruby|perl|php)$`)

// scriptsOf returns the files in dir that a command runs for their verdict.
func scriptsOf(command, dir string) (files []string) {
	script, err := shell.Parse(command)
	if err != nil {
		return nil
	}
	folders := []string{"."}
	for _, call := range script.Calls() {
		operand := slices.IndexFunc(call.Args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		name := call.Name
		switch {
		case call.Name == "cd" && operand >= 0:
			folders = append(folders, call.Args[operand], path.Join(folders[len(folders)-1], call.Args[operand]))
			continue
		case interpreter.MatchString(call.Program()):
			name = scriptAmong(call.Args)
		case !strings.Contains(name, "/"):
			continue
		}
		for _, folder := range folders {
			file := path.Join(folder, name)
			if info, err := os.Stat(filepath.Join(dir, file)); err == nil && info.Mode().IsRegular() && filepath.IsLocal(file) {
				files = append(files, file)
			}
		}
	}
	return text.Unique(files)
}

var (
	// takesValue matches an interpreter's option that the next argument belongs to.
	takesValue = lazyregexp.New(`^(?:-[a-z]*o|-[OWXI]|-r|--require|--import|--loader)$`)
	// runsNoFile matches one with which a file is only checked for its syntax, or none is named.
	runsNoFile = lazyregexp.New(`^(?:-[cmn]|--check)$`)
)

// scriptAmong returns the argument that names what an interpreter runs, or "".
func scriptAmong(args []string) string {
	for i := 0; i < len(args) && !runsNoFile.MatchString(args[i]); i++ {
		if takesValue.MatchString(args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i]
		}
	}
	return ""
}

// unasked returns the files that neither a job's allowlist nor the title in its prompt names.
func unasked(files []string, job proto.Job) []string {
	title, _, _ := strings.Cut(job.Prompt, "\n")
	named := slices.Concat(job.Allowlist, strings.FieldsFunc(title, func(r rune) bool { return strings.ContainsRune(" `,;:()", r) }))
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return slices.ContainsFunc(named, func(name string) bool { return path.Clean(strings.TrimSuffix(name, ".")) == file })
	})
}

// silenced says why a change that passes the gate has not made the red tests pass, or
// returns "". If it edits other tests, the red ones must pass without those edits too.
func silenced(ctx context.Context, steps plan.Steps, name string, gate proto.Check, written *proto.Result) (why string, _ error) {
	patches, tests, err := withoutTests(written, steps.Dir())
	if err != nil {
		return fmt.Sprintf("its patch cannot be split: %v; check the run directory, and run the plan again", err), nil
	}
	if len(tests) == 0 {
		return "", nil
	}
	without, err := steps.Check(ctx, name+"-code-alone", gate, patches...)
	if err != nil || without.Passed {
		return "", err
	}
	before, err := steps.Check(ctx, name+"-before", gate)
	if err != nil || before.Passed {
		return "", err
	}
	// An old test may fail until it is brought up to date. A file that did not load fails under a name which starts those of its tests.
	staysRed := func(test string) bool {
		return slices.ContainsFunc(before.FailingTests, func(red string) bool {
			unit, _, _ := strings.Cut(red, " ")
			return test == red || loadError(before) != "" && strings.HasPrefix(test, unit)
		})
	}
	if len(without.FailingTests) > 0 && !slices.ContainsFunc(without.FailingTests, staysRed) {
		return "", nil
	}
	// The output may name no tests. With the edited files gone, it need not.
	remove := "rm -f --"
	for _, test := range tests {
		remove += " " + shell.Quote(test)
	}
	gate.Command = shell.All(remove, gate.Command)
	alone, err := steps.Check(ctx, name+"-red-alone", gate, patches...)
	if err != nil || alone.Passed {
		return "", err
	}
	return "the tests that were written first were not seen to pass without its changes to other tests (" + text.List(tests) + "); run the plan again, or make those changes in the task that writes the tests", nil
}

// withoutTests returns a job's patch without the files that define tests, and those
// files. If nothing else is left, it returns no patch.
func withoutTests(written *proto.Result, dir string) (patches, tests []string, _ error) {
	patch, err := os.ReadFile(written.PatchArtifact)
	if err != nil {
		return nil, nil, err
	}
	const start = "diff --git "
	var rest strings.Builder
	for _, part := range strings.Split("\n"+strings.TrimSuffix(string(patch), "\n"), "\n"+start)[1:] {
		header, _, _ := strings.Cut(part, "\n")
		if name := fileOf(header, written.ChangedPaths); isTest(name) {
			old, _ := os.ReadFile(filepath.Join(dir, name)) // it may be new
			if testfile.Defines(old) || testfile.Defines([]byte(strings.ReplaceAll(part, "\n+", "\n"))) {
				tests = append(tests, name)
				continue
			}
		}
		rest.WriteString(start + part + "\n")
	}
	if len(tests) == 0 || rest.Len() == 0 {
		return nil, tests, nil
	}
	file := strings.TrimSuffix(written.PatchArtifact, ".patch") + ".code.patch"
	return []string{file}, tests, os.WriteFile(file, []byte(rest.String()), 0o600)
}
