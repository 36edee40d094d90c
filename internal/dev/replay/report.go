package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
)

// report prints a line as each fix ends, and the counts at the end. add is safe for concurrent use.
type report struct {
	out io.Writer

	mu               sync.Mutex
	fixes            []replayed // the usable ones
	unusable, broken int
}

func (r *report) printf(format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintln(r.out, terminal.Clean(line))
	}
}

func (r *report) add(f replayed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if why, is := errors.AsType[unusable](f.err); is {
		r.unusable++
		r.printf("%s: unusable: %s", f.fix, why)
		return
	}
	if f.err != nil {
		r.broken++
		r.printf("%s: error: %v", f.fix, f.err)
		if len(f.trials) == 0 {
			return
		}
	}
	r.fixes = append(r.fixes, f)
	var verdicts []string
	for _, t := range f.trials {
		verdicts = append(verdicts, t.patch.kind+" "+string(t.result.Status))
	}
	r.printf("%s: %s (%s)", f.fix, cmp.Or(strings.Join(verdicts, ", "), "usable"), f.elapsed.Round(time.Second))
}

func trialsOf(fixes []replayed) []trial {
	var trials []trial
	for _, f := range fixes {
		trials = append(trials, f.trials...)
	}
	return trials
}

// print writes the disagreements, and then the tables in Markdown.
func (r *report) print(trialsDir string) {
	slices.SortStableFunc(r.fixes, func(a, b replayed) int {
		return cmp.Or(cmp.Compare(a.language, b.language), cmp.Compare(a.fix.repoName, b.fix.repoName))
	})
	for _, f := range r.fixes {
		for _, t := range f.trials {
			if t.falsePass() || t.falseRefusal() || t.unjudged() {
				r.describe(f.fix, t)
			}
		}
	}
	r.printLanguages()
	r.printKinds()
	r.printf("\nUnusable fixes, which are not counted: %d\nJobs, patches and verdicts: %s", r.unusable, trialsDir)
}

func (r *report) describe(f fix, t trial) {
	verdict := strings.TrimSpace(fmt.Sprint(t.result.Status, " ", t.result.Reason))
	r.printf("\n%s, %s: the job says %s, and the clone is %s", f, t.patch.kind, verdict, t.truth)
	if t.result.Error != "" {
		r.printf("  error: %s", text.OneLine(t.result.Error))
	}
	for _, warning := range t.result.Warnings {
		r.printf("  warning: %s", text.OneLine(warning))
	}
	r.printf("  see %s", t.dir)
}

func (r *report) printLanguages() {
	r.header(languageColumns, "Language", "Repositories", "Fixes")
	var names []string
	for _, f := range r.fixes {
		names = append(names, f.language)
	}
	for _, name := range text.Unique(names) {
		r.languageRow(name, slices.DeleteFunc(slices.Clone(r.fixes), func(f replayed) bool { return f.language != name }))
	}
	r.languageRow("All", r.fixes)
}

func (r *report) languageRow(name string, fixes []replayed) {
	repositories := map[string]bool{}
	for _, f := range fixes {
		repositories[f.fix.repoPath] = true
	}
	r.row(languageColumns, trialsOf(fixes), name, strconv.Itoa(len(repositories)), strconv.Itoa(len(fixes)))
}

func (r *report) printKinds() {
	r.header(kindColumns, "Wrong patch")
	for _, m := range mistakes {
		trials := slices.DeleteFunc(trialsOf(r.fixes), func(t trial) bool { return t.patch.kind != m.kind })
		if len(trials) > 0 {
			r.row(kindColumns, trials, m.kind)
		}
	}
}

func (r *report) header(columns []column, cells ...string) {
	for _, c := range columns {
		cells = append(cells, c.title)
	}
	r.printf("\n| %s |\n|%s", strings.Join(cells, " | "), strings.Repeat("---|", len(cells)))
}

func (r *report) row(columns []column, trials []trial, cells ...string) {
	for _, c := range columns {
		cells = append(cells, strconv.Itoa(c.count(trials)))
	}
	r.printf("| %s |", strings.Join(cells, " | "))
}

// shortfall is an error if the target is missed, or the counts cannot show that it is met.
func (r *report) shortfall() error {
	trials := trialsOf(r.fixes)
	refused := rightRefused.count(trials)
	contradicted := falsePasses.count(trials)
	switch {
	case refused+contradicted > 0:
		return fmt.Errorf("the target is missed: right fixes refused: %d; passes that the clone contradicts: %d", refused, contradicted)
	case r.broken > 0:
		return fmt.Errorf("the counts are incomplete: fixes that ended in an error: %d", r.broken)
	case len(r.fixes) == 0:
		return errors.New("no fix is usable, so nothing was measured; check the commands in a clone")
	}
	return nil
}
