package verify

import (
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
)

// RegressionOnBase returns what the regression check said of a base with no change, if
// it has run there. It runs nothing.
func (v *Verifier) RegressionOnBase(base change.Base) (dod.Verdict, bool) {
	unchanged, err := v.unchanged(base)
	if err != nil {
		return dod.Verdict{}, false
	}
	verdict, ran := v.memory.parents[unchanged.Tree()]
	return verdict, ran
}
