package change

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// Hunk is a part of a change that can be undone by itself.
type Hunk struct {
	Path string
	// Start and End are its lines in the changed file, counted from 1. For lines that were only
	// deleted, both are the line before them. For a file that has no lines to name, they are 0.
	Start, End int

	isWhole  bool // it is all that the change does to the file
	old, new span
}

// span is some lines of a file, as slice indices.
type span struct{ from, to int }

// ErrInseparable means that a hunk cannot be undone alone, as when a file has taken the place of a folder.
var ErrInseparable = errors.New("the hunk cannot be undone by itself")

var hunkHeader = lazyregexp.New(`(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// Hunks lists the hunks of the chosen files, as git finds them with no lines of context.
// A file that is new, deleted or binary is one hunk.
func Hunks(ctx context.Context, repo git.Repo, objects *git.Objects, c Change, chosen func(path string) bool) ([]Hunk, error) {
	var all []Hunk
	for _, file := range c.files {
		if !chosen(file.Path) {
			continue
		}
		hunks, err := hunksOf(ctx, repo, objects, file)
		if err != nil {
			return nil, fmt.Errorf("find the hunks of %s: %w", file.Path, err)
		}
		all = append(all, hunks...)
	}
	return all, nil
}

func hunksOf(ctx context.Context, repo git.Repo, objects *git.Objects, file git.Change) ([]Hunk, error) {
	whole := Hunk{Path: file.Path, isWhole: true}
	if !file.New.IsRegular() {
		return []Hunk{whole}, nil
	}
	if !file.Old.IsRegular() {
		lines, err := linesOf(objects, file.New)
		whole.Start, whole.End = min(1, len(lines)), len(lines)
		return []Hunk{whole}, err
	}
	diff, err := repo.Run(ctx, "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--unified=0", "--inter-hunk-context=0", file.Old.Hash.String(), file.New.Hash.String())
	if err != nil {
		return nil, err
	}
	var hunks []Hunk
	for _, header := range hunkHeader.FindAllStringSubmatch(diff, -1) {
		h := Hunk{Path: file.Path, old: spanOf(header[1], header[2]), new: spanOf(header[3], header[4])}
		h.End = max(h.new.to, 1)
		h.Start = min(h.new.from+1, h.End)
		hunks = append(hunks, h)
	}
	if len(hunks) == 0 {
		return []Hunk{whole}, nil
	}
	return hunks, nil
}

// spanOf reads one side of a hunk's header. An empty side names the line before it.
func spanOf(line, count string) span {
	first, _ := strconv.Atoi(line) // the pattern admits only digits
	n := 1
	if count != "" {
		n, _ = strconv.Atoi(count)
	}
	if n == 0 {
		return span{first, first}
	}
	return span{first - 1, first - 1 + n}
}

func linesOf(objects *git.Objects, e git.Entry) ([][]byte, error) {
	content, err := objects.Blob(e.Hash)
	return slices.Collect(bytes.Lines(content)), err
}

// Without returns the change less one of its hunks.
func (c Change) Without(objects *git.Objects, h Hunk) (Change, error) {
	files := c.Files()
	at := slices.IndexFunc(files, func(file git.Change) bool { return file.Path == h.Path })
	if h.isWhole {
		files[at].New = files[at].Old
	} else {
		content, err := undo(objects, files[at], h)
		if err != nil {
			return Change{}, err
		}
		files[at].New.Hash, err = objects.WriteBlob(content)
		if err != nil {
			return Change{}, err
		}
	}
	less, err := New(objects, c.base, slices.DeleteFunc(files, func(file git.Change) bool { return file.Old == file.New }))
	if err != nil {
		return Change{}, fmt.Errorf("%w: %w", ErrInseparable, err)
	}
	return less, nil
}

func undo(objects *git.Objects, file git.Change, h Hunk) ([]byte, error) {
	before, err := linesOf(objects, file.Old)
	if err != nil {
		return nil, err
	}
	after, err := linesOf(objects, file.New)
	if err != nil {
		return nil, err
	}
	return bytes.Join(slices.Concat(after[:h.new.from], before[h.old.from:h.old.to], after[h.new.to:]), nil), nil
}
