package agent

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/coderunner/code-runner/worktree"
)

// readText returns a file as the model sees it: UTF-16 becomes UTF-8.
func readText(task *worktree.Task, name string) ([]byte, error) {
	content, err := task.Read(name)
	text, _ := decoded(content)
	return text, err
}

// decoded turns UTF-16 with a byte order mark into UTF-8, and says how to turn
// it back. Anything else, or what would not come back the same, is left alone.
func decoded(content []byte) ([]byte, encoding.Encoding) {
	for mark, order := range map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian} {
		if !bytes.HasPrefix(content, []byte(mark)) {
			continue
		}
		utf16 := unicode.UTF16(order, unicode.IgnoreBOM)
		text, _ := utf16.NewDecoder().Bytes(content) // a failure shows in the comparison
		if again, _ := utf16.NewEncoder().Bytes(text); bytes.Equal(again, content) {
			return text, utf16
		}
	}
	return content, encoding.Nop
}

// encodedLike gives text the encoding of the file that it replaces.
func encodedLike(old []byte, text string) ([]byte, error) {
	_, format := decoded(old)
	return format.NewEncoder().Bytes([]byte(text))
}
