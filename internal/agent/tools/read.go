package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/repomap"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	maxMatches     = 100
	maxMatchedLine = 240
	maxListBytes   = 4 << 10
	maxSummarised  = 20_000
)

func (w Workspace) readFile(ctx context.Context, use loop.Use, args arguments) (string, error) {
	if args.EndLine > 0 && args.EndLine < args.StartLine {
		return "", errors.New("end_line is before start_line")
	}
	content, err := w.read(ctx, args.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist. list_files shows what does", args.Path)
	}
	if err != nil {
		return "", err
	}
	page := PageOf(args.Path, content, int(args.StartLine), int(args.EndLine), use.Limit)
	w.Shown.add(w.identity(args.Path), string(content), page.First, page.Last)
	return strings.TrimSpace(page.String()), nil
}

func (w Workspace) listFiles(_ context.Context, use loop.Use, args arguments) (string, error) {
	names, err := w.matching(args.Glob)
	if err != nil {
		return "", err
	}
	var list strings.Builder
	limit := min(use.Limit/2, maxListBytes)
	for name := range names {
		if list.Len()+len(name) > limit {
			return summary(names, limit), nil
		}
		list.WriteString(name + "\n")
	}
	if list.Len() == 0 {
		return "No file matches.", nil
	}
	return list.String(), nil
}

// summary is a map of more files than can be listed. The first names alone would all be from one corner.
func summary(names iter.Seq[string], limit int) string {
	var all []string
	count := "There are"
	for name := range names {
		if len(all) == maxSummarised {
			count = "There are more than"
			break
		}
		all = append(all, name)
	}
	return fmt.Sprintf("%s %d files. These are their folders, with the number in each. Use a narrower glob.\n%s", count, len(all), repomap.Draw(all, nil, limit))
}

func (w Workspace) search(ctx context.Context, use loop.Use, args arguments) (string, error) {
	names, err := w.matching(args.Glob)
	if err != nil {
		return "", err
	}
	pattern, err := regexp.Compile("(?m)" + args.Pattern)
	if err != nil { // most likely code, such as "add("
		pattern, err = regexp.Compile(regexp.QuoteMeta(args.Pattern))
	}
	if err != nil {
		return "", err
	}
	var found strings.Builder
	matches := 0
	for name := range names {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		content, err := w.decoded(ctx, name)
		if err != nil || IsBinary(content) {
			continue
		}
		number := 0
		for line := range bytes.Lines(content) {
			number++
			line = bytes.TrimRight(line, "\r\n")
			at := pattern.FindIndex(line)
			if at == nil {
				continue
			}
			matches++
			if matches > maxMatches || found.Len() > use.Limit-maxMatchedLine {
				return found.String() + "There are more. Use a narrower pattern or glob.", nil
			}
			shown := text.Fit(string(line[max(at[0]-maxMatchedLine/2, 0):]), maxMatchedLine)
			w.Shown.addOutput(shown)
			fmt.Fprintf(&found, "%s:%d: %s\n", name, number, shown)
		}
	}
	if matches == 0 {
		return "No line matches.", nil
	}
	return found.String(), nil
}

// matching returns the files that glob matches. If there are none, it is read
// as models often mean it: as a folder, or as a name at any depth.
func (w Workspace) matching(glob string) (iter.Seq[string], error) {
	readings := []string{path.Clean(glob), path.Join(glob, "**"), path.Join("**", glob)}
	if readings[0] == "." {
		readings = []string{""}
	}
	names := func(yield func(string) bool) {
		found := false
		for _, reading := range readings {
			for name := range w.Task.Files(reading) {
				found = true
				if !yield(name) {
					return
				}
			}
			if found {
				return
			}
		}
	}
	if doublestar.ValidatePattern(glob) {
		return names, nil
	}
	for range names { // its lone bracket is part of a name
		return names, nil
	}
	return nil, fmt.Errorf("%q is not a valid glob", glob)
}
