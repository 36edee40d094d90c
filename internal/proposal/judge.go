package proposal

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

// Judge returns the faults of a proposal that could be read, and the files that it should have read first.
func Judge(p proto.PlanProposal, rules proto.PlanRules, repo Repository) (faults, unread []string) {
	for _, t := range p.Tasks {
		own := slices.Concat(shapeFaults(t, slices.Contains(rules.KnownTasks, t.ID)), repo.pathFaults(t.Files))
		if len(own) == 0 && rules.MustRead {
			missed := repo.unread(t.Files)
			unread = append(unread, missed...)
			own = unreadFaults(missed)
		}
		for _, fault := range own {
			faults = append(faults, "Task "+t.ID+": "+fault)
		}
	}
	faults = append(graphFaults(p.Tasks, rules.KnownTasks), faults...)
	return faults[:min(len(faults), maxFaults)], unread
}

var validID = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// blockerID matches the ids that a plan's questions get.
var blockerID = lazyregexp.New(`^q\d+$`)

// shapeFaults says why a task's fields make no one kind of task. One that exists already may leave any out.
func shapeFaults(t proto.ProposedTask, exists bool) (faults []string) {
	fault := func(when bool, what string) {
		if when {
			faults = append(faults, what)
		}
	}
	fault(!validID.MatchString(t.ID), "an id may have only letters, digits, '.', '_' and '-'")
	fault(!exists && blockerID.MatchString(t.ID), "ids such as q1 are kept for questions")
	for _, command := range []string{t.Check, t.Command} {
		if _, err := shell.Parse(command); err != nil {
			faults = append(faults, fmt.Sprintf("%.80q is not valid shell: %v", command, err))
		}
	}
	edits, runs := len(t.Files) > 0, t.Command != ""
	switch {
	case exists:
	case t.Kind == proto.KindApproval:
		fault(edits || runs || t.Check != "" || t.Skill != "", "an approval is a person's, and takes no files, check, command or skill")
	case t.Kind == proto.KindReproduction:
		fault(t.Check == "" || edits || runs, "a reproduction has a check, and no files or command")
	case runs:
		fault(edits || t.Skill != "", "a task with a command calls no model, so it takes no files or skill. Make two tasks of it")
	case t.Skill != "":
	case !edits:
		fault(t.Prompt == "" && t.Check == "", "it has nothing to do. Give it a prompt and files, or a command")
		fault(t.Prompt != "" && t.Check != "", "it has a prompt and a check, so name the files that it may write")
	}
	return faults
}

func graphFaults(tasks []proto.ProposedTask, known []string) (faults []string) {
	parents := map[string][]string{}
	for _, t := range tasks {
		if _, taken := parents[t.ID]; taken {
			faults = append(faults, fmt.Sprintf("The id %s is a duplicate: give each task its own", t.ID))
		}
		parents[t.ID] = t.DependsOn
	}
	for _, t := range tasks {
		for _, id := range t.DependsOn {
			if _, proposed := parents[id]; !proposed && !slices.Contains(known, id) {
				faults = append(faults, fmt.Sprintf("Task %s: it depends on the unknown task %.40q", t.ID, id))
			}
		}
	}
	done := map[string]bool{}
	for _, t := range tasks {
		if cycle := findCycle(parents, []string{t.ID}, done); cycle != nil {
			return append(faults, "The dependencies form a cycle: "+strings.Join(cycle, " -> "))
		}
	}
	return faults
}

// findCycle goes on from the last task of a path. done holds the tasks that lead to no cycle.
func findCycle(parents map[string][]string, path []string, done map[string]bool) []string {
	id := path[len(path)-1]
	if first := slices.Index(path, id); first < len(path)-1 {
		return path[first:]
	}
	if done[id] {
		return nil
	}
	for _, parent := range parents[id] {
		if cycle := findCycle(parents, append(slices.Clip(path), parent), done); cycle != nil {
			return cycle
		}
	}
	done[id] = true
	return nil
}

func isControl(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\n\r\t", r) }

func isVisibleLine(line string) bool {
	return !strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) })
}
