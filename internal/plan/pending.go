package plan

import "github.com/coderunner/code-runner/proto"

type paperwork struct{}

// ReadYAML reads an orchestrate-plan.
func ReadYAML([]byte, Recipes) *Plan { panic("not built yet") }

// CheckJob returns what preflight finds in a job that a recipe would run.
func CheckJob(*Task, proto.Job) []Problem { panic("not built yet") }
