package tools

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/text"
)

// replaceOnce replaces the one place where old occurs in content, and leaves every
// other byte alone. Line endings never count. If old does not occur as written,
// whole lines may match whatever their indentation, and replacement is indented to suit.
func replaceOnce(content, old, replacement string) (string, error) {
	body, hasBOM := strings.CutPrefix(content, text.BOM)
	old = toLF(strings.TrimPrefix(old, text.BOM))
	replacement = toLF(strings.TrimPrefix(replacement, text.BOM))
	if strings.TrimSpace(old) == "" {
		return "", errors.New("the text to replace is blank. Give the lines next to the place too")
	}
	plain := toLF(body)
	places := exactPlaces(plain, old)
	if len(places) == 0 {
		places = loosePlaces(plain, old)
	}
	switch {
	case len(places) == 0:
		return "", fmt.Errorf("the text to replace is not in it. %s", nearest(plain, old))
	case len(places) > 1:
		return "", ambiguous(plain, places)
	}
	at := places[0]
	if at.loose {
		replacement = reindent(replacement, old, plain[at.start:at.end])
		if replacement == "" && at.end < len(plain) {
			at.end++ // the lines go, with their last break
		}
	}
	start, end := offsetIn(body, at.start), offsetIn(body, at.end)
	if usesCRLF(body, start) {
		replacement = toCRLF(replacement)
	}
	edited := body[:start] + replacement + body[end:]
	if hasBOM {
		edited = text.BOM + edited
	}
	return edited, nil
}

// place is a span of bytes in content whose line endings are all LF.
type place struct {
	start, end int
	loose      bool
}

// maxPlaces is as many as an error shows.
const maxPlaces = 6

func exactPlaces(content, old string) (places []place) {
	for from := 0; len(places) < maxPlaces; {
		i := strings.Index(content[from:], old)
		if i < 0 {
			break
		}
		places = append(places, place{start: from + i, end: from + i + len(old)})
		from += i + 1
	}
	return places
}

// loosePlaces matches whole lines, without the space around each.
func loosePlaces(content, old string) (places []place) {
	lines, want := strings.Split(content, "\n"), strings.Split(strings.TrimSpace(old), "\n")
	alike := func(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }
	offset := 0
	for i := 0; i+len(want) <= len(lines) && len(places) < maxPlaces; i++ {
		if window := lines[i : i+len(want)]; slices.EqualFunc(window, want, alike) {
			places = append(places, place{start: offset, end: offset + len(strings.Join(window, "\n")), loose: true})
		}
		offset += len(lines[i]) + 1
	}
	return places
}

// reindent gives replacement the indentation that turned old into found.
func reindent(replacement, old, found string) string {
	oldLines, foundLines := withoutBlankEnds(old), strings.Split(found, "\n")
	levels := map[string]string{} // the model's indentation to the file's
	for i, line := range oldLines {
		if _, known := levels[indentOf(line)]; !known && strings.TrimSpace(line) != "" {
			levels[indentOf(line)] = indentOf(foundLines[i])
		}
	}
	tabs := strings.HasPrefix(found, "\t") || strings.Contains(found, "\n\t")
	lines := withoutBlankEnds(replacement)
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			continue
		}
		indent := indentOf(line)
		lines[i] = translateIndent(indent, levels, tabs) + line[len(indent):]
	}
	return strings.Join(lines, "\n")
}

// translateIndent goes by the deepest known level that indent begins with, or
// else steps back from the shallowest.
func translateIndent(indent string, levels map[string]string, tabs bool) string {
	inUnits := func(extra string) string {
		if tabs {
			return strings.NewReplacer("    ", "\t", "  ", "\t").Replace(extra)
		}
		return strings.ReplaceAll(extra, "\t", "    ")
	}
	for n := len(indent); n >= 0; n-- {
		if level, known := levels[indent[:n]]; known {
			return level + inUnits(indent[n:])
		}
	}
	shallowest := ""
	for from := range levels {
		if shallowest == "" || len(from) < len(shallowest) || len(from) == len(shallowest) && from < shallowest {
			shallowest = from
		}
	}
	return strings.TrimSuffix(levels[shallowest], inUnits(strings.TrimPrefix(shallowest, indent)))
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func withoutBlankEnds(content string) []string {
	lines := strings.Split(content, "\n")
	for len(lines) > 0 && strings.TrimSpace(lines[0]) == "" {
		lines = lines[1:]
	}
	for len(lines) > 0 && strings.TrimSpace(lines[len(lines)-1]) == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func toLF(content string) string   { return strings.ReplaceAll(content, "\r\n", "\n") }
func toCRLF(content string) string { return strings.ReplaceAll(toLF(content), "\n", "\r\n") }

// offsetIn turns an offset in toLF(content) into one in content.
func offsetIn(content string, offset int) int {
	i := 0
	for ; offset > 0; offset-- {
		if strings.HasPrefix(content[i:], "\r\n") {
			i++
		}
		i++
	}
	return i
}

// usesCRLF goes by the line that holds offset, or by the one before if that has no ending.
func usesCRLF(content string, offset int) bool {
	end := strings.LastIndexByte(content[:offset], '\n')
	if i := strings.IndexByte(content[offset:], '\n'); i >= 0 {
		end = offset + i
	}
	return end > 0 && content[end-1] == '\r'
}

// inStyleOf gives a file's new text the BOM and line endings of its old, which a model never sees.
func inStyleOf(old, content string) string {
	if 2*strings.Count(old, "\r\n") > strings.Count(old, "\n") {
		content = toCRLF(content)
	}
	if strings.HasPrefix(old, text.BOM) {
		content = text.BOM + strings.TrimPrefix(content, text.BOM)
	}
	return content
}
