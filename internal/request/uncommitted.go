package request

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	mostFilesRead = 200
	mostBytesRead = 1 << 20
)

var (
	identifier = lazyregexp.New(`[\pL_][\pL\pN_]*`)
	codeName   = lazyregexp.New("([\\pL_][\\pL\\pN_]*)\\(|`([\\pL_][\\pL\\pN_]*)`|\\b(\\w+_\\w+|[A-Za-z]\\w*[a-z][A-Z]\\w*)\\b")
)

// wordsOf returns a task's words, and those of them that are written as code: called, in a code
// span, with an underscore, or in camel case.
func wordsOf(task string) (words, names []string) {
	for _, match := range codeName.FindAllStringSubmatch(task, -1) {
		names = append(names, match[1]+match[2]+match[3])
	}
	return identifier.FindAllString(task, -1), names
}

// uncommittedWarnings names the uncommitted files that a task seems to need: those that it
// mentions, and those that hold a name from it. That is a guess, so it only warns.
func uncommittedWarnings(ctx context.Context, repo git.Repo, task string) []string {
	out, err := repo.Feed(ctx, nil, "--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
	if err != nil {
		return []string{fmt.Sprintf("git could not list your uncommitted work, none of which a job sees: %v", err)}
	}
	words, names := wordsOf(task)
	var needed []string
	for i, entry := range git.SplitZ(out) {
		name := entry[len("XY "):]
		stem, _, _ := strings.Cut(path.Base(name), ".")
		isMentioned := strings.Contains(task, path.Base(name)) && stem != path.Base(name) || slices.Contains(words, stem)
		content := ""
		if i < mostFilesRead || isMentioned {
			content = readPlain(filepath.Join(repo.Dir, name))
		}
		holdsBlindTests := strings.Contains(content, "blind_tests") && jobfile.Read([]byte(content)).Has("blind_tests") // which must not be committed
		if (isMentioned || holdsAny(content, names)) && !holdsBlindTests {
			needed = append(needed, name)
		}
	}
	if len(needed) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the task seems to need uncommitted work in %s, and a job sees only what is committed; commit that first if it does", text.List(needed))}
}

// readPlain returns "" for what is no regular file, or cannot be read.
func readPlain(file string) string {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := document.ReadFile(file, mostBytesRead)
	return string(content)
}

func holdsAny(content string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(content, name) && text.HasWord(content, name) })
}
