package runners

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	// A test's own unfinished line may come first. An indented line is a test's log.
	goStart   = lazyregexp.New(`^(?:\S.*)?=== RUN +(\S+)$`)
	goResult  = lazyregexp.New(`--- (PASS|FAIL|SKIP): (\S+) \(-?[\d.]+s\)$`)
	goPackage = lazyregexp.New(`^(ok  |FAIL|\?   |)\t(\S+)(?:\t+| )(\(cached\)|[\d.]+s|\[[a-z ]+\]|coverage: )(.*)$`)
	goBuild   = lazyregexp.New(`^# \S+ \[(\S+)\.test\]$`)
	goStatus  = map[string]Status{"PASS": Passed, "FAIL": Failed, "SKIP": Skipped}
)

// goReader reads `go test`, whose lines name a package only after its tests.
type goReader struct {
	report    Report
	verbose   bool
	withTests map[string]bool // packages whose tests did not compile
	tests     []Test
	running   map[string]int
	finished  bool
}

func readGo(output []string) Report {
	output = withoutJSON(output)
	if slices.ContainsFunc(output, func(line string) bool { return strings.HasPrefix(line, "=== RUN ") }) {
		return readVerboseGo(output, nil)
	}
	return (&goReader{}).read(output, nil)
}

// readVerboseGo reads the stdout of `go test -v` or `-json`. The compiler's messages are in rest.
func readVerboseGo(output, rest []string) Report {
	return (&goReader{verbose: true}).read(withoutJSON(output), rest)
}

func (g *goReader) read(output, rest []string) Report {
	g.withTests = map[string]bool{}
	g.running = map[string]int{}
	for _, line := range slices.Concat(output, rest) {
		if m := goBuild.FindStringSubmatch(line); m != nil {
			g.withTests[m[1]] = true
		}
	}
	for _, line := range output {
		g.line(line)
	}
	if g.verbose || g.report.seen {
		g.flush("")
	}
	return g.report
}

func (g *goReader) line(line string) {
	switch {
	case strings.Contains(line, "=== RUN "):
		if m := goStart.FindStringSubmatch(line); m != nil {
			g.running[m[1]]++
		}
	case strings.Contains(line, "--- "):
		if m := goResult.FindStringSubmatch(line); m != nil && (g.running[m[2]] > 0 || !g.verbose) {
			g.running[m[2]]--
			g.tests = append(g.tests, Test{m[2], goStatus[m[1]]})
		}
	case line == "PASS":
		g.finished = true
	default:
		if m := goPackage.FindStringSubmatch(line); m != nil {
			g.endPackage(strings.TrimSpace(m[1]), m[2], m[3]+m[4])
		}
	}
}

func (g *goReader) endPackage(outcome, name, remark string) {
	failed := g.report.Failed
	finished := g.finished
	g.report.seen = true
	g.flush(name + ".")
	switch {
	case outcome == "ok" && !g.verbose:
		if !strings.Contains(remark, "[no tests to run]") {
			g.report.count(1, 0, 0)
			g.report.Partial, g.report.Uncounted = true, true
		}
	case outcome == "ok":
		if finished {
			g.report.add(name, Loaded)
			g.report.add(name+" [tests]", Loaded)
		}
	case outcome != "FAIL":
		g.report.add(name, Loaded)
	case g.report.Failed > failed:
		if !g.verbose {
			g.report.Partial, g.report.Uncounted = true, true
		}
	case strings.Contains(remark, "[setup failed]"): // the name may be a pattern, or a folder yet to be made
		g.report.add(name, Unbuilt)
	case g.withTests[name]:
		g.report.add(name+" [tests]", Broken)
	default:
		g.report.add(name, Broken)
	}
}

// flush names the package's tests. One that started and did not end has failed.
func (g *goReader) flush(prefix string) {
	for _, test := range g.tests {
		g.report.add(prefix+test.Name, test.Status)
	}
	for _, name := range slices.Sorted(maps.Keys(g.running)) {
		if g.running[name] > 0 {
			g.report.add(prefix+name, Failed)
			g.report.Unended = append(g.report.Unended, prefix+name)
		}
	}
	g.tests = nil
	g.running = map[string]int{}
	g.finished = false
}

// withoutJSON turns the events of `go test -json` back into text, one package after another.
func withoutJSON(output []string) []string {
	var plain, order []string
	packages := map[string]*strings.Builder{}
	for _, line := range output {
		var event struct{ Action, Package, Output string }
		if !strings.HasPrefix(line, `{"`) || json.Unmarshal([]byte(line), &event) != nil || event.Action == "" {
			plain = append(plain, line)
			continue
		}
		if packages[event.Package] == nil {
			packages[event.Package] = &strings.Builder{}
			order = append(order, event.Package)
		}
		packages[event.Package].WriteString(event.Output)
	}
	for _, name := range order {
		plain = append(plain, lines(packages[name].String())...)
	}
	return plain
}
