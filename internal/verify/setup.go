package verify

import "github.com/coderunner/code-runner/dod"

// BuildError is a change on which setup fails, although it works on the base.
type BuildError struct {
	Verdict dod.Verdict // a failure, with setup's output
}

func (e *BuildError) Error() string { return e.Verdict.Why }
