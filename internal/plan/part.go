package plan

import (
	"cmp"
	"os"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/problem"
)

// MaxPartBytes bounds the text of a Markdown plan, and of each file that it refers to.
const MaxPartBytes = 4 << 20

// ReadPart returns the text of a file that a plan refers to. It follows no link
// that leads out of the folder.
func ReadPart(folder, name string) (string, error) {
	root, err := os.OpenRoot(cmp.Or(folder, "."))
	if err != nil {
		return "", err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", problem.New(document.Unreadable, "name a Markdown file", "it is not a regular file")
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := document.ReadAll(file, MaxPartBytes)
	if err != nil {
		return "", err
	}
	return DecodePart(data)
}

// DecodePart is [ReadPart] for a file that has been read already.
func DecodePart(data []byte) (string, error) {
	text, err := document.Text(data)
	if err == nil && len(text) > MaxPartBytes {
		return "", problem.New(document.Unreadable, "split it into several plans", "the file is larger than %d MiB", MaxPartBytes>>20)
	}
	return text, err
}
