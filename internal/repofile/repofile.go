// Package repofile reads .code-runner.yaml, in which a repository gives its jobs
// their defaults, and names what they may not write and which ignored files they may read.
//
// The file comes from a commit and never from a work tree, and no job can write it.
package repofile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/shell"
)

// Name is the file's path from the repository's root.
const Name = ".code-runner.yaml"

// Invalid is the code of every problem with the file.
const Invalid problem.Code = "invalid_repository_file"

// File is a repository's settings. Its commands and globs start at the repository's root.
type File struct {
	Protected *allowlist.List // always covers the file itself, in any letter case
	Carry     *allowlist.List // nil if nothing is carried

	settings jobfile.Repository
	source   *jobfile.File
}

// None returns the settings of a repository that has no file.
func None() *File {
	protected, _ := allowlist.New("", []string{anyCase(Name)}) // the pattern is a constant
	return &File{Protected: protected, source: &jobfile.File{}}
}

// anyCase returns the glob for a name in every letter case, since some file systems take them for one file.
func anyCase(name string) string {
	var glob strings.Builder
	for _, r := range name {
		if unicode.IsLetter(r) {
			fmt.Fprintf(&glob, "[%c%c]", r, unicode.ToUpper(r))
		} else {
			glob.WriteRune(r)
		}
	}
	return glob.String()
}

// Parse reads the file's text. The error joins a [*problem.Problem] for each fault.
func Parse(data []byte) (*File, error) {
	f := &File{}
	f.settings, f.source = jobfile.ReadRepository(data)
	var faults []error
	for _, p := range f.source.Errors {
		faults = append(faults, fault(p.Line, p.Field, p.Cause, p.Fix))
	}
	var protectErr, carryErr error
	f.Protected, protectErr = f.compile("protect", f.settings.Protect, anyCase(Name))
	f.Carry, carryErr = f.compile("carry", f.settings.Carry)
	if protectErr == nil && !f.Protected.Allows(Name) {
		protectErr = f.faultAt("protect", "an exclusion covers "+Name+", which no job may write", "narrow it to a folder, as in !docs/**/*.yaml")
	}
	if err := errors.Join(slices.Concat(faults, f.checkCommands(), f.checkEnv(), []error{protectErr, carryErr})...); err != nil {
		return nil, err
	}
	return f, nil
}

// compile makes a list of a field's patterns and of more. It is nil if there are none.
func (f *File) compile(field string, written []string, more ...string) (*allowlist.List, error) {
	var patterns []string
	var faults []error
	for i, pattern := range written {
		// As in .gitignore, a leading slash is the repository's root.
		rest, excludes := strings.CutPrefix(pattern, "!")
		if strings.HasPrefix(rest, "/") {
			rest = "." + rest
		}
		if excludes {
			rest = "!" + rest
		}
		patterns = append(patterns, rest)
		item := fmt.Sprintf("%s[%d]", field, i)
		if _, err := allowlist.New("", []string{".", rest}); err != nil {
			p := problem.From(err)
			faults = append(faults, f.faultAt(item, p.Cause, strings.Replace(p.Fix, "cwd", "the repository's root", 1)))
		} else if strings.Contains(pattern, ", ") {
			faults = append(faults, f.faultAt(item, fmt.Sprintf("%.80q reads as one name", pattern), `write a list such as [a, b], or ",\ " if it is one`))
		}
	}
	patterns = append(patterns, more...)
	if len(faults) > 0 || len(patterns) == 0 {
		return nil, errors.Join(faults...)
	}
	list, err := allowlist.New("", patterns)
	if err != nil {
		p := problem.From(err)
		return nil, f.faultAt(field, p.Cause, p.Fix)
	}
	return list, nil
}

func (f *File) checkCommands() (faults []error) {
	commands := map[string]string{"setup": f.settings.Setup, "format": f.settings.Format}
	if check := f.settings.RegressionCheck; check != nil && !check.Off && !f.source.Invalid("regression_check") {
		commands["regression_check"] = check.Command
		_, err := dod.New(check.Check)
		for _, p := range problem.All(err) {
			faults = append(faults, f.faultAt("regression_check", p.Cause, p.Fix))
		}
	}
	for _, field := range slices.Sorted(maps.Keys(commands)) {
		command := commands[field]
		if _, err := shell.Parse(command); err != nil {
			faults = append(faults, f.faultAt(field, err.Error(), "correct the command, which runs under bash -c"))
		} else if shell.IsProse(command) {
			faults = append(faults, f.faultAt(field, "it is a sentence, not a command, so it cannot run", "write a shell command"))
		}
	}
	return faults
}

// checkEnv refuses the variables through which the worker steers its own wrappers and
// reporters, and a safeguard that was indented too far.
func (f *File) checkEnv() (faults []error) {
	for _, name := range slices.Sorted(maps.Keys(f.settings.Env)) {
		if strings.HasPrefix(name, "CODE_RUNNER_") {
			faults = append(faults, f.faultAt("env."+name, "the worker sets the variables that start with CODE_RUNNER_", "remove it"))
		}
		if name == "protect" || name == "regression_check" {
			faults = append(faults, f.faultAt("env."+name, "here it would only be a variable", "move it out of env"))
		}
	}
	return faults
}

func (f *File) faultAt(field, cause, fix string) error {
	return fault(f.source.Line(field), field, cause, fix)
}

// fault names the file as the problem's field, so that nobody looks for its line in the job.
func fault(line int, field, cause, fix string) error {
	if field != "" && field != "job" {
		cause = field + ": " + cause
	}
	return &problem.Problem{Code: Invalid, Field: Name, Line: line, Cause: cause, Fix: fix}
}

// HasExclusions reports whether protect takes any path out again.
func (f *File) HasExclusions() bool {
	return slices.ContainsFunc(f.settings.Protect, func(pattern string) bool { return strings.HasPrefix(pattern, "!") })
}
