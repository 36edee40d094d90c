package proof

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/testfile"
)

// maxTestBytes leaves room in a job for both roles' files.
const maxTestBytes = 256 << 10

// file is one that the model has written.
type file struct {
	git.Change
	name          string // from the job's folder
	before, after string
}

type files []file

func (j Judge) read(tests change.Change) (files, error) {
	var all files
	for _, changed := range tests.Files() {
		before, err := j.Objects.Text(changed.Old)
		if err != nil {
			return nil, fmt.Errorf("read a test file of the base: %w", err)
		}
		after, err := j.Objects.Text(changed.New)
		if err != nil {
			return nil, fmt.Errorf("read a new test file: %w", err)
		}
		all = append(all, file{Change: changed, name: j.Contract.Source.Relative([]string{changed.Path})[0], before: before, after: after})
	}
	return all, nil
}

// judge accepts files that only add tests, and that a job can hold as text.
func (all files) judge() Finding {
	const addOnly = "Tests may only be added. Leave the old ones as they are, and write yours after them or in a new file"
	if len(all) == 0 {
		return refusal("No test has been written")
	}
	for _, f := range all {
		switch {
		case !f.New.Exists():
			return badFiles("%s was deleted. %s", f.name, addOnly)
		case !f.New.IsRegular() || f.Old.Exists() && f.Old.Mode != f.New.Mode:
			return badFiles("%s is a link, or its mode has changed. Write plain files", f.name)
		case !utf8.ValidString(f.after) || strings.ContainsRune(f.after, 0):
			return badFiles("%s is not UTF-8 text. Write your tests in a new file, and have them make any binary data", f.name)
		}
		if how := testfile.Alters(f.before, f.after); how != "" && f.Old.Exists() {
			return badFiles("In %s, %s. %s", f.name, how, addOnly)
		}
	}
	if len(all.added()) > maxTestBytes {
		return badFiles("The new tests take over %d KiB. Write fewer", maxTestBytes>>10)
	}
	return Finding{}
}

// size is that of the files as a whole, old lines included.
func (all files) size() (bytes int) {
	for _, f := range all {
		bytes += len(f.after)
	}
	return bytes
}

// added returns the lines that were not in their files before.
func (all files) added() string {
	var text strings.Builder
	for _, f := range all {
		old := map[string]bool{}
		for line := range strings.Lines(f.before) {
			old[line] = true
		}
		for line := range strings.Lines(f.after) {
			if !old[line] {
				text.WriteString(line)
			}
		}
	}
	return text.String()
}

// mayAffectOthers reports whether a file is an old one, or holds something other than tests.
func (all files) mayAffectOthers() bool {
	return slices.ContainsFunc(all, func(f file) bool { return f.Old.Exists() || !testfile.Defines([]byte(f.after)) })
}
