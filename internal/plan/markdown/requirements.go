package markdown

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// ReadRequirements returns the text of a folder's requirements.md, or "" if it has none.
func ReadRequirements(folder string) (string, error) {
	page, err := loadPart(folder, "requirements.md")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return strings.TrimSpace(strings.Join(page.lines, "\n")), nil
}

var requirement = regexp.MustCompile(`(?m)^[ \t]*(?:#{1,6}|[-*|]|\d+\.)?[ \t]*(?:\[[ xX]\] )?\**(R-?\d+)\b`)

// Requirements returns the ids, such as R1, that a requirements.md gives its entries.
func Requirements(text string) []string {
	var ids []string
	for _, match := range requirement.FindAllStringSubmatch(text, -1) {
		if !slices.Contains(ids, match[1]) {
			ids = append(ids, match[1])
		}
	}
	return ids
}
