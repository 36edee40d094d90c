package preflight

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

var (
	// inert holds commands that create no program.
	inert = text.Set(": [ cd echo exit export false grep ls popd printf pushd pwd set sleep test true umask unset wait which")
	// defines holds builtins that can make a new name runnable.
	defines = text.Set("source . eval alias hash enable")
	// installs holds arguments with which a call may put a program on PATH.
	installs    = text.Set("install i ci add link develop sync")
	interpreter = lazyregexp.New(`^(python[\d.]*|pytest|(ba|da|z)?sh|node|ruby|perl|php|Rscript|source|\.)$`)
	scriptFile  = lazyregexp.New(`\.(py|sh|bash|[cm]?[jt]s|rb|pl|php|R)$`)
	pathSetting = lazyregexp.New(`\bPATH\+?=`)
)

// programFolders are where a project's own dependencies keep their programs.
var programFolders = []string{"node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin"}

// inspectNeeds refuses a check that is sure to lack a program or a script, and
// warns of host files that it names and will not see.
func (r *Report) inspectNeeds(c *command, t Tree) {
	for _, i := range c.needs() {
		call := c.calls[i]
		if r.job.Setup == "" && isBareProgram(call) && !r.mayGetProgram(c, i) && !t.hasProgram(call.Name) {
			r.missingProgram(c, call.Name)
		}
		for _, file := range filesRun(call) {
			r.inspectFile(c, i, file, t, r.job.Setup)
		}
	}
	r.warnHostFiles(c, t)
}

func isBareProgram(call shell.Call) bool {
	return !call.Builtin && !call.Dynamic && !strings.ContainsAny(call.Name, "/*?{")
}

func (t Tree) hasProgram(name string) bool {
	if t.HasProgram(name) {
		return true
	}
	for dir := path.Clean(t.Dir); ; dir = path.Dir(dir) {
		if slices.ContainsFunc(programFolders, func(folder string) bool { return t.Present(path.Join(dir, folder, name)) }) {
			return true
		}
		if dir == "." {
			return false
		}
	}
}

// mayGetProgram reports whether the job could make a new name runnable by call i.
func (r *Report) mayGetProgram(c *command, i int) bool {
	if r.job.Env["PATH"] != "" || r.job.Env["BASH_ENV"] != "" || pathSetting.MatchString(c.spec.Command) {
		return true
	}
	return slices.ContainsFunc(c.calls[:i], mayDefineProgram) || strings.Contains(c.spec.Command, "export -f")
}

func mayDefineProgram(call shell.Call) bool {
	return call.Dynamic || defines[call.Name] || slices.ContainsFunc(call.Args, func(arg string) bool { return installs[arg] }) ||
		call.Wrapper && (slices.Contains(call.Args, "run") || slices.Contains(call.Args, "exec") || strings.HasSuffix(call.Name, "x")) // uv run and npx bring their own
}

func (r *Report) missingProgram(c *command, name string) {
	const fix = "install it on the worker or in setup, or correct the name; a program in an unusual place needs sandbox.read_paths"
	switch {
	case strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsSpace(r) }):
		r.broken(c, "a non-breaking space stands where the shell needs an ordinary one", "replace each by an ordinary space")
	case c.blind != nil:
		r.broken(c, "it needs a program that the sandbox does not have", fix)
	case containerTools[name]:
		r.Refuse(proto.ReasonEnvironment, *lack.Lack{Kind: lack.Docker}.Problem(c.name()))
	default:
		r.broken(c, fmt.Sprintf("it needs the program %.80s, which the sandbox does not have", name), fix)
	}
}

// filesRun returns the paths that a call executes, interprets or enters.
func filesRun(call shell.Call) []string {
	var files []string
	if strings.Contains(call.Name, "/") {
		files = append(files, call.Name)
	}
	if len(call.Args) == 0 {
		return files
	}
	first, _, _ := strings.Cut(call.Args[0], "::")
	isScript := interpreter.MatchString(call.Program()) && !strings.HasPrefix(first, "-") && (scriptFile.MatchString(first) || path.IsAbs(first))
	if isScript || call.Name == "cd" && path.IsAbs(first) {
		files = append(files, first)
	}
	return files
}

// inspectFile refuses a check that cannot find a file. setup is what is yet to run before it.
func (r *Report) inspectFile(c *command, i int, file string, t Tree, setup string) {
	places := c.places(i, file, t)
	if places == nil || slices.ContainsFunc(places, func(place string) bool { return c.mayFind(i, place, t, setup) }) {
		return
	}
	if c.blind == nil && t.Lacks != nil {
		if missed, found := t.Lacks(places[0]); found {
			r.Refuse(proto.ReasonEnvironment, *missed.Problem(c.name()))
			return
		}
	}
	name, inside := hostpath.Below(t.Root, places[0])
	switch {
	case c.blind != nil && inside:
		r.broken(c, "it runs a file that is not in the commit, in its own files, or in the allowlist",
			"commit the file and list it in hidden, or give its text under files")
	case c.blind != nil:
		r.broken(c, "it needs a path outside the repository that it will not have",
			"check the path and add its folder to sandbox.blind_paths in the host's config, or give its text under files")
	case !inside:
		r.warn(c.field, "add it to sandbox.read_paths", "%s needs %s, which the sandbox does not show", c.name(), file)
		r.broken(c, fmt.Sprintf("it needs %s, which is outside the repository and not in the sandbox", file),
			"check the path, and add its folder to sandbox.read_paths in the host's config")
	case t.Hidden.Allows(name):
		r.broken(c, fmt.Sprintf("it runs %s, which is hidden from all but blind tests", file), "take it out of hidden, or make this a blind test")
	default:
		r.broken(c, fmt.Sprintf("it runs %s, which is not in the commit and which the allowlist does not let the task create", file),
			"commit the file, correct the path, or add it to the allowlist")
	}
}
