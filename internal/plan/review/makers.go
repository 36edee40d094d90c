package review

import (
	"cmp"
	"context"
	"index/suffixarray"
	"path"
	"slices"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan"
)

// makers knows which tasks may make a file. It takes a command on the host to make
// each file that it mentions, and a given patch to make any.
type makers struct {
	graph    *plan.Graph
	roots    map[string]bool // of the repositories that tasks write in
	writers  *plan.Writers
	patching plan.Set // the tasks that have base patches
	specific plan.Set // those whose allowlist is not simply "."

	commands   *suffixarray.Index  // of every task's, in the graph's order
	ends       []int               // of each task's command in that
	mentioning map[string]plan.Set // the answers so far, by a file's name

	named   map[string][]*plan.Task // by each file that they name outright
	endings map[string]bool         // of those files, after each slash
}

func (r *reviewer) makers(ctx context.Context) *makers {
	g := r.graph
	m := &makers{
		graph: g, roots: map[string]bool{}, mentioning: map[string]plan.Set{}, named: map[string][]*plan.Task{}, endings: map[string]bool{},
		patching: g.Where(func(t *plan.Task) bool { return len(t.Job.BasePatches) > 0 }),
		specific: g.Where(func(t *plan.Task) bool { return !slices.Contains(t.Job.Allowlist, ".") }),
	}
	var scopes []plan.Scope
	var commands []byte
	for _, t := range g.Order {
		commands = append(commands, t.Command+"\x00"...)
		m.ends = append(m.ends, len(commands)-1)
		folder := r.rehearsal.Folder(t)
		found := r.treeAt(ctx, folder, t.Job.Branch)
		if folder == "" || found == nil || !edits(t) {
			continue
		}
		folder = hostpath.Real(folder)
		dir, _ := hostpath.Below(found.root, folder)
		patterns := t.FirstJob().Allowlist
		if _, err := allowlist.New(dir, patterns); err == nil { // validation reports one that is wrong
			scopes = append(scopes, plan.Scope{Task: t, Source: found.root, Dir: dir, Patterns: patterns})
			m.roots[found.root] = true
		}
		for _, entry := range t.Job.Allowlist {
			file := hostpath.From(folder, entry)
			m.named[file] = append(m.named[file], t)
			addEndings(m.endings, file)
		}
	}
	m.writers = g.Writers(scopes)
	m.commands = suffixarray.New(commands)
	return m
}

// addEndings adds what follows each slash of a path.
func addEndings(endings map[string]bool, file string) {
	for i := range len(file) {
		if file[i] == '/' {
			endings[file[i+1:]] = true
		}
	}
}

// find returns a task of a set that may make a file, or nil.
func (m *makers) find(file string, among plan.Set) *plan.Task {
	var writer *plan.Task
	for root := file; writer == nil; root = path.Dir(root) {
		if m.roots[root] {
			name, _ := hostpath.Below(root, file)
			writer = m.writers.Find(root, name, among)
		}
		if root == path.Dir(root) {
			break
		}
	}
	return cmp.Or(writer, m.graph.First(m.mentions(path.Base(file)).Or(m.patching).And(among)))
}

// mentions returns the tasks whose commands hold a text.
func (m *makers) mentions(name string) plan.Set {
	set, known := m.mentioning[name]
	if known {
		return set
	}
	var tasks []*plan.Task
	for _, offset := range m.commands.Lookup([]byte(name), -1) {
		at, _ := slices.BinarySearch(m.ends, offset)
		tasks = append(tasks, m.graph.Order[at])
	}
	m.mentioning[name] = m.graph.SetOf(tasks...)
	return m.mentioning[name]
}

// naming returns a task other than t that names a file outright, or nil.
func (m *makers) naming(file string, t *plan.Task) *plan.Task {
	for _, other := range m.named[file] {
		if other != t {
			return other
		}
	}
	return nil
}
