package markdown

import (
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
)

var (
	criterionID  = lazyregexp.New(`AC-\d+(?:\.\d+)*`)
	criterionIDs = lazyregexp.New(`^[\s*_]*(?:AC-\d+(?:\.\d+)*(?:[\s*_,/&]|\band\b)*)+`)
)

// readCriteria finds the commands in the items of a Verify that open with a criterion's id.
func readCriteria(verify field) map[string]string {
	byID := map[string][]string{}
	var items []string
	for _, f := range verify.each() {
		items = append(items, f.items...)
	}
	for _, item := range items {
		ids := criterionIDs.FindString(item)
		if ids == "" {
			continue
		}
		check := readCheck(field{items: []string{strings.TrimLeft(item[len(ids):], "*_:–—- \t")}})
		if check.Command == "" {
			continue
		}
		for _, id := range criterionID.FindAllString(ids, maxCites) {
			byID[id] = append(byID[id], shell.Printing(check.Command, check.Prints...))
		}
	}
	criteria := map[string]string{}
	for id, commands := range byID {
		criteria[id] = shell.All(commands...)
	}
	return criteria
}
