package main

import (
	"crypto/rand"
	_ "embed"
	"os"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

//go:embed baseline.sh
var baselineScript string

var landedTargets = map[string]float64{"1000": 0.8, "10000": 0.33, "100000": 0.04, goTree: 0.25}

// trivialJob asks for value in valueFile, and checks for it in the open and blind.
func trivialJob(repo, value string, land bool) proto.Job {
	check := proto.Check{Command: "grep -qx " + value + " " + valueFile}
	return proto.Job{
		TaskID: "bench", Prompt: "Write " + value, Cwd: repo, Allowlist: []string{valueFile},
		DefinitionOfDone: &check, BlindTests: []proto.BlindTest{{Check: check}}, ApplyToSource: land,
	}
}

// ours is a trivial task through `code-runner run`. With no state, each run gets a new one.
func (l *lab) ours(tree, state string, land bool) side {
	return l.trivialTask(l.options.binary, "ours", tree, state, land)
}

// trivialTask is ours for any build, in the copy of tree that owner has.
func (l *lab) trivialTask(binary, owner, tree, state string, land bool) side {
	return func() (func() error, error) {
		repo, err := l.checkout(tree, owner)
		if err != nil {
			return nil, err
		}
		dir := filepath.Join(l.scratch, "state-"+state)
		if state == "" {
			if err := os.RemoveAll(dir); err != nil {
				return nil, err
			}
		}
		value := rand.Text()
		l.model.Script(value, scripted.Do(scripted.Write(valueFile, value+"\n")))
		return l.runJob(binary, dir, trivialJob(repo, value, land))
	}
}

func (l *lab) plainGit(tree string) side {
	return func() (func() error, error) {
		repo, err := l.checkout(tree, "plain")
		if err == nil {
			err = l.shell(repo, "git worktree prune") // after an interrupted run
		}
		return func() error {
			return l.shell(repo, baselineScript, filepath.Join(l.scratch, "worktree"), valueFile, rand.Text())
		}, err
	}
}

func (l *lab) landedTasks() error {
	for tree := range strings.SplitSeq(l.options.trees, ",") {
		times, err := interleave(2, l.options.runs, l.ours(tree, tree, true), l.plainGit(tree))
		if err != nil {
			return err
		}
		printRatio("Landed task, "+treeLabel(tree)+", against plain git", times[0], times[1], landedTargets[tree])
	}
	return nil
}

func (l *lab) patchTasks() error {
	times, err := interleave(2, 3*l.options.runs, l.ours("100000", "100000", false), l.ours("1000", "1000", false))
	if err == nil {
		printRatio("Patch-only task, 100000 files, against 1000", times[0], times[1], 2)
	}
	return err
}

func (l *lab) coldTasks() error {
	for tree := range strings.SplitSeq(l.options.trees, ",") {
		times, err := interleave(0, (l.options.runs+1)/2, l.ours(tree, "", true), l.plainGit(tree))
		if err != nil {
			return err
		}
		printRatio("Cold task, "+treeLabel(tree)+", against plain git", times[0], times[1], 2)
	}
	return nil
}

// otherBuild takes turns with another build, which shows a smaller difference than two runs of the benchmark can.
func (l *lab) otherBuild() error {
	if l.options.against == "" {
		printRow("Landed task, against another build", "not run: see -help", "", "", "")
		return nil
	}
	binary, err := filepath.Abs(l.options.against)
	if err != nil {
		return err
	}
	for tree := range strings.SplitSeq(l.options.trees, ",") {
		for _, kind := range []struct {
			name, ours, theirs string // the last two name state directories
			land               bool
		}{
			{"Landed task", tree, "other-" + tree, true},
			{"Patch-only task", tree, "other-" + tree, false},
			{"Cold task", "", "", true},
		} {
			theirs := l.trivialTask(binary, "other", tree, kind.theirs, kind.land)
			times, err := interleave(2, 3*l.options.runs, l.ours(tree, kind.ours, kind.land), theirs)
			if err != nil {
				return err
			}
			printRatio(kind.name+", "+treeLabel(tree)+", against that build", times[0], times[1], 0)
		}
	}
	return nil
}
