package tasklist

import (
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// The phases of the workflow for new work, less one.
const (
	making = iota
	refactoring
	addingTests
)

// proofFirst makes the feature work, then cleans it up, and then tests it. A phase for which the
// model gave no unit gets tasks of the program's.
func (w *writer) proofFirst(u units) []phase {
	var blocks [addingTests + 1][][]task
	var built []proto.ProposedTask
	phaseOf := map[string]int{}
	for _, unit := range u.work {
		at := ownPhase(unit)
		for _, id := range unit.DependsOn {
			at = max(at, phaseOf[id])
		}
		phaseOf[unit.ID] = at
		blocks[at] = append(blocks[at], []task{w.whole(unit)})
		if at == making && len(unit.Files) > 0 && plan.MayHoldCode(unit.Files) {
			built = append(built, unit)
		}
	}
	if len(blocks[refactoring]) == 0 {
		blocks[refactoring] = w.cleanUps(built)
	}
	if len(blocks[addingTests]) == 0 {
		blocks[addingTests] = w.missingTests(built)
	}
	var phases []phase
	for at, title := range []string{"Make it work (POC)", "Refactoring", "Testing"} {
		tasks := w.withCheckpoints(u, blocks[at])
		if len(tasks) > 0 && at == making {
			tasks[len(tasks)-1] = w.checkpoint("POC checkpoint: all of it works together", slices.Concat(blocks[at]...))
		}
		if len(tasks) > 0 {
			phases = append(phases, phase{len(phases) + 1, title, tasks})
		}
	}
	return phases
}

func ownPhase(u proto.ProposedTask) int {
	code, tests := splitFiles(u.Files)
	switch {
	case u.Kind == proto.KindRefactor:
		return refactoring
	case len(code) == 0 && len(tests) > 0:
		return addingTests
	}
	return making
}

// cleanUps has one task for as many of the new files as a task may have.
func (w *writer) cleanUps(built []proto.ProposedTask) (blocks [][]task) {
	var all []string
	for _, unit := range built {
		code, _ := splitFiles(unit.Files)
		all = append(all, code...)
	}
	for files := range slices.Chunk(text.Unique(all), w.Size.Files) {
		about := proto.ProposedTask{Title: text.List(files)}
		var checks []string
		for _, unit := range built {
			if slices.ContainsFunc(unit.Files, func(name string) bool { return slices.Contains(files, name) }) {
				about.Requirements = text.Unique(append(about.Requirements, unit.Requirements...))
				checks = append(checks, w.checkOf(unit))
			}
		}
		blocks = append(blocks, []task{w.cleanUp(about, files, text.Unique(checks))})
	}
	return blocks
}

// missingTests has one task for each unit that came with no tests.
func (w *writer) missingTests(built []proto.ProposedTask) (blocks [][]task) {
	for _, unit := range built {
		if _, tests := splitFiles(unit.Files); len(tests) > 0 {
			continue
		}
		checks := text.Unique(append([]string{w.checkOf(unit)}, w.tooling.Quality...))
		blocks = append(blocks, []task{{
			Title: "Test: " + unit.Title, Files: anyTests, unit: unit,
			Do:       append([]string{"Write tests, and change no other code. They must show that this was done:"}, stepsOf(unit, w.Size.Steps-1)...),
			DoneWhen: "The tests are there, and pass", Verify: checks, Commit: w.commit("test", unit.Title),
		}})
	}
	return blocks
}
