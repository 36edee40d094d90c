package contract

import (
	"bytes"
	"iter"
	"slices"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// part is a hunk of a patch, or a line that git passes over.
type part struct {
	number int
	line   []byte
	hunk   *hunkHeader // nil for such a line
	body   [][]byte
}

var (
	// headerLine matches what stands between hunks in a patch, besides the pair of file names.
	headerLine = lazyregexp.New(`^(?:\\|diff -|index |Index: |=====|(?:old|new|new file|deleted file) mode |(?:dis)?similarity index |(?:rename|copy) (?:from|to) )`)
	// freeStart matches the first line of a mail, a commit's message or binary data. Those may hold anything, up to the next file.
	freeStart = lazyregexp.New(`^(?:From: |(?:From|commit) [0-9a-f]{7}|# HG changeset patch|GIT binary patch)`)
	// signature matches the first two lines of a mail's.
	signature = lazyregexp.New(`^-- \r?\n[^-+@\s]`)
)

// parts yields a patch's parts. With hasPreamble, whatever comes before the first file is taken for a message.
func parts(patch []byte, hasPreamble bool) iter.Seq[part] {
	lines := slices.Collect(bytes.Lines(patch))
	startsWith := func(i int, prefix string) bool { return i < len(lines) && bytes.HasPrefix(lines[i], []byte(prefix)) }
	isSignature := func(i int) bool {
		return startsWith(i, "-- ") && i+1 < len(lines) && signature.MatchString(string(lines[i])+string(lines[i+1]))
	}
	return func(yield func(part) bool) {
		isFree := hasPreamble
		for i := 0; i < len(lines); i++ {
			p := part{number: i + 1, line: lines[i], hunk: readHunkHeader(lines[i])}
			switch {
			case p.hunk != nil:
				p.body = lines[i+1:][:p.hunk.covers(lines[i+1:])]
				i += len(p.body)
				isFree = false
			case startsWith(i, "--- ") && startsWith(i+1, "+++ "):
				i++
				isFree = false
				continue
			case startsWith(i, "diff --git "):
				isFree = false
				continue
			case isFree, isSignature(i), freeStart.MatchString(string(p.line)):
				isFree = true
				continue
			case headerLine.MatchString(string(p.line)):
				continue
			}
			if !yield(p) {
				return
			}
		}
	}
}
