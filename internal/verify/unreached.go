package verify

import (
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
)

// unreachedTests warns of tests that a change seems to skip or remove, if the check that who
// names may not have reached them on the base. With no run to compare, it has only the text to go by.
func (v *Verifier) unreachedTests(c change.Change, who string, onBase dod.Verdict) ([]string, error) {
	if !onBase.MayHaveMissedTests() {
		return nil, nil
	}
	var thinned []string
	for _, changed := range c.Files() {
		before, after, err := v.texts(changed)
		if err != nil {
			return nil, err
		}
		if testfile.Count(after) < testfile.Count(before) {
			thinned = append(thinned, changed.Path)
		}
	}
	if len(thinned) == 0 {
		return nil, nil
	}
	return []string{fmt.Sprintf("the change seems to skip or remove tests in %s, and %s may not have reached those without the change, so it cannot tell; "+
		"read the patch, or keep the tests out of the allowlist", text.List(thinned), who)}, nil
}
