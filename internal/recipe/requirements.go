package recipe

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

// ReadRequirements returns the text of a folder's requirements.md, or "" if it has none.
func ReadRequirements(folder string) (string, error) {
	requirements, err := plan.ReadPart(folder, "requirements.md")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(requirements), err
}

var requirement = regexp.MustCompile(`(?m)^[ \t]*(?:#{1,6}|[-*|]|\d+\.)?[ \t]*(?:\[[ xX]\] )?\**(R-?\d+)\b`)

// requirementIDs returns the ids, such as R1, that a requirements.md gives its entries.
func requirementIDs(requirements string) []string {
	var ids []string
	for _, match := range requirement.FindAllStringSubmatch(requirements, -1) {
		ids = append(ids, match[1])
	}
	return text.Unique(ids)
}

// requirementText quotes the lines of requirements.md from an entry's id to the next entry.
func requirementText(requirements, id string) string {
	var entry []string
	inside := false
	for line := range strings.SplitSeq(requirements, "\n") {
		if ids := requirementIDs(line); len(ids) > 0 {
			inside = ids[0] == id
		}
		if inside {
			entry = append(entry, line)
		}
	}
	if len(entry) == 0 {
		return requirements
	}
	return strings.TrimSpace(strings.Join(entry, "\n"))
}
