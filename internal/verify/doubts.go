package verify

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/text"
)

// Doubts returns what a person should know of a change that no check can tell.
func (v *Verifier) Doubts(ctx context.Context, c change.Change) ([]string, error) {
	task, err := v.Task(ctx, c.Base())
	if err != nil {
		return nil, err
	}
	doubts, err := task.Doubts(ctx, c.Files())
	if err != nil {
		return nil, err
	}
	if warning := v.formatted[subjectOf(c)].warning; warning != "" {
		doubts = append(doubts, warning)
	}
	installed := v.last.setups.first
	for _, known := range v.last.setups.recent {
		if known.tree == c.Tree() && known.made != nil {
			installed = known.made
			doubts = slices.Concat(doubts, known.doubts, unjudged(task.Rewritten(installed)))
		}
	}
	copies := task.InstalledCopies(installed, c.Paths())
	for _, folder := range slices.Sorted(maps.Keys(copies)) {
		doubts = append(doubts, fmt.Sprintf("the checkout's %s has its own copy of %s, which the checks may have used in place of the change; "+
			"install the project there with pip install -e, or in setup", folder, text.List(copies[folder])))
	}
	lent, _ := task.Lent(installed)
	return append(doubts, staleDependencies(v.manifestsIn(c), lent)...), nil
}

// unjudged warns of tracked files that setup has changed.
func unjudged(rewritten []string) []string {
	if len(rewritten) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("setup changed %s, which git tracks, and that neither lands nor helps a check to pass; "+
		"commit what setup writes there, or have git ignore it", text.List(rewritten))}
}

// staleDependencies warns of the checkout's dependency folders if the change touches a manifest.
func staleDependencies(touched, lent []string) []string {
	stale := slices.DeleteFunc(lent, func(folder string) bool {
		return !slices.ContainsFunc(touched, func(manifest string) bool {
			return path.Dir(folder) == "." || path.Dir(folder) == path.Dir(manifest)
		})
	})
	if len(stale) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the change touches %s, but the checks used the checkout's %s, which may not match; give the job a setup that installs the dependencies afresh",
		text.List(touched), text.List(stale))}
}
