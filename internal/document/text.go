package document

import (
	"strings"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/text"
)

// widestEncoding is how many bytes of a file one byte of its text can take, in UTF-32.
const widestEncoding = 4

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Text decodes a text file: UTF-8, or UTF-16 or UTF-32 with or without a byte
// order mark. Lines end in "\n", whatever the file used. The error is a [*problem.Problem].
func Text(data []byte) (string, error) {
	encoding := text.Detect(data)
	if at := encoding.Damage(data); at >= 0 {
		sound := encoding.Decode(data[:at])
		return "", fault(lineAt(sound, len(sound)), "the file starts as UTF-16 or UTF-32, but is cut short or damaged", "save it again, as UTF-8")
	}
	s := strings.TrimLeft(encoding.Decode(data), text.BOM)
	s = strings.TrimRight(s, "\x1a") // the end-of-file mark that DOS tools append
	if strings.Contains(s, "\r") {
		s = lineEnds.Replace(s)
	}
	if at := strings.IndexByte(s, 0); at >= 0 {
		return "", fault(lineAt(s, at), "there is a NUL byte, so this is a binary file or a mix of encodings", "save it as UTF-8 text")
	}
	if !utf8.ValidString(s) {
		return "", fault(lineAt(s, firstInvalid(s)),
			"the text is not UTF-8 or UTF-16, and a legacy encoding such as Windows-1252 cannot be told from another", "save it as UTF-8")
	}
	return s, nil
}

// EncodeLike undoes [Text]: it returns s with the encoding, byte order mark and
// line ends of the original file.
func EncodeLike(original []byte, s string) []byte {
	encoding := text.Detect(original)
	old := encoding.Decode(original)
	if strings.Contains(old, "\r\n") {
		s = strings.ReplaceAll(s, "\n", "\r\n")
	}
	if strings.HasPrefix(old, text.BOM) {
		s = text.BOM + s
	}
	return encoding.Encode(s)
}

func firstInvalid(text string) int {
	for at, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[at:], "\ufffd") {
			return at
		}
	}
	return len(text)
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}
