package mirror

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// FilterThatRuns returns a filter that would run a file of the checkout, or "". It knows the
// files and folders that a filter's command names, and the modules that Python would take from
// the checkout in place of its own. What such code loads in turn is not followed.
func (m *Mirror) FilterThatRuns(file string) string {
	if m.Source.Root == "" {
		return ""
	}
	for name, f := range m.filters() {
		words := f.words()
		for i, word := range words {
			program := filepath.Base(word)
			if m.names(word, file) || slices.Contains(scriptsOf[program], file) || python.MatchString(program) && m.imports(word, words[i+1:], file) {
				return name
			}
		}
	}
	return ""
}

// words splits a filter's commands roughly as a shell would.
func (f filter) words() []string {
	commands := strings.NewReplacer(`"`, "", "'", "").Replace(f.clean + " " + f.smudge + " " + f.process)
	return strings.FieldsFunc(commands, func(r rune) bool { return strings.ContainsRune(" \t\n;|&<>=", r) })
}

// safePath keeps Python, from 3.11 on, from looking for modules in its working folder.
const safePath = "PYTHONSAFEPATH=1"

// runsInstalledModule reports whether a filter starts Python, and only ever with -m on a module
// that is not in the checkout. Such a filter needs none of the checkout's code.
func (m *Mirror) runsInstalledModule(f filter) bool {
	words, found := f.words(), false
	for i, word := range words {
		if !python.MatchString(filepath.Base(word)) {
			continue
		}
		_, main := pythonStart(words[i+1:])
		if main == "" || hostpath.Exists(m.folder(), main) || hostpath.Exists(m.folder(), main+".py") {
			return false
		}
		found = true
	}
	return found
}

// withSafePath gives [safePath] to the filters that can take it, for git in the user's checkout.
func (m *Mirror) withSafePath(r git.Repo) git.Repo {
	for name, f := range m.filters() {
		if !m.runsInstalledModule(f) {
			continue
		}
		for key, command := range map[string]string{"clean": f.clean, "smudge": f.smudge, "process": f.process} {
			if command != "" {
				r = r.Set("filter." + name + "." + key + "=export " + safePath + "; " + command)
			}
		}
	}
	return r
}

// scriptsOf lists the files from which a program takes its commands without being told to.
var scriptsOf = map[string][]string{
	"make": {"GNUmakefile", "makefile", "Makefile"},
	"npm":  {"package.json"},
	"pnpm": {"package.json"},
	"yarn": {"package.json"},
}

// names reports whether a word of a command is a file of the checkout. A word with a slash
// may also lack the file's extension, or be a folder that holds the file.
func (m *Mirror) names(word, file string) bool {
	named, host := hostpath.From(m.Source.Root, word), filepath.Join(m.Source.Root, file)
	isStem := named == strings.TrimSuffix(host, filepath.Ext(host))
	isFolder := hostpath.Within(host, named) && !hostpath.Within(m.Source.Root, named)
	belowComputed := strings.HasSuffix(word, "/"+file) && !filepath.IsAbs(word) && strings.ContainsAny(word, "$)") // the shell works the folder out
	return named == host || strings.Contains(word, "/") && (isStem || isFolder) || belowComputed
}

var (
	python = lazyregexp.New(`^(python|pypy)[0-9.]*$`)

	// moduleFile matches a file that Python imports as a top-level module, and captures that module's name.
	moduleFile = lazyregexp.New(`^(\w+)(/__init__)?\.(pyc?|([\w-]+\.)?so)$`)
)

// imports reports whether Python, started with args in the checkout's root, may import a file of the checkout.
func (m *Mirror) imports(interpreter string, args []string, file string) bool {
	folder, main := pythonStart(args)
	if folder == "" {
		return false
	}
	folder = hostpath.From(m.Source.Root, folder)
	below, inside := strings.CutPrefix(filepath.Join(m.Source.Root, file), folder+"/")
	if !inside || !hostpath.Within(folder, m.Source.Root) {
		return false
	}
	if main != "" && (strings.HasPrefix(below, main+"/") || strings.HasPrefix(below, main+".") && moduleFile.MatchString(below)) {
		return true
	}
	match := moduleFile.FindStringSubmatch(below)
	// A module that is there already is the project's own, which may be installed too.
	if match == nil || hostpath.Exists(folder, match[1]+".py") || hostpath.Exists(folder, match[1], "__init__.py") {
		return false
	}
	return slices.Contains(m.modulesOf(interpreter), match[1])
}

// pythonStart returns the folder in which Python looks for modules first, or "" if it is told
// to look in none. With -m, it also returns the top-level name of the module that it runs.
func pythonStart(args []string) (folder, main string) {
	for i := 0; i < len(args); i++ {
		flags, isFlags := strings.CutPrefix(args[i], "-")
		if !isFlags {
			return filepath.Dir(args[i]), ""
		}
		at := strings.IndexAny(flags, "IPcmWX")
		if at < 0 {
			continue
		}
		value := flags[at+1:]
		if value == "" && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch flags[at] {
		case 'I', 'P':
			return "", ""
		case 'c':
			return ".", ""
		case 'm':
			main, _, _ = strings.Cut(value, ".")
			return ".", main
		}
	}
	return ".", ""
}

// modulesOf asks a filter's Python, once, which modules it has. It leaves out the names that
// projects give to their tests, which no filter imports.
func (m *Mirror) modulesOf(interpreter string) []string {
	const script = `import pkgutil, sys
print(*{m[1] for m in pkgutil.iter_modules(sys.path[1:])}.union(getattr(sys, "stdlib_module_names", ())) - {"test", "tests"})`
	if known, asked := m.pythonModules.Load(interpreter); asked {
		modules, _ := known.([]string)
		return modules
	}
	program := interpreter
	if strings.Contains(program, "/") {
		program = hostpath.From(m.Source.Root, program)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "-c", script)
	cmd.Dir = m.dir        // which holds no file of the checkout
	out, _ := cmd.Output() // a Python that does not start imports nothing
	modules := strings.Fields(string(out))
	m.pythonModules.Store(interpreter, modules)
	return modules
}
