package review

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// maker is a task, and the files that it may make.
type maker struct {
	task  *plan.Task
	root  string
	list  *allowlist.List // nil if it has none
	names []string        // the files that it names outright
}

type makers []maker

func (r *reviewer) makers(ctx context.Context) (all makers) {
	for _, t := range r.graph.Order {
		m := maker{task: t}
		folder := r.rehearsal.Folder(t)
		if found := r.treeAt(ctx, folder, t.Job.Branch); folder != "" && found != nil && edits(t) {
			dir, _ := hostpath.Below(found.root, hostpath.Real(folder))
			m.root = found.root
			m.list, _ = allowlist.New(dir, t.FirstJob().Allowlist) // validation reports one that is wrong
			for _, entry := range t.Job.Allowlist {
				m.names = append(m.names, hostpath.From(hostpath.Real(folder), entry))
			}
		}
		all = append(all, m)
	}
	return all
}

// mayMake takes a command on the host to make each file that it mentions, and a given patch to make any.
func (m maker) mayMake(file string) bool {
	name, inside := hostpath.Below(m.root, file)
	return m.list != nil && inside && m.list.Allows(name) || strings.Contains(m.task.Command, path.Base(file)) || len(m.task.Job.BasePatches) > 0
}

// find returns the first task that may make a file and is wanted, or nil.
func (all makers) find(file string, wanted func(*plan.Task) bool) *plan.Task {
	for _, m := range all {
		if m.mayMake(file) && wanted(m.task) {
			return m.task
		}
	}
	return nil
}

// naming returns a task other than t that names a file outright, or nil.
func (all makers) naming(file string, t *plan.Task) *plan.Task {
	for _, m := range all {
		if m.task != t && slices.Contains(m.names, file) {
			return m.task
		}
	}
	return nil
}

// place is a task among the files of its repository.
type place struct {
	task   *plan.Task
	folder string
	tree   *tree
	makers makers
}

func (r *reviewer) checkFiles(ctx context.Context, all makers) {
	warned := false
	for _, t := range r.open {
		folder := r.rehearsal.Folder(t)
		if folder == "" { // only its baseline can tell
			continue
		}
		at := place{task: t, folder: hostpath.Real(folder), tree: r.treeAt(ctx, folder, t.Job.Branch), makers: all}
		if at.tree != nil {
			r.applies(ReadContext, Dependencies, PromptPaths)
			r.checkReadContext(at)
			r.checkNeeds(at)
			r.checkPromptPaths(at)
		} else if !warned {
			r.add(ReadContext, Warn, t, t.Line, "review it in its repository, or name that with --cwd", "no path was checked, since %s has no commit to look in", folder)
			warned = true
		}
	}
	r.applied = slices.Compact(slices.Sorted(slices.Values(r.applied)))
}

// isMissing reports whether a file is neither committed nor made by an ancestor. With orOwn, the task may make it too.
func (r *reviewer) isMissing(at place, file string, orOwn bool) bool {
	inTime := func(other *plan.Task) bool {
		return r.graph.Follows(at.task, other) || other == at.task && (orOwn || len(other.Job.BasePatches) > 0)
	}
	return hostpath.Within(file, at.tree.root) && !at.tree.has(file) && at.makers.find(file, inTime) == nil
}

func (r *reviewer) checkReadContext(at place) {
	t := at.task
	for _, excerpt := range t.Job.ReadContext {
		file := hostpath.From(at.folder, excerpt.Path)
		if !r.isMissing(at, file, false) {
			continue
		}
		maker := at.makers.find(file, func(other *plan.Task) bool { return other != t && !slices.Contains(other.Job.Allowlist, ".") })
		switch {
		case maker != nil:
			r.addDependency(Fail, t, t.FieldLine("read_context"), excerpt.Path, maker)
		case hostpath.Exists(file):
			r.add(ReadContext, Fail, t, t.FieldLine("read_context"), "commit it", "the read_context file %s is not committed, so no job sees it", excerpt.Path)
		default:
			r.add(ReadContext, Fail, t, t.FieldLine("read_context"), "correct the path, or depend on a task that makes it",
				"the read_context file %s is missing, and no task before this one makes it", excerpt.Path)
		}
	}
}

