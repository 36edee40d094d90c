package planfile

import (
	"errors"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/statedir"
)

// Edit makes one change to a YAML plan, and returns the id of the task that it
// concerns. After an error the file is as it was.
func Edit(path string, change func(*orchestrate.Editor) (id string, err error)) (string, error) {
	p, err := Load(path, Options{})
	if err != nil {
		return "", err
	}
	if len(p.Tasks) == 0 && len(p.Findings) > 0 {
		return "", errors.New(p.Findings[0].String())
	}
	data, err := document.ReadFile(p.Path, plan.MaxBytes)
	if err != nil {
		return "", err
	}
	editor, err := orchestrate.NewEditor(data, recipe.All)
	if err != nil {
		return "", err
	}
	id, err := change(editor)
	if err != nil {
		return "", err
	}
	return id, statedir.WriteDurably(p.Path, editor.Bytes())
}
