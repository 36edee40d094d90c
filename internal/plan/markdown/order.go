package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	// testsFirst matches spec-kit's "Tests for User Story 1", and the "Phase 3.2: Tests First" of its older template.
	testsFirst = lazyregexp.New(`(?i)^(?:phase\b)?[^\pL]*(?:(?:unit|contract|integration|e2e|acceptance|backend|frontend) )?tests (?:for|\(?(?:write )?first)\b`)
	storyName  = lazyregexp.New(`(?i)\b(?:user story |US)(\d+)`)
	fileName   = lazyregexp.New(`[\pL\pN_@\[\]/.-]*(?:\.[A-Za-z]\w*|[A-Z]\w*file\b|README|LICENSE)`)
)

func (t Task) mayRunInParallel() bool { return t.Parallel && t.Kind.ChangesFiles() && !t.OnHost }

// joinParallel lets each [P] task run beside the [P] tasks before it under its
// heading. Those that list no files take turns if their titles name one file.
func (p *page) joinParallel(tasks []Task) {
	named := map[string]bool{} // by the batch: each path, and with "/" before it each of its endings
	for i, t := range tasks {
		var files []string
		if t.Parallel && len(t.Files) == 0 {
			files = fileName.FindAllString(t.Title, maxCites)
		}
		if i > 0 && t.mayRunInParallel() && tasks[i-1].mayRunInParallel() && t.Line > tasks[i-1].end {
			tasks[i].Joins = !p.hasHeading(tasks[i-1].Line, t.Line-1) && !slices.ContainsFunc(files, func(file string) bool {
				tails := endings(file)
				return named["/"+tails[0]] || slices.ContainsFunc(tails, func(tail string) bool { return named[tail] })
			})
		}
		if !tasks[i].Joins {
			named = map[string]bool{}
		}
		for _, file := range files {
			tails := endings(file)
			named[tails[0]] = true
			for _, tail := range tails {
				named["/"+tail] = true
			}
		}
	}
}

// endings returns a/b/c, b/c and c, any of which a title may use for that file.
func endings(path string) []string {
	all := []string{strings.TrimLeft(strings.TrimPrefix(path, "./"), "/")}
	for len(all) < 16 {
		_, tail, found := strings.Cut(all[len(all)-1], "/")
		if !found {
			break
		}
		all = append(all, tail)
	}
	return all
}

// markTestsFirst makes the tasks under a "Tests for" heading red until their
// story's last task. Tests that no other work follows in their story are plain work.
func (p *page) markTestsFirst(tasks []Task) {
	o := p.outline()
	// These are by story, and hold the tasks that come after the one in hand.
	last, hasWork := map[story]string{}, map[story]bool{}
	for i, t := range slices.Backward(tasks) {
		stories, own := o.storiesOf(t)
		if own != nil && hasWork[*own] && t.Kind == Work {
			tasks[i].Kind, tasks[i].GreenAt = Red, last[*own]
		}
		for _, s := range stories {
			if last[s] == "" {
				last[s] = t.ID
			}
			hasWork[s] = hasWork[s] || own == nil
		}
	}
}

// story is the tasks under a heading, or those of them whose headings name one user story.
type story struct {
	heading int // -1 for the whole plan
	name    string
}

// storiesOf returns the stories that a task is in and, if it is under a "Tests for" heading, the one that it tests.
func (o outline) storiesOf(t Task) (all []story, tested *story) {
	all = []story{{heading: -1}}
	for _, h := range o.over(t) {
		all = append(all, story{heading: h})
		beside := story{heading: o.above[h]}
		// Where stories have no headings of their own, only their numbers part them.
		if match := storyName.FindStringSubmatch(o.headings[h].text); match != nil && (beside.heading < 0 || o.headings[beside.heading].level == 1) {
			beside.name = match[1]
			all = append(all, beside)
		}
		if testsFirst.MatchString(o.headings[h].text) {
			tested = &beside
		}
	}
	return all, tested
}