func (r *reviewer) addDependency(grade Grade, t *plan.Task, line int, name string, maker *plan.Task) {
	fix := "add " + maker.ID + " to its depends_on"
	if r.graph.Follows(maker, t) || r.plan.Format != plan.Orchestrate {
		fix = "put it after task " + maker.ID
	}
	r.add(Dependencies, grade, t, line, fix, "it needs %s, which only task %s makes, and it does not follow that one", name, maker.ID)
}

var (
	word = lazyregexp.New(`[\w@+][\w@+./-]*\w|\.{1,2}/[\w@+./-]*\w`)
	// imported matches the names in a command that Python takes for modules.
	imported = lazyregexp.New(`(?:\b(?:import|from)\s+|-m\s+(?:unittest\s+(?:-\w\s+)*)?)([\w.]+)`)
)

// checkNeeds looks for the files that another task names, in what this one runs and requires.
func (r *reviewer) checkNeeds(at place) {
	t := at.task
	commands := t.Command + "\n" + cmp.Or(t.Job.DefinitionOfDone, &proto.Check{}).Command
	for _, c := range t.Preconditions {
		commands += "\n" + c.Target
	}
	names := word.FindAllString(commands, -1)
	for _, match := range imported.FindAllStringSubmatch(commands, -1) {
		for module := strings.ReplaceAll(match[1], ".", "/"); module != "." && module != "/"; module = path.Dir(module) {
			names = append(names, module+".py")
		}
	}
	for _, name := range text.Unique(names) {
		file := hostpath.From(at.folder, name)
		maker := at.makers.naming(file, t)
		switch {
		case maker == nil || !r.isMissing(at, file, t.Command == ""):
		case onlyReproduces(t):
			r.add(Dependencies, Warn, t, t.Line, "reproduce the bug with what is there now",
				"it names %s, which only task %s makes, so it may fail for want of that and not for the bug", name, maker.ID)
		case !t.Once: // such a check may rightly look for a file to be absent, or fail for want of it
			r.addDependency(Fail, t, t.FieldLine("definition_of_done"), name, maker)
		}
	}
}

var (
	// noPath matches a URL or a pattern.
	noPath     = lazyregexp.New(`\w+://\S+|[\w./-]*\*\.[\w.]+`)
	sourceName = lazyregexp.New(`\.(go|pyi?|[cm]?[jt]sx?|rs|java|kts?|rb|php|[ch](pp)?|cc|cs|swift|sh|md|json|ya?ml|toml|html|s?css|sql|txt|vue|svelte|proto)$`)
	// product matches a name such as Node.js.
	product = lazyregexp.New(`^[A-Z]\w+\.js$`)
)

// checkPromptPaths takes a word for a path if it ends as a source file does. One that a later task makes is only a look ahead.
func (r *reviewer) checkPromptPaths(at place) {
	t := at.task
	for _, name := range text.Unique(word.FindAllString(noPath.ReplaceAllString(r.ownText(t), " "), -1)) {
		file := hostpath.From(at.folder, name)
		if !sourceName.MatchString(name) || product.MatchString(name) || !r.isMissing(at, file, true) {
			continue
		}
		maker := at.makers.naming(file, t)
		switch {
		case maker != nil && !r.graph.Follows(maker, t) && !r.has(Dependencies, t.ID):
			r.addDependency(Warn, t, t.FieldLine("prompt"), name, maker) // it may name the file only to forbid it
		case maker == nil && !at.isKnownElsewhere(name) && !hostpath.Exists(r.plan.Folder(), name):
			r.add(PromptPaths, Warn, t, t.FieldLine("prompt"), "correct the path, or add it to the files of the task that makes it", "its prompt names %s, which nothing has or makes", name)
		}
	}
}

// isKnownElsewhere reports whether a name may be short for a file in some other folder, or is a path from the root.
func (at place) isKnownElsewhere(name string) bool {
	name = strings.TrimPrefix(name, "./")
	endsSo := func(file string) bool { return strings.HasSuffix(file, "/"+name) }
	if slices.ContainsFunc(at.makers, func(m maker) bool { return slices.ContainsFunc(m.names, endsSo) }) {
		return true
	}
	if !at.tree.names[path.Base(name)] {
		return false
	}
	for file := range at.tree.objects {
		if endsSo(file) {
			return true
		}
	}
	return false
}
