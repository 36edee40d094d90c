package lack

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
)

const maxSourceBytes = 4 << 20

// checkoutText returns the text of a regular file of the checkout, or "".
func (s *search) checkoutText(file string) string {
	place := filepath.Join(s.Source.Root, file)
	if info, err := os.Lstat(place); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := document.ReadFile(place, maxSourceBytes)
	return string(data)
}

// missingSymbol looks for the file of a Go package that declares a name, and that the sandbox lacks.
func (s *search) missingSymbol(ctx context.Context, subject string) []Lack {
	user, symbol, _ := strings.Cut(subject, " ")
	folder, inside := hostpath.Below(s.Root, path.Dir(hostpath.From(s.cwd(), user)))
	if !inside || s.Source.Root == "" {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Join(s.Source.Root, folder))
	declares := regexp.MustCompile(`(?m)^(?:(?:func|type|var|const) ` + symbol + `\b|\t` + symbol + `\b[^:\n]*=)`)
	for _, entry := range entries {
		file := path.Join(folder, entry.Name())
		if path.Ext(file) != ".go" || s.Present(file) || !declares.MatchString(s.checkoutText(file)) {
			continue
		}
		if l, found := s.inCheckout(ctx, file); found {
			l.written = symbol
			// Any file of the package could declare it, unless a generator owns the name.
			l.Mendable = l.Mendable || l.Kind == Uncommitted && !testfile.ByPath(file)
			return []Lack{l}
		}
	}
	return nil
}

// missingTest looks for a test that was asked for by name, and that only the checkout has.
func (s *search) missingTest(ctx context.Context, subject string) []Lack {
	_, name, _ := strings.Cut(subject, " ")
	for _, file := range s.uncommittedTests(ctx) {
		if text.HasWord(s.checkoutText(file), name) || path.Base(file) == name+".py" {
			return []Lack{s.uncommittedTest(file)}
		}
	}
	return nil
}

// missingTests explains a run of no tests by those that only the checkout has.
func (s *search) missingTests(ctx context.Context, c clue) (lacks []Lack) {
	// With any other failure, tests may simply not have been reached.
	otherSigns := slices.ContainsFunc(s.output.sightings, func(seen sighting) bool { return seen.sign.names != asAnyTest })
	if otherSigns || s.output.failing > 0 || !slices.Contains(c.sign.exits, s.output.exitCode) {
		return nil
	}
	// A job that may write a test of its own needs none of the checkout's.
	mayWriteOne := slices.ContainsFunc(s.Allow.Roots(), func(root string) bool { return path.Ext(root) == "" || testfile.ByPath(root) })
	for _, file := range s.uncommittedTests(ctx) {
		l := s.uncommittedTest(file)
		l.Mendable = l.Mendable || mayWriteOne && !s.Allow.Excludes(file)
		lacks = append(lacks, l)
	}
	return lacks
}

func (s *search) uncommittedTest(file string) Lack {
	if s.Allow.Allows(file) {
		return Lack{Kind: Uncommitted, Subject: file, Weight: Incidental, Mendable: true}
	}
	return Lack{Kind: Uncommitted, Subject: file, Weight: Decisive}
}

// UncommittedTests returns the text of the first test files under the job's folder
// that the checkout has added or changed, by their paths from the root.
func UncommittedTests(ctx context.Context, scene Scene) map[string]string {
	const mostFiles = 50
	s := &search{Scene: scene}
	tests := map[string]string{}
	for _, file := range s.uncommittedTests(ctx) {
		if content := s.checkoutText(file); content != "" && len(tests) < mostFiles {
			tests[file] = content
		}
	}
	return tests
}

func (s *search) uncommittedTests(ctx context.Context) []string {
	if s.Source.Root == "" {
		return nil
	}
	out, _ := s.git().Feed(ctx, nil, "ls-files", "-z", "--others", "--exclude-standard")
	return slices.DeleteFunc(append(git.SplitZ(out), s.differing(ctx, "AM")...), func(file string) bool {
		return !hostpath.Within(file, s.Source.Dir) || !testfile.ByPath(file) || !sourceFile.MatchString(path.Base(file)) ||
			isInstalled(file) || s.Hidden.Allows(file)
	})
}
