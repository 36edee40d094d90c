package text

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

const (
	gap         = "[...]\n"
	gapInLine   = " [...] "
	longestLine = 400
	// How much is shown around a line that tells of a failure.
	linesBefore, linesAfter = 3, 12
)

var (
	trouble = lazyregexp.New(`FAIL|ERROR|Error\b|Exception\b|\berror(\[\w+\]| TS\d+)?:|panic|Traceback|^E  |^ *(not ok |[●✖×] )|^_+ .* _+$|^\S+:\d+:\d+: `)
	routine = lazyregexp.New(`^ *(=== (RUN|PAUSE|CONT|NAME) |--- (PASS|SKIP): |ok +\d+ - |ok  \t|\?   \t|[✓✔] |PASS |Compiling |\[INFO\] Download|at .*\(?node:)|\.\.\. ok$| PASSED( +\[.*\])?$`)
)

var (
	warning = lazyregexp.New(`(^|: |^\S*:\d+ +|^ +\d+:\d+ +)(warning|note)(\[\w+\]| [A-Z]+\d+)?(:|  )|\wWarning: |^\[?WARN`)
	logged  = lazyregexp.New(`^\[?(\d{4}[-/]\d\d[-/]\d\d[ T])?\d\d:\d\d:\d\d|^(ERROR|CRITICAL):[\w.]+:|^(time=|\{"(time|level|ts)":)`)
)

// IsAside reports whether a line of output is a warning or from a log. Such a
// line may read like a failure, but is seldom why a command failed.
func IsAside(line string) bool { return warning.MatchString(line) || logged.MatchString(line) }

// Plain returns a command's output without colours, and with "\n" at the ends of its lines.
func Plain(output string) string { return strings.ReplaceAll(StripANSI(output), "\r\n", "\n") }

// Excerpt returns at most limit bytes of a command's output, without colours. Of a longer
// output it keeps the end, and the earliest failures with the lines around them.
// Warnings and logs get only the room that other failures leave.
func Excerpt(output string, limit int) string {
	plain := strings.ToValidUTF8(Plain(output), "")
	if len(plain) <= limit {
		return plain
	}
	if limit < longestLine {
		return strings.ToValidUTF8(plain[len(plain)-max(0, limit):], "")
	}
	if strings.Count(plain, "\n") < 2 {
		return bothEnds(plain, limit/2, limit/2-len(gapInLine))
	}
	e := excerpt{lines: slices.Collect(strings.Lines(plain)), room: limit - len(gap)}
	e.kept = make([]bool, len(e.lines))
	for i, line := range e.lines {
		if most := min(longestLine, limit/4); len(line) > most {
			e.lines[i] = bothEnds(line, most/2, most/3)
		}
	}
	e.keepEnd(limit * 3 / 4)
	e.keepFailures(func(line string) bool { return trouble.MatchString(line) && !IsAside(line) })
	e.keepFailures(trouble.MatchString)
	e.keepEnd(0)
	return e.String()
}

// bothEnds returns the first and the last bytes of s, with a mark between them.
func bothEnds(s string, first, last int) string {
	return strings.ToValidUTF8(s[:first]+gapInLine+s[len(s)-last:], "")
}

func isRoutine(line string) bool { return routine.MatchString(strings.TrimSuffix(line, "\n")) }

// excerpt is a choice of lines. Its room allows for a gap after each run of them.
type excerpt struct {
	lines []string
	kept  []bool
	room  int
}

// keep takes a line if that leaves spare bytes of room, and reports whether the line is kept.
func (e *excerpt) keep(i, spare int) bool {
	if e.kept[i] {
		return true
	}
	cost := len(e.lines[i])
	if (i == 0 || !e.kept[i-1]) && (i+1 == len(e.lines) || !e.kept[i+1]) {
		cost += len(gap)
	}
	if e.room-cost < spare {
		return false
	}
	e.kept[i] = true
	e.room -= cost
	return true
}

func (e *excerpt) keepEnd(spare int) {
	for i := len(e.lines) - 1; i >= 0; i-- {
		if !e.keep(i, spare) {
			return
		}
	}
}

// keepFailures takes the lines that tell of a failure, from the top, until one does not fit.
func (e *excerpt) keepFailures(tells func(line string) bool) {
	for i := 0; i < len(e.lines) && e.room > 0; i++ {
		if e.kept[i] || !tells(e.lines[i]) || isRoutine(e.lines[i]) {
			continue
		}
		if fitted := e.keepAround(i); !fitted {
			return
		}
	}
}

func (e *excerpt) keepAround(at int) bool {
	if !e.keep(at, 0) {
		return false
	}
	for _, side := range []struct{ step, lines int }{{-1, linesBefore}, {1, linesAfter}} {
		for n := 1; n <= side.lines; n++ {
			i := at + n*side.step
			if i < 0 || i >= len(e.lines) || isRoutine(e.lines[i]) {
				break
			}
			if fitted := e.keep(i, 0); !fitted {
				break
			}
		}
	}
	return true
}

func (e *excerpt) String() string {
	var b strings.Builder
	for i, line := range e.lines {
		if e.kept[i] {
			b.WriteString(line)
		} else if i == 0 || e.kept[i-1] {
			b.WriteString(gap)
		}
	}
	return b.String()
}
