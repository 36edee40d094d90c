package runners

import (
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	tapStart    = lazyregexp.New(`^( *)# Subtest: (.*)$`)
	tapResult   = lazyregexp.New(`^( *)(ok|not ok) \d+ - (.*?)( # (?:SKIP|TODO|EXPECTED FAILURE).*)?$`)
	specStart   = lazyregexp.New(`^( *)▶ (.*?)( \([\d.]+ms\))?$`)
	specResult  = lazyregexp.New(`^( *)(✔|✖|﹣|⚠) (.*?)(?: \([\d.]+ms\))?( # .*)?$`)
	nodeSummary = lazyregexp.New(`^(?:#|ℹ) (tests|pass|fail|cancelled|skipped|todo|duration_ms) ([\d.]+)$`)
	nodeFile    = lazyregexp.New(`^(/.*|\S+)\.[cm]?[jt]s$`)
)

// nodeReader reads the tap and spec reporters of `node --test`. Both show a test's groups by indentation.
type nodeReader struct {
	report, run Report
	groups      []nodeGroup
	files       int  // that passed as a whole
	expected    int  // failures, which the summary counts as passes
	tap         bool // else a line like tap's is a test's own text
	// hasFiles says that this is the hook's record, in which each outermost title starts with its file.
	hasFiles bool
}

type nodeGroup struct {
	indent int
	name   string
	filled bool
	failed bool // a test in it failed
}

func readNode(output []string) Report { return nodeReader{}.read(output) }

func (n nodeReader) read(output []string) Report {
	details := ""
	recap := false
	for _, line := range output {
		trimmed := strings.TrimLeft(line, " ")
		switch {
		case details != "": // a tap result's block, which quotes the test's own text
			if line == details {
				details = ""
			}
		case trimmed == "---" && len(n.run.Tests) > 0 && line != trimmed:
			details = strings.TrimSuffix(line, "---") + "..."
		case line == "✖ failing tests:":
			recap = true
		default:
			n.line(line, recap)
		}
	}
	if n.files > 0 && n.files == n.report.Passed {
		n.report.Note = "node --test reported whole files and no single test, so a file passes by its exit status alone"
	}
	return n.report
}

func (n *nodeReader) line(line string, recap bool) {
	if !recap && strings.HasSuffix(line, " # EXPECTED FAILURE") && !strings.Contains(line, "not ok ") && !strings.Contains(line, "✖") {
		n.expected++
	}
	if m := nodeSummary.FindStringSubmatch(line); m != nil {
		n.summary(m[1], number(m[2]))
	} else if m := tapStart.FindStringSubmatch(line); m != nil {
		n.tap = true
		n.open(len(m[1]), m[2])
	} else if m := tapResult.FindStringSubmatch(line); m != nil && n.tap {
		n.result(len(m[1]), m[3], m[2] == "ok", m[4] != "")
	} else if recap {
		n.run.Partial = n.run.Partial || specResult.MatchString(line) && !strings.Contains(line, "✖")
	} else if m := specStart.FindStringSubmatch(line); m != nil && m[3] == "" {
		n.open(len(m[1]), m[2])
	} else if m != nil {
		n.close(len(m[1]))
	} else if m := specResult.FindStringSubmatch(line); m != nil {
		n.result(len(m[1]), m[3], m[2] == "✔", m[4] != "" || m[2] == "﹣")
	}
}

func (n *nodeReader) open(indent int, name string) {
	n.close(indent)
	n.groups = append(n.groups, nodeGroup{indent: indent, name: name})
}

// close leaves the groups at or below an indentation, and reports whether one held tests, and a failure.
func (n *nodeReader) close(indent int) (filled, failed bool) {
	for last := len(n.groups) - 1; last >= 0 && n.groups[last].indent >= indent; last-- {
		filled = filled || n.groups[last].filled
		failed = failed || n.groups[last].failed
		n.groups = n.groups[:last]
	}
	return filled, failed
}

func (n *nodeReader) result(indent int, name string, ok, skipped bool) {
	isGroup, explained := n.close(indent)
	isFile := indent == 0 && !isGroup && nodeFile.MatchString(name)
	if n.hasFiles {
		isFile = indent == 0 && !strings.Contains(name, " > ")
	}
	for i := len(n.groups) - 1; i >= 0; i-- {
		group := &n.groups[i]
		group.filled = true
		group.failed = group.failed || !ok && !skipped
		name = group.name + " > " + name
	}
	switch {
	case skipped:
		n.run.name(name, Skipped)
	case isGroup && (ok || explained):
		n.run.name(name, Loaded)
	case ok:
		n.run.name(name, Passed)
		if isFile {
			n.files++
		}
	case isFile && !n.hasFiles:
		n.run.name(name, Unbuilt)
	case isFile, isGroup:
		n.run.name(name, Broken)
	default:
		n.run.name(name, Failed)
	}
}

func (n *nodeReader) summary(word string, count int) {
	switch word {
	case "pass":
		expected := min(count, n.expected)
		n.run.count(count-expected, 0, expected)
		n.expected = 0
	case "fail", "cancelled":
		n.run.count(0, count, 0)
	case "skipped":
		n.run.count(0, 0, count)
	case "todo": // --test-force-exit can lose the line after this one
		n.run.count(0, 0, count)
		fallthrough
	case "duration_ms":
		n.run.seen = true
		n.run.Partial = n.run.Partial || len(n.run.Tests) < n.run.Passed+n.run.Failed
		n.report.merge(n.run)
		n.run = Report{}
		n.groups = nil
		n.tap = false
	}
}
