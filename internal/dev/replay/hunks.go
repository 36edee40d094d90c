package main

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
)

var hunkHeader = regexp.MustCompile(`(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// hunk is one run of changed lines in a file of the fix.
type hunk struct {
	file      git.Change
	codeLines int
	// without is the fixed file with this hunk left out.
	without string
}

// hunkLeftOut drops the hunk with the most code, from a fix that has at least two with code.
func hunkLeftOut(ctx context.Context, h *history) ([]git.Change, error) {
	var all []hunk
	for _, file := range h.code {
		if !file.Old.IsRegular() || !file.New.IsRegular() || languageOf(file.Path).name != h.language().name {
			continue
		}
		hunks, err := h.codeHunks(ctx, file)
		if err != nil {
			return nil, err
		}
		all = append(all, hunks...)
	}
	if len(all) < 2 {
		return nil, errDoesNotApply
	}
	largest := slices.MaxFunc(all, func(a, b hunk) int { return cmp.Compare(a.codeLines, b.codeLines) })
	blob, err := h.objects.WriteBlob([]byte(largest.without))
	largest.file.New.Hash = blob
	return h.fixWith(largest.file), err
}

func (h *history) codeHunks(ctx context.Context, file git.Change) ([]hunk, error) {
	diff, err := h.repo.Run(ctx, "diff", "-U0", file.Old.Hash.String(), file.New.Hash.String())
	if err != nil {
		return nil, err
	}
	before, err := h.lines(file.Old)
	if err != nil {
		return nil, err
	}
	after, err := h.lines(file.New)
	if err != nil {
		return nil, err
	}
	var hunks []hunk
	for _, header := range hunkHeader.FindAllStringSubmatch(diff, -1) {
		oldStart, oldEnd := span(header[1], header[2])
		newStart, newEnd := span(header[3], header[4])
		changed := slices.Concat(before[oldStart:oldEnd], after[newStart:newEnd])
		code := slices.DeleteFunc(changed, func(line string) bool { return !isCode(line) })
		if len(code) > 0 {
			without := slices.Concat(after[:newStart], before[oldStart:oldEnd], after[newEnd:])
			hunks = append(hunks, hunk{file: file, codeLines: len(code), without: strings.Join(without, "")})
		}
	}
	return hunks, nil
}

func (h *history) lines(file git.Entry) ([]string, error) {
	content, err := h.objects.Blob(file.Hash)
	return slices.Collect(strings.Lines(string(content))), err
}

// span turns one side of a hunk's header, which is all digits, into slice bounds.
// An empty side names the line before it.
func span(line, count string) (start, end int) {
	start, _ = strconv.Atoi(line)
	length, _ := strconv.Atoi(cmp.Or(count, "1"))
	if length > 0 {
		start--
	}
	return start, start + length
}
