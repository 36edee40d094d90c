package runners

import (
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Evidence is what a command left. Either file system may be nil.
type Evidence struct {
	Output           string
	Truncated        bool
	Reports, Written fs.FS
}

// Read returns the report of each runner that was heard from or is required.
// With guess, the output of a command that calls no known runner is read too.
func (p Plan) Read(e Evidence, guess bool) []Report {
	records := slices.DeleteFunc(e.records(), func(r record) bool { return r.has("tentative") && !e.showsTests(r) })
	unrecorded := slices.DeleteFunc(slices.Clone(p.certain), func(runner string) bool {
		return slices.ContainsFunc(records, func(r record) bool { return r.runner == runner })
	})
	guess = len(records) == 0 && (guess || slices.Contains(unrecorded, anyRunner))
	if guess || len(unrecorded) > 0 {
		output := lines(e.Output)
		records = append(records, record{lines: output, quoters: quoters(output), truncated: e.Truncated})
	}
	g := gatherer{plan: p, records: records, written: e.Written, guess: guess, claimedTAP: map[int]bool{}}
	var reports []Report
	for _, runner := range table {
		if report := g.report(runner); report.seen || report.Required || report.Unfinished {
			reports = append(reports, report)
		}
	}
	return reports
}

// showsTests reports whether a call ran the tests of any runner.
func (e Evidence) showsTests(r record) bool {
	g := gatherer{records: []record{r}, written: e.Written, claimedTAP: map[int]bool{}}
	return slices.ContainsFunc(table, func(runner runner) bool { return g.report(runner).ranTests() })
}

// gatherer makes each runner's report from the records of one command.
type gatherer struct {
	plan    Plan
	records []record
	written fs.FS
	guess   bool
	// claimedTAP holds the places of the records whose TAP a runner has accounted for.
	claimedTAP map[int]bool
}

// sources returns the places of the records that may hold a runner's results.
func (g gatherer) sources(id string) []int {
	var places []int
	for i, r := range g.records {
		isWhole := r.runner == "" && len(places) == 0 && (g.guess || g.plan.calls(id) > 0)
		if (r.runner == id || r.runner == anyRunner || isWhole) && (id != plainTAP || !g.claimedTAP[i]) {
			places = append(places, i)
		}
	}
	return places
}

func (g gatherer) report(runner runner) Report {
	var attempts []attempt
	calls, callsWithPass, hooked := 0, 0, false
	sources := g.sources(runner.id)
	for _, i := range sources {
		r := g.records[i].readBy(runner.id)
		direct := r.runner == runner.id
		part, recorded := runner.read(r, direct || r.runner == "" && g.plan.calls(runner.id) > 0)
		if r.has("tentative") && !part.ranTests() { // a mere build prints the same errors as a build of tests
			part = Report{}
		}
		hooked = hooked || recorded
		if runner.printsTAP && (part.seen || part.Unfinished) {
			g.claimedTAP[i] = true
		}
		if direct {
			calls++
			callsWithPass += min(1, part.Passed)
			part.Unfinished = part.Unfinished || r.has("succeeded") && !part.seen && runner.files == ""
		}
		attempts = append(attempts, newAttempt(part, r.text("call"), r.has("fallback")))
	}
	report := runner.combine(attempts)
	if runner.files != "" && !hooked && len(sources) > 0 { // no one call owns these files
		report = withFiles(report, readJUnitFiles(g.written, runner.files, g.records[sources[0]].begun()))
	} else {
		report.Idle = callsWithPass < min(calls, g.plan.calls(runner.id))
	}
	report.Runner = runner.title
	report.Required = calls > 0 || g.plan.calls(runner.id) > 0
	report.noteRetries()
	return report
}

// read prefers what a hook recorded to what the runner printed. With alone, no other runner can have printed.
func (runner runner) read(r record, alone bool) (report Report, recorded bool) {
	var attempts []attempt
	unfinished := false
	for _, name := range r.names {
		unfinished = unfinished || strings.HasPrefix(name, "unfinished."+runner.id+".")
		if !strings.HasPrefix(name, runner.id+".") {
			continue
		}
		if part, ok := runner.readFile(r, name); ok {
			// A launcher's script cannot be seen. That it succeeded is the sign that it accepts a later run.
			attempts = append(attempts, newAttempt(part, r.text(stem(name)+".call"), r.has("succeeded")))
		}
	}
	recorded = len(attempts) > 0
	if recorded {
		report = runner.combine(attempts)
	} else {
		report = runner.readPrinted(r, alone)
	}
	if recorded && runner.printsLoadErrors {
		for _, test := range runner.printed(r).Tests {
			if test.Status == Broken || test.Status == Unbuilt {
				report.name(test.Name, test.Status)
			}
		}
	}
	report.Unfinished = report.Unfinished || unfinished && r.has("succeeded")
	if unfinished && !r.has("succeeded") && report.Failed+len(report.Failing()) == 0 {
		report.name(cutShort, Unbuilt)
	}
	return report, recorded
}

// cutShort stands for the tests of a run that failed before it could report them.
const cutShort = "a run that ended before its tests did"

func (runner runner) readPrinted(r record, alone bool) Report {
	var report Report
	if runner.printed != nil {
		report = runner.printed(r)
	}
	if !report.seen && runner.printsTAP && alone && runner.id != nodeTest {
		report = readTAP(r.lines)
	}
	if r.truncated && report.seen {
		report.Partial, report.Uncounted = true, true
	}
	return report
}

// readFile reads one of the files that a hook left, if that holds results.
func (runner runner) readFile(r record, name string) (report Report, ok bool) {
	content, truncated := readFile(r.files, name)
	switch path.Ext(name) {
	case ".events":
		report = readEvents(content)
	case ".log":
		report = readVerboseGo(lines(content), r.lines)
	case ".outline":
		report = nodeReader{hasFiles: true}.read(lines(content))
	case ".tap":
		report = readTAP(lines(content))
		if !report.seen {
			return report, false
		}
	case ".xml":
		cases, err := parseJUnit([]byte(content))
		if err != nil {
			return report, false
		}
		report = runner.judgeCases(cases, r, r.has(stem(name)+".succeeded"))
	default:
		return report, false
	}
	if truncated {
		report.Fault = "it reported more than can be read: make the tests print less"
	}
	return report, true
}

var eventStatus = map[string]Status{
	"pass": Passed, "retried": Passed, "fail": Failed, "unended": Failed,
	"skip": Skipped, "broken": Broken, "unbuilt": Unbuilt, "loaded": Loaded,
}

// readEvents reads what most hooks write: a JSON array of status and name on each line.
func readEvents(text string) Report {
	report := Report{seen: true}
	for line := range strings.Lines(text) {
		var event [2]string
		err := json.Unmarshal([]byte(line), &event)
		word, isSubtest := strings.CutPrefix(event[0], "subtest ")
		switch status, ok := eventStatus[word]; {
		case err == nil && word == "empty":
			report.Empty = append(report.Empty, event[1])
		case err == nil && word == "selection":
			report.Selections = append(report.Selections, event[1])
		case !ok || err != nil:
			report.Fault = "its record of the tests is damaged"
		case isSubtest:
			report.name(event[1], status)
			report.subtests = append(report.subtests, Test{event[1], status})
		default:
			report.add(event[1], status)
		}
		switch event[0] {
		case "retried":
			report.Retried = append(report.Retried, event[1])
		case "unended":
			report.Unended = append(report.Unended, event[1])
		}
	}
	return report
}

// byLines adapts a reader that needs only what was printed.
func byLines(read func([]string) Report) func(record) Report {
	return func(r record) Report { return read(r.lines) }
}
