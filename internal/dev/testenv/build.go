package testenv

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
)

const module = "github.com/coderunner/code-runner"

// Build compiles one of this module's programs, such as cmd/code-runner, into dir, and returns its path.
func Build(program, dir string) (string, error) {
	binary := filepath.Join(dir, path.Base(program))
	out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, path.Join(module, program)).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", program, err, out)
	}
	return binary, nil
}
