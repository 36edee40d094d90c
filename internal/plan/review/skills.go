package review

import (
	"cmp"
	"context"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/skill"
	"github.com/coderunner/code-runner/internal/text"
)

func (r *reviewer) checkSkills(ctx context.Context) {
	r.applies(Skill, SkillOverlap)
	sets := map[string]skill.Set{}
	for _, t := range r.open {
		folder := cmp.Or(r.rehearsal.Folder(t), r.rehearsal.Root())
		set, known := sets[folder]
		if !known {
			set = skill.In(ctx, folder, r.config.Skills)
			sets[folder] = set
			for _, warning := range set.Warnings {
				r.add(Skill, Warn, nil, 1, "mend it, or remove it", "%s", warning)
			}
		}
		r.checkSkillsOf(t, set)
	}
}

func (r *reviewer) checkSkillsOf(t *plan.Task, set skill.Set) {
	var used []string
	for _, name := range append([]string{t.Skill}, t.Skills...) {
		found, known := set.Find(name)
		if name != "" && !known {
			r.add(Skill, Fail, t, t.Line, set.Remedy(), "the skill %.100q is unknown", name)
		}
		used = append(used, found.Name)
	}
	if !edits(t) {
		return
	}
	title, all := text.Topics(t.Title), text.Topics(r.ownText(t))
	for _, s := range set.Skills {
		if !slices.Contains(used, s.Name) && resembles(s, title, all) {
			r.add(SkillOverlap, Warn, t, t.Line, "call it with skill, or build on it with skills", "it seems to repeat the skill %s: %s", s.Name, text.FitLine(s.Description, 120))
			return
		}
	}
}

// resembles guesses whether a task does what a skill does: its title has the skill's
// name, or the two share at least half the words of the shorter.
func resembles(s skill.Skill, title, all []string) bool {
	const leastShared = 3
	name, described := text.Topics(s.Name), text.Topics(s.Name+" "+s.Description)
	shared := func(a, b []string) (n int) {
		for _, word := range a {
			if slices.Contains(b, word) {
				n++
			}
		}
		return n
	}
	common := shared(described, all)
	return len(name) > 0 && shared(name, title) == len(name) && common > len(name) || common >= leastShared && 2*common >= min(len(described), len(all))
}

// edits reports whether a model writes files in a task, other than to mend a failed gate.
func edits(t *plan.Task) bool {
	return !t.Repeats() && !onlyReproduces(t) && (t.Recipe != nil || !t.Runner.OnHost())
}
