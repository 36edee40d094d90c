package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

// writer is a task and what it may write.
type writer struct {
	Scope
	samples []string // a path that each pattern covers
}

// checkOverlap finds tasks that may write the same file, though neither sees the
// other's change. Each task has at most one finding, its most serious.
func (p *Plan) checkOverlap(g *Graph) (findings []Finding) {
	var all []*writer
	var scopes []Scope
	for _, t := range p.Tasks {
		if w := p.writer(t); w != nil {
			all = append(all, w)
			scopes = append(scopes, w.Scope)
		}
	}
	writers, rivalry := g.Writers(scopes), p.newRivalry(g)
	reportedBy := map[*Task][]*Task{} // those whose findings name a task, so that no pair is told twice
	for _, w := range all {
		t := w.Task
		for _, clash := range rivalry.clashes(t) {
			other, sample := w.sharesWith(writers, clash.with.Without(g.SetOf(reportedBy[t]...)))
			if other == nil {
				continue
			}
			found := t.errorAt(t.FieldLine("allowlist"), "make one depend on the other, or give each its own files",
				"its allowlist overlaps that of task %s, as in %s, %s", other.ID, sample, clash.harm)
			found.Warning = !clash.serious
			findings = append(findings, found)
			reportedBy[other] = append(reportedBy[other], t)
			break
		}
	}
	return findings
}

// sharesWith returns a task of a set that may write one of w's samples, or nil.
func (w *writer) sharesWith(writers *Writers, among Set) (other *Task, sample string) {
	for _, sample := range w.samples {
		if other := writers.Find(w.Source, sample, among); other != nil {
			return other, sample
		}
	}
	return nil, ""
}

// clash is what goes wrong if a task writes the same file as one of some others.
type clash struct {
	with    Set
	harm    string
	serious bool
}

// rivalry knows which tasks can run at once, and which see each other's changes.
type rivalry struct {
	plan         *Plan
	graph        *Graph
	all, landing Set
	followers    map[*Task]Set
	lanes        map[string]Set
	waves        map[int]Set
}

func (p *Plan) newRivalry(g *Graph) rivalry {
	return rivalry{
		plan: p, graph: g, all: g.SetOf(g.Order...), landing: g.Where((*Task).isMerged), followers: g.followers(),
		lanes: groupBy(g, func(t *Task) string { return t.Lane }), waves: groupBy(g, (*Task).Wave),
	}
}

// isMerged reports whether a task's change lands, and so is merged onto the branch and checked again.
func (t *Task) isMerged() bool { return t.Job.ApplyToSource || t.Recipe != nil }

// clashes sorts the tasks that neither follow t nor come before it, the most serious first.
func (r rivalry) clashes(t *Task) []clash {
	unrelated := r.all.Without(r.graph.Before(t)).Without(r.followers[t]).Without(r.graph.SetOf(t))
	var parallel Set
	if r.plan.Concurrency() > 1 {
		parallel = unrelated
	}
	if t.Lane != "" {
		parallel = parallel.Without(r.lanes[t.Lane])
	}
	if r.plan.WaveBarrier {
		parallel = parallel.And(r.waves[t.Wave()])
	}
	unmerged := unrelated
	if t.isMerged() {
		unmerged = unrelated.Without(r.landing)
	}
	const inParallel = "and the two can run in parallel"
	return []clash{
		{parallel.And(unmerged), inParallel, true},
		{parallel.Without(unmerged), inParallel, false},
		{unmerged.Without(parallel), "and neither sees the other's patch", false},
	}
}

var (
	wildcard     = lazyregexp.New(`\*+|\?`)
	alternatives = lazyregexp.New(`\{([^,{}]*)[^{}]*\}`)
)

// writer returns nil for a task that has no allowlist to compare.
func (p *Plan) writer(t *Task) *writer {
	if t.Done || t.Review || t.Runner.OnHost() || len(t.Job.Allowlist) == 0 {
		return nil
	}
	if t.Recipe != nil && slices.Equal(t.Job.Allowlist, []string{"."}) { // it names no files, and is merged as it lands
		return nil
	}
	w := &writer{Scope: Scope{Task: t, Source: t.Job.Repo + "\x00" + t.Job.Branch}}
	dir := path.Clean(t.Job.Cwd)
	if rest, inside := strings.CutPrefix(dir+"/", path.Clean(p.Root)+"/"); inside && path.IsAbs(dir) {
		dir = path.Clean(rest)
	}
	job := proto.Job{Allowlist: slices.Clone(t.Job.Allowlist)}
	contract.Relative(&job, t.Job.Cwd, path.Join(p.Root, dir))
	if path.IsAbs(dir) || strings.HasPrefix(dir, "..") {
		w.Source += dir // it lies outside the plan's folder
		dir = "."
	}
	list, err := allowlist.New(dir, job.Allowlist)
	if err != nil {
		return nil // preflight reports it
	}
	w.Dir = dir
	w.Patterns = job.Allowlist
	for _, pattern := range job.Allowlist {
		sample := path.Join(dir, wildcard.ReplaceAllString(alternatives.ReplaceAllString(pattern, "$1"), "x"))
		if sample == "." {
			sample = "x"
		}
		if list.Allows(sample) {
			w.samples = append(w.samples, sample)
		}
	}
	return w
}
