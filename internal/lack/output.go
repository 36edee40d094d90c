package lack

import (
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/text"
)

// These bound the work that one output can cause.
const (
	maxLineBytes = 1000
	maxSightings = 500
	maxClues     = 20
	maxNamed     = 20
)

// clue is a sign, and what it said was missing.
type clue struct {
	sign    *sign
	subject string
}

// sighting is a clue on one line.
type sighting struct {
	clue
	line int
}

// output is a run's text, read for signs.
type output struct {
	text      string
	lines     []string
	exitCode  int
	failing   int
	sightings []sighting
}

func read(run Run) output {
	out := output{text: text.Plain(run.Output), exitCode: run.ExitCode, failing: run.Failing}
	for line := range strings.Lines(out.text) {
		line = strings.TrimRight(line[:min(len(line), maxLineBytes)], " \t\r\n")
		if line == "" {
			continue
		}
		if found, ok := clueIn(line); ok && len(out.sightings) < maxSightings {
			out.sightings = append(out.sightings, sighting{clue: found, line: len(out.lines)})
		}
		out.lines = append(out.lines, line)
	}
	return out
}

func clueIn(line string) (clue, bool) {
	lower := strings.ToLower(line)
	for i := range signs {
		if !strings.Contains(lower, signs[i].hint) {
			continue
		}
		if match := patterns[i].FindStringSubmatch(line); match != nil {
			parts := slices.DeleteFunc(match[1:], func(part string) bool { return part == "" })
			return clue{sign: &signs[i], subject: strings.Join(parts, " ")}, true
		}
	}
	return clue{}, false
}

// weigh says how much a sighting would explain if nothing else had failed.
func (o output) weigh(seen sighting) Weight {
	line := o.lines[seen.line]
	switch {
	case seen.sign.fatal:
		return Decisive
	case thrown.MatchString(line) && traced.MatchString(o.text):
		return Decisive
	case passing.MatchString(strings.ReplaceAll(line, seen.subject+":", "")):
		return Incidental
	case slices.Contains(seen.sign.exits, o.statusAfter(seen.line)) && o.endsAt(seen.line):
		return Decisive
	}
	return Possible
}

// statusAfter returns the status of the recipe that make says has failed just after a line, or else the run's.
func (o output) statusAfter(line int) int {
	if line+1 == len(o.lines) {
		return o.exitCode
	}
	match := makeStopped.FindStringSubmatch(o.lines[line+1])
	if match == nil || match[1] == "" || o.exitCode != 2 {
		return o.exitCode
	}
	status, _ := strconv.Atoi(match[1]) // one too large to read matches no sign
	return status
}

// endsAt reports whether nothing follows a line but what git or make adds to an error.
func (o output) endsAt(line int) bool {
	return !slices.ContainsFunc(o.lines[line+1:], func(later string) bool {
		return !makeStopped.MatchString(later) &&
			!strings.HasPrefix(later, "Use '--' to separate") && !strings.HasPrefix(later, "'git <command>") && !strings.HasPrefix(later, "Try --always")
	})
}

// failsOtherwise reports whether a line that no lack explains shows a failure of its own.
func (o output) failsOtherwise(explained map[int]bool) bool {
	hasTrace := traced.MatchString(o.text)
	for i, line := range o.lines {
		if explained[i] || relayed.MatchString(line) {
			continue
		}
		if asserted.MatchString(line) || hasTrace && thrown.MatchString(line) {
			return true
		}
	}
	return false
}

// namedFiles returns the source files that the output names, as it spells them.
func (o output) namedFiles() []string {
	var files []string
	for _, line := range o.lines {
		if len(files) >= maxNamed {
			break
		}
		for _, match := range sourceFile.FindAllStringSubmatch(line, 4) {
			if !slices.Contains(files, match[1]) && !isInstalled(match[1]) {
				files = append(files, match[1])
			}
		}
	}
	return files
}

// isInstalled reports whether a path lies among installed packages, which are not the project's own.
func isInstalled(name string) bool {
	return slices.ContainsFunc([]string{"/node_modules/", "/site-packages/", "/dist-packages/", "/lib/python", "/__pycache__/"},
		func(folder string) bool { return strings.Contains("/"+name+"/", folder) })
}
