package mirror

import (
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

const (
	largeIndex  = 1 << 20  // bytes, for some 10,000 files
	longestSwap = 64 << 10 // bytes; it is an argument
)

// swapPatch returns a patch with which git apply --index takes a checkout through changes, or "" if that
// is left to read-tree. On a large index read-tree takes three times as long, as it looks up every object.
//
// The patch calls each file binary and gives only its two hashes. So git swaps whole files, and
// refuses all unless each is exactly the old one, both in the index and on the disk.
func (c checkout) swapPatch(changes []git.Change, w work) string {
	if c.indexSize() < largeIndex || w.sparse || hostpath.Exists(c.gitDir, "info", "sparse-checkout") {
		return ""
	}
	var patch strings.Builder
	for _, change := range changes {
		if !isPlain(change) {
			return ""
		}
		fmt.Fprintf(&patch, "diff --git %s %s\n", quoted("a/"+change.Path), quoted("b/"+change.Path))
		hashes := fmt.Sprintf("index %s..%s", change.Old.Hash, change.New.Hash)
		switch {
		case !change.Old.Exists():
			fmt.Fprintf(&patch, "new file mode %o\n%s\n", uint32(change.New.Mode), hashes)
		case !change.New.Exists():
			fmt.Fprintf(&patch, "deleted file mode %o\n%s\n", uint32(change.Old.Mode), hashes)
		default:
			fmt.Fprintf(&patch, "%s %o\n", hashes, uint32(change.New.Mode))
		}
		patch.WriteString("Binary files a and b differ\n")
	}
	if patch.Len() > longestSwap {
		return ""
	}
	return patch.String()
}

// isPlain reports whether a change only adds, deletes or rewrites a regular file that bears on no other.
func isPlain(change git.Change) bool {
	isFileOrNone := func(e git.Entry) bool {
		return !e.Exists() || e.Mode == filemode.Regular || e.Mode == filemode.Executable
	}
	keepsMode := !change.Old.Exists() || !change.New.Exists() || change.Old.Mode == change.New.Mode
	return isFileOrNone(change.Old) && isFileOrNone(change.New) && keepsMode && !changesAttributes(change)
}

// quoted writes a path as a C string, which git reads whatever the path holds.
func quoted(name string) string {
	text := []byte{'"'}
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			text = fmt.Appendf(text, `\%03o`, c)
		} else {
			text = append(text, c)
		}
	}
	return string(text) + `"`
}
