package text

import (
	"regexp"
	"slices"
	"strings"
)

const (
	gap         = "[...]\n"
	longestLine = 400
	// How much is shown around a line that tells of a failure.
	linesBefore, linesAfter = 3, 12
)

var (
	trouble = regexp.MustCompile(`FAIL|ERROR|Error\b|Exception\b|\berror(\[\w+\]| TS\d+)?:|panic|Traceback|^E  |^ *(not ok |[●✖×] )|^_+ .* _+$|^\S+:\d+:\d+: `)
	routine = regexp.MustCompile(`^ *(=== (RUN|PAUSE|CONT|NAME) |--- (PASS|SKIP): |ok +\d+ - |ok  \t|\?   \t|[✓✔] |PASS |Compiling |\[INFO\] Download|at .*\(?node:)|\.\.\. ok$| PASSED( +\[.*\])?$`)
)

// Plain returns a command's output without colours, and with "\n" at the ends of its lines.
func Plain(output string) string { return strings.ReplaceAll(StripANSI(output), "\r\n", "\n") }

// Excerpt returns at most limit bytes of a command's output, without colours. Of a longer
// output it keeps the end, and the earliest failures with the lines around them.
func Excerpt(output string, limit int) string {
	plain := strings.ToValidUTF8(Plain(output), "")
	if len(plain) <= limit {
		return plain
	}
	if limit < longestLine || strings.Count(plain, "\n") < 2 {
		return strings.ToValidUTF8(plain[len(plain)-max(0, limit):], "")
	}
	e := excerpt{lines: slices.Collect(strings.Lines(plain)), room: limit - len(gap)}
	e.kept = make([]bool, len(e.lines))
	for i, line := range e.lines {
		if most := min(longestLine, limit/4); len(line) > most {
			e.lines[i] = strings.ToValidUTF8(line[:most/2]+" [...] "+line[len(line)-most/3:], "")
		}
	}
	e.keepEnd(limit * 3 / 4)
	for i := 0; i < len(e.lines) && e.room > 0; i++ {
		if e.kept[i] || !trouble.MatchString(e.lines[i]) || isRoutine(e.lines[i]) {
			continue
		}
		if fitted := e.keepAround(i); !fitted {
			break
		}
	}
	e.keepEnd(0)
	return e.String()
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
