package review

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// place is a task among the files of its repository.
type place struct {
	task   *plan.Task
	folder string
	tree   *tree
	makers *makers
}

func (r *reviewer) checkFiles(ctx context.Context, all *makers) {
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
	inTime := r.graph.Before(at.task)
	if orOwn || len(at.task.Job.BasePatches) > 0 {
		inTime = inTime.Or(r.graph.SetOf(at.task))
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
		maker := at.makers.find(file, at.makers.specific.Without(r.graph.SetOf(t)))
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
	return at.makers.endings[name] || slices.ContainsFunc(at.tree.byName[path.Base(name)], func(file string) bool { return strings.HasSuffix(file, "/"+name) })
}
