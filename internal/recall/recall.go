// Package recall finds the earlier results of one repository that bear on a goal. It keeps only
// what a result says of its own job, which never quotes a blind test.
package recall

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

const (
	// most is how many results are recalled.
	most = 8
	// pathWeight is by how much a shared path counts more than a shared word.
	pathWeight = 3
)

// Memory is the results of the jobs that tried to change one repository.
type Memory struct {
	results []service.Digest
	// holding maps each word and path to the results that have it.
	holding map[string][]int
}

// Load reads the results that a state directory has of the checkout that dir is in.
func Load(ctx context.Context, stateDir, dir string) (*Memory, error) {
	source, err := worktree.SourceName(ctx, worktree.Location{Cwd: dir})
	if err != nil {
		return nil, fmt.Errorf("recall earlier results: %w", err)
	}
	results, err := service.Digests(stateDir)
	if err != nil {
		return nil, fmt.Errorf("recall earlier results: %w", err)
	}
	results = slices.DeleteFunc(results, func(r service.Digest) bool {
		isElsewhere := filepath.IsAbs(r.Source) && r.Source != source
		return isElsewhere || r.Role != "" || r.Status != proto.StatusFail && (r.Status != proto.StatusPass || len(r.ChangedPaths) == 0)
	})
	// A result for a URL, or of a release that named no source, is this repository's if that has its commit.
	known, err := knownCommits(ctx, dir, results, source)
	if err != nil {
		return nil, fmt.Errorf("recall earlier results: %w", err)
	}
	m := &Memory{holding: map[string][]int{}}
	for _, r := range results {
		if r.Source == source || known[r.Base] {
			m.add(r)
		}
	}
	return m, nil
}

func knownCommits(ctx context.Context, dir string, results []service.Digest, source string) (map[string]bool, error) {
	asked := map[string]bool{}
	for _, r := range results {
		if r.Source != source && r.Base != "" && !strings.ContainsAny(r.Base, "\n ") {
			asked[r.Base] = true
		}
	}
	if len(asked) == 0 {
		return nil, nil
	}
	names := strings.Join(slices.Collect(maps.Keys(asked)), "\n") + "\n"
	out, err := git.Repo{Dir: dir}.With("GIT_NO_LAZY_FETCH=1").Feed(ctx, []byte(names), "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	known := map[string]bool{}
	for line := range strings.Lines(string(out)) {
		if hash, found := strings.CutSuffix(line, " commit\n"); found {
			known[hash] = true
		}
	}
	return known, err
}

func (m *Memory) add(r service.Digest) {
	for _, term := range terms(r.Title, r.ChangedPaths) {
		m.holding[term] = append(m.holding[term], len(m.results))
	}
	m.results = append(m.results, r)
}

// terms are the words of a text and of some files' names, and those paths whole. A path has a slash before it.
func terms(words string, paths []string) []string {
	var whole []string
	for _, name := range paths {
		words += " " + strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))
		whole = append(whole, "/"+name)
	}
	return append(text.Topics(words), text.Unique(whole)...)
}

// Len is how many results the repository has.
func (m *Memory) Len() int { return len(m.results) }

// About describes the results that share most with a goal and with some paths, the best first.
// A term counts for more the fewer results have it, and of equals the newer wins.
func (m *Memory) About(goal string, paths []string) (lines []string) {
	named := strings.FieldsFunc(goal, func(r rune) bool { return strings.ContainsRune(" \t\n`'\"(),;:", r) })
	for i, word := range named {
		named[i] = "/" + strings.TrimRight(word, ".")
	}
	scores := map[int]float64{}
	for _, term := range text.Unique(append(terms(goal, paths), named...)) {
		weight := math.Log(1 + float64(len(m.results))/float64(max(len(m.holding[term]), 1)))
		if term[0] == '/' {
			weight *= pathWeight
		}
		for _, i := range m.holding[term] {
			scores[i] += weight
		}
	}
	ranked := slices.SortedFunc(maps.Keys(scores), func(a, b int) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), m.results[b].Ended.Compare(m.results[a].Ended), cmp.Compare(b, a))
	})
	for _, i := range ranked {
		line := describe(m.results[i])
		if len(lines) == most {
			break
		}
		if !slices.Contains(lines, line) { // a task that was tried again
			lines = append(lines, line)
		}
	}
	return lines
}

func describe(r service.Digest) string {
	line := fmt.Sprintf("Task %s, %q, ", r.TaskID, text.FitLine(r.Title, 120))
	switch {
	case r.Status == proto.StatusFail:
		line += "failed with " + string(r.Reason)
	case r.Commit != "":
		line += fmt.Sprintf("landed as %.12s", r.Commit)
	default:
		line += "passed as a patch, which may not have been applied"
	}
	if len(r.ChangedPaths) > 0 {
		line += ", in " + text.ListFirst(5, r.ChangedPaths, func(name string) string { return text.FitLine(name, 200) })
	}
	if r.Status == proto.StatusFail && !correction.MayNameBlindTest(r.Reason) {
		line += ": " + text.FitLine(r.Error, 240)
	}
	return line
}
