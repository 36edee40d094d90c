package document

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// widestEncoding is how many bytes of a file one byte of its text can take, in UTF-32.
const widestEncoding = 4

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Text decodes a text file: UTF-8, or UTF-16 or UTF-32 with or without a byte
// order mark. Lines end in "\n", whatever the file used. The error is a [*problem.Problem].
func Text(data []byte) (string, error) {
	text := string(data)
	if width, order := encoding(data); width > 1 {
		var err error
		if text, err = decodeWide(data, width, order); err != nil {
			return "", err
		}
	}
	text = strings.TrimLeft(text, "\ufeff")
	text = strings.TrimRight(text, "\x1a") // the end-of-file mark that DOS tools append
	if strings.Contains(text, "\r") {
		text = lineEnds.Replace(text)
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", fault(lineAt(text, at), "there is a NUL byte, so this is a binary file or a mix of encodings",
			"save it as UTF-8 text")
	}
	if !utf8.ValidString(text) {
		return "", fault(lineAt(text, firstInvalid(text)), "the text is not UTF-8 or UTF-16, and a legacy encoding such as Windows-1252 cannot be told from another",
			"save it as UTF-8")
	}
	return text, nil
}

// EncodeLike undoes [Text]: it returns text with the encoding, byte order mark
// and line ends of the original file.
func EncodeLike(original []byte, text string) []byte {
	width, order := encoding(original)
	encode := func(text string) (data []byte) {
		switch width {
		case 2:
			data, _ = binary.Append(nil, order, utf16.Encode([]rune(text)))
		case 4:
			data, _ = binary.Append(nil, order, []rune(text))
		default:
			data = []byte(text)
		}
		return data
	}
	if bytes.Contains(original, encode("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if bytes.HasPrefix(original, encode("\ufeff")) {
		text = "\ufeff" + text
	}
	return encode(text)
}

// encoding returns the size of the file's code units, and their byte order.
func encoding(data []byte) (width int, order binary.ByteOrder) {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\xff\xfe\x00\x00"), len(data) >= 4 && data[0] != 0 && string(data[1:4]) == "\x00\x00\x00":
		return 4, binary.LittleEndian
	case starts("\x00\x00\xfe\xff"), len(data) >= 4 && starts("\x00\x00\x00") && data[3] != 0:
		return 4, binary.BigEndian
	case starts("\xff\xfe"):
		return 2, binary.LittleEndian
	case starts("\xfe\xff"):
		return 2, binary.BigEndian
	}
	// With no mark, the ASCII that any document holds shows as NULs on one side of each pair.
	var nuls [2]int
	for i, b := range data {
		if b == 0 {
			nuls[i%2]++
		}
	}
	switch enough := max(len(data)/16, 1); {
	case nuls[1] > enough && nuls[1] > 2*nuls[0]:
		return 2, binary.LittleEndian
	case nuls[0] > enough && nuls[0] > 2*nuls[1]:
		return 2, binary.BigEndian
	}
	return 1, nil
}

func decodeWide(data []byte, width int, order binary.ByteOrder) (string, error) {
	var text strings.Builder
	for len(data) > 0 {
		r, size := rune(-1), width
		switch {
		case len(data) < width:
		case width == 4:
			r = rune(order.Uint32(data))
		default:
			r = rune(order.Uint16(data))
			if utf16.IsSurrogate(r) && len(data) >= 4 {
				if pair := utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); pair != utf8.RuneError {
					r, size = pair, 4
				}
			}
		}
		if !utf8.ValidRune(r) {
			return "", fault(lineAt(text.String(), text.Len()), "the file starts as UTF-16 or UTF-32, but is cut short or damaged",
				"save it again, as UTF-8")
		}
		text.WriteRune(r)
		data = data[size:]
	}
	return text.String(), nil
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
