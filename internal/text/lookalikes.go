package text

import (
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// counter matches a word that differs between lines of one kind: a number, a time or an id.
var counter = lazyregexp.New(`\w*\d\w*`)

// foldLookAlikes counts, in place of showing them, the lines of each long run that only
// repeats earlier lines with other numbers. A run's last line stays, as it leads to what follows.
func foldLookAlikes(output string) string {
	const examples, longRun = 5, 10
	var folded strings.Builder
	var run []string
	endRun := func() {
		if len(run) >= longRun {
			fmt.Fprintf(&folded, "[... %d lines like those above]\n", len(run)-1)
			run = run[len(run)-1:]
		}
		folded.WriteString(strings.Join(run, ""))
		run = nil
	}
	seen := map[string]int{}
	for line := range strings.Lines(output) {
		shape := counter.ReplaceAllString(OneLine(line), "0")
		seen[shape]++
		if seen[shape] > examples {
			run = append(run, line)
			continue
		}
		endRun()
		folded.WriteString(line)
	}
	endRun()
	return folded.String()
}
