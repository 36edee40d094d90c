// Package tasklist turns a design into a tasks.md. The plan role proposes units of work, and
// this package writes the workflow around them: ids, phases, checkpoints and the final tasks.
package tasklist

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/draft"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/recipe/planning"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Size is how much one task may hold.
type Size struct{ Steps, Files int }

// Sizes has each size by its name.
var Sizes = map[string]Size{"fine": fine, "coarse": {Steps: 10, Files: 6}}

var fine = Size{Steps: 4, Files: 3}

// Options are a person's choices.
type Options struct {
	Size   Size
	Intent Intent
}

//go:embed prompt.txt
var promptText string

// Write drafts the tasks.md of a spec.
func Write(ctx context.Context, r draft.Request, spec Spec, o Options) (draft.Draft, error) {
	around, err := r.LookAround(ctx)
	if err != nil {
		return draft.Draft{}, err
	}
	w := &writer{Options: o, spec: spec, tooling: readTooling(spec.Research), criteria: recipe.Criteria(spec.Requirements), suite: r.Suite, project: r.Task.Cwd}
	for _, remark := range w.tooling.remarks(spec.Research) {
		r.Say("%s", remark)
	}
	if len(w.tooling.Quality) == 0 && r.Suite != "" {
		w.tooling.Quality = []string{r.Suite}
	}
	remotes, _ := git.Repo{Dir: r.Task.Cwd}.Run(ctx, "remote") // if git cannot tell, there is none to use
	w.hasRemote = remotes != ""
	for _, command := range w.tooling.Quality {
		if r.PassesNow(ctx, command) {
			w.passing = append(w.passing, command)
		} else {
			r.Say("`%s` was not seen to pass now, so only the last checks use it.", command)
		}
	}
	var ids []string
	for _, criterion := range w.criteria {
		ids = append(ids, criterion.ID)
	}
	prompt := planning.Prompt(promptText, map[string]any{
		"Design": text.Fenced("markdown", spec.Design), "Requirements": fencedIfAny(spec.Requirements), "Research": fencedIfAny(text.Clip(spec.Research, 16<<10)),
		"Around": around.Briefing(spec.Title + "\n" + text.Clip(spec.Design, 2<<10)), "IDs": strings.Join(ids, ", "), "Size": o.Size, "Suite": r.Suite,
		"Greenfield": o.Intent == Greenfield, "BugFix": o.Intent == BugFix,
	})
	return r.Propose(ctx, prompt, proto.PlanRules{}, func(_ context.Context, p proto.PlanProposal) ([]byte, []string, error) {
		written, faults := w.write(r.File, p)
		return written, faults, nil
	})
}

func fencedIfAny(document string) string {
	if document == "" {
		return ""
	}
	return text.Fenced("markdown", document)
}

// writer holds all that a tasks.md is made from, but the proposal.
type writer struct {
	Options
	spec      Spec
	tooling   tooling
	criteria  []recipe.Requirement
	project   string // the folder that a unit's files are named from
	suite     string
	passing   []string // those of the quality commands that pass before any task
	hasRemote bool
}

// write returns no text for a proposal with no units. Its faults are in the text too, as questions that keep it from running.
func (w *writer) write(file string, p proto.PlanProposal) (written []byte, faults []string) {
	units := unitsOf(p.Tasks)
	if len(units.work) == 0 && len(p.Questions) > 0 {
		return nil, nil
	}
	if len(units.work) == 0 {
		return nil, []string{"The proposal has no unit of work"}
	}
	phases := w.phases(units)
	p.Faults = slices.Concat(p.Faults, w.unitFaults(units, filepath.Dir(file)), readBack(file, w.render(phases, nil), phases, units))
	return w.render(phases, draft.Blockers(p)), p.Faults
}

// units are a proposal's tasks, each after those that it depends on.
type units struct {
	work         []proto.ProposedTask
	reproduction *proto.ProposedTask
	graph        *plan.Graph
}

func unitsOf(proposed []proto.ProposedTask) units {
	ordered, graph := plan.Ordered(proposed)
	u := units{graph: graph}
	for _, t := range ordered {
		if t.Kind == proto.KindReproduction {
			u.reproduction = cmp.Or(u.reproduction, &t)
		} else {
			u.work = append(u.work, t)
		}
	}
	return u
}

// follows reports whether one unit depends on another, directly or not.
func (u units) follows(later, earlier string) bool {
	a, b := u.graph.Task(later), u.graph.Task(earlier)
	return a != nil && b != nil && u.graph.Follows(a, b)
}

// checkOf is what shows a unit to be done. It is empty if nothing does.
func (w *writer) checkOf(u proto.ProposedTask) string {
	return markdown.FailingAsItSays(cmp.Or(u.Check, u.Command, w.suite))
}

func (w *writer) unitFaults(all units, specDir string) (faults []string) {
	var cited []string
	for _, u := range all.work {
		cited = append(cited, u.Requirements...)
		code, tests := splitFiles(u.Files)
		files := len(u.Files)
		if w.isTestFirst(u) {
			files = max(len(code), len(tests))
		}
		specFile := slices.IndexFunc(u.Files, func(name string) bool {
			file := hostpath.Real(hostpath.From(w.project, name))
			return filepath.Dir(file) == hostpath.Real(specDir) && slices.Contains([]string{"requirements.md", "tasks.md"}, filepath.Base(file))
		})
		var fault string
		switch {
		case u.Kind == proto.KindApproval:
			fault = "tasks.md has no step for a person. Ask a question instead"
		case u.Command == "" && len(u.Files) == 0 && (u.Prompt != "" || u.Check == ""):
			fault = "it names no files"
		case specFile >= 0:
			fault = "it may not write " + u.Files[specFile] + ", by which the work is judged"
		case files > w.Size.Files:
			fault = fmt.Sprintf("it is too large, with %d files in one task. Split it into units of up to %d", files, w.Size.Files)
		case w.checkOf(u) == "":
			fault = "it has no check, and the project has no suite to stand in"
		default:
			continue
		}
		faults = append(faults, "Unit "+u.ID+": "+fault)
	}
	for _, missed := range recipe.Uncited(w.criteria, cited) {
		faults = append(faults, fmt.Sprintf("No unit cites the requirement %s (%s)", missed.ID, text.FitLine(missed.Text, 120)))
	}
	return faults
}
