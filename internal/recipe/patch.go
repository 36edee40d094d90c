package recipe

import (
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/testfile"
)

var deletion = lazyregexp.New(`(?m)^(diff --git .*)\ndeleted file mode `)

// deletedBy returns those of a patch's paths that it deletes.
func deletedBy(patch string, paths []string) (gone []string) {
	for _, match := range deletion.FindAllStringSubmatch(patch, -1) {
		gone = append(gone, fileOf(match[1], paths))
	}
	return gone
}

var assertion = lazyregexp.New(`(?i)assert|expect|should|require\.|\bt\.(?:Error|Fatal)`)

// weakened returns a line that a patch takes from the tests that were there, or "":
// one that defines a test, or in a locked file one that asserts. A line that only moves is kept.
func weakened(patch string, locked []string) string {
	var removed []string
	added := map[string]bool{}
	isLocked := false
	for line := range strings.Lines(patch) {
		content := strings.TrimSpace(line[1:])
		switch {
		case strings.HasPrefix(line, "diff --git "):
			isLocked = slices.ContainsFunc(locked, func(name string) bool { return strings.HasSuffix(content, "/"+name) })
		case strings.HasPrefix(line, "--- a/"):
		case line[0] == '+':
			added[content] = true
		case line[0] == '-' && (testfile.Count(content) > 0 || isLocked && assertion.MatchString(content) && !strings.Contains(content, "import ")):
			removed = append(removed, content)
		}
	}
	if i := slices.IndexFunc(removed, func(line string) bool { return !added[line] }); i >= 0 {
		return removed[i]
	}
	return ""
}

// fileOf returns the longest of the paths that ends the first line of a file's diff, or "".
func fileOf(header string, paths []string) (file string) {
	if at := strings.LastIndex(header, ` "b/`); at >= 0 { // git quotes a name that is not plain ASCII
		header, _ = strconv.Unquote(header[at+1:])
	}
	for _, name := range paths {
		if len(name) > len(file) && strings.HasSuffix(header, "/"+name) {
			file = name
		}
	}
	return file
}
