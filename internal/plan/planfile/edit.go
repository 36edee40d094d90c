package planfile

import (
	"errors"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
)

// Edit makes one change to a YAML plan, and returns the id of the task that it
// concerns. After an error the file is as it was.
func Edit(path string, change func(*plan.Editor) (id string, err error)) (string, error) {
	p, err := Load(path, Options{})
	if err != nil {
		return "", err
	}
	if len(p.Tasks) == 0 && len(p.Problems) > 0 {
		return "", errors.New(p.Problems[0].Message + "; " + p.Problems[0].Fix)
	}
	data, err := document.ReadFile(p.Path, plan.MaxBytes)
	if err != nil {
		return "", err
	}
	editor, err := plan.NewEditor(data, Recipes)
	if err != nil {
		return "", err
	}
	id, err := change(editor)
	if err != nil {
		return "", err
	}
	return id, statedir.WriteDurably(p.Path, editor.Bytes())
}
