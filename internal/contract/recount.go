package contract

import (
	"bytes"
	"slices"
)

// recounted returns a patch of git's with the line counts that its hunks really have. People
// edit drafted tests in place, and git would silently drop the lines beyond a hunk's count.
func recounted(patch []byte) []byte {
	if !bytes.HasPrefix(patch, []byte("diff --git ")) {
		return patch
	}
	var out [][]byte
	lines := slices.Collect(bytes.Lines(patch))
	for i := 0; i < len(lines); i++ {
		header := readHunkHeader(lines[i])
		if header == nil {
			out = append(out, lines[i])
			continue
		}
		body := hunkBody(lines[i+1:])
		i += len(body)
		body = withoutGap(body, header.size)
		if header.oldStart == "0" { // in a new file, a blank line can only be one that is added
			markBlanks(body)
		}
		header.size = sizeOf(body)
		out = append(out, header.line())
		out = append(out, body...)
	}
	return bytes.Join(out, nil)
}

// hunkBody returns the lines up to the next hunk or file.
func hunkBody(lines [][]byte) [][]byte {
	end := slices.IndexFunc(lines, func(line []byte) bool {
		return readHunkHeader(line) != nil || bytes.HasPrefix(line, []byte("diff --git "))
	})
	if end < 0 {
		return lines
	}
	return lines[:end]
}

// withoutGap drops the blank lines at a hunk's end that its header does not count as lines of the old file.
func withoutGap(body [][]byte, declared hunkSize) [][]byte {
	for extra := sizeOf(body).before - declared.before; extra > 0 && isBlank(body[len(body)-1]); extra-- {
		body = body[:len(body)-1]
	}
	return body
}

func markBlanks(body [][]byte) {
	for i, line := range body {
		if isBlank(line) {
			body[i] = []byte("+\n")
		}
	}
}

func isBlank(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }
