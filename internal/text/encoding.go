package text

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// BOM is the byte order mark, as decoded text has it.
const BOM = "\ufeff"

// Encoding is how a file's bytes stand for text. The zero value is for UTF-8, and
// leaves every byte as it is, valid or not.
type Encoding struct{ wide encoding.Encoding }

var (
	utf16LE = Encoding{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf16BE = Encoding{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
	utf32LE = Encoding{utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}
	utf32BE = Encoding{utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}
)

// marks lists the byte order marks. UTF-32's come first, as one of them starts with one of UTF-16's.
var marks = []struct {
	mark     string
	encoding Encoding
}{{"\xff\xfe\x00\x00", utf32LE}, {"\x00\x00\xfe\xff", utf32BE}, {"\xff\xfe", utf16LE}, {"\xfe\xff", utf16BE}}

// ByMark returns the encoding that a file's byte order mark names, or else UTF-8.
func ByMark(data []byte) Encoding {
	for _, known := range marks {
		if bytes.HasPrefix(data, []byte(known.mark)) {
			return known.encoding
		}
	}
	return Encoding{}
}

// Unmarked returns a file that need not be text without its byte order mark, and as UTF-8 if
// the mark names another encoding. A file with no mark comes back as it is.
func Unmarked(data []byte) []byte {
	if marked := ByMark(data); marked.wide != nil {
		data = []byte(marked.Decode(data))
	}
	return bytes.TrimPrefix(data, []byte(BOM))
}

// Detect is [ByMark] for a file that is sure to be text. With no mark, it goes by
// the NULs with which UTF-16 and UTF-32 pad the ASCII that any document holds.
func Detect(data []byte) Encoding {
	if marked := ByMark(data); marked.wide != nil {
		return marked
	}
	var nuls [2]int // at even offsets, and at odd ones
	for i, b := range data {
		if b == 0 {
			nuls[i%2]++
		}
	}
	enough := max(len(data)/16, 1)
	switch {
	case len(data) >= 4 && data[0] != 0 && string(data[1:4]) == "\x00\x00\x00":
		return utf32LE
	case len(data) >= 4 && string(data[:3]) == "\x00\x00\x00" && data[3] != 0:
		return utf32BE
	case nuls[1] > enough && nuls[1] > 2*nuls[0]:
		return utf16LE
	case nuls[0] > enough && nuls[0] > 2*nuls[1]:
		return utf16BE
	}
	return Encoding{}
}

// Decode returns data as text, with its [BOM] if it has one. What is damaged
// becomes U+FFFD.
func (e Encoding) Decode(data []byte) string {
	if e.wide == nil {
		return string(data)
	}
	decoded, _ := e.wide.NewDecoder().Bytes(data) // these decoders replace, and never fail
	return string(decoded)
}

// Encode undoes [Encoding.Decode].
func (e Encoding) Encode(s string) []byte {
	if e.wide == nil {
		return []byte(s)
	}
	encoded, _ := e.wide.NewEncoder().Bytes([]byte(s)) // these encoders replace, and never fail
	return encoded
}

// Damage returns the offset of the first byte that would not come back the same
// from being decoded and encoded, or -1 if there is none.
func (e Encoding) Damage(data []byte) int {
	if e.wide == nil {
		return -1
	}
	again := e.Encode(e.Decode(data))
	if bytes.Equal(again, data) {
		return -1
	}
	same := 0
	for same < min(len(data), len(again)) && data[same] == again[same] {
		same++
	}
	return same
}
