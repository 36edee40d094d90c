// Package planfile reads a plan file in whichever format it is written.
package planfile

import (
	"fmt"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/plan"
)

// Options are the flags that shape a plan as it is read.
type Options struct {
	Gate string // the command that a Markdown plan's steps must pass; "" if none was given
}

// Recipes are those that a YAML plan may name.
var Recipes = plan.Recipes{}

// Load reads the plan at path. It fails only if the file cannot be opened: a
// file that is no plan gives a Plan with no tasks, whose Problems say why.
func Load(path string, o Options) (*plan.Plan, error) {
	data, err := document.ReadFile(path, plan.MaxBytes)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("read the plan: %w; check the path, or write a plan with `code-runner plan new`", err)
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	p := read(path, data, o)
	p.Path = path
	return p, nil
}

func read(_ string, data []byte, _ Options) *plan.Plan {
	return plan.ReadYAML(data, Recipes)
}
