package runners

import (
	"encoding/json"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// maxFile bounds how much of one record or report is read.
const maxFile = 64 << 20

// readers lists each runner, its name for people, and the reader of what it prints.
var readers = []struct {
	runner, title string
	read          func(lines []string) Report
}{
	{goTest, "go test", readGo},
	{pytest, "pytest", readPytest},
	{unittest, "unittest", readUnittest},
	{nodeTest, "node --test", readNode},
	{jest, "jest", readJest},
	{vitest, "vitest", readVitest},
	{cargo, "cargo test", readCargo},
	{maven, "Maven Surefire", readMaven},
}

// Evidence is what a command left. Either file system may be nil.
type Evidence struct {
	Output           string
	Truncated        bool
	Reports, Written fs.FS
}

// record is one call of a runner or launcher. Without a folder, it is the whole command.
type record struct {
	runner, folder string
	lines          []string
	truncated      bool
	succeeded      bool
}

// Read returns the report of each runner that was heard from or is required.
// With guess, the output of a command that calls no known runner is read too.
func (p Plan) Read(e Evidence, guess bool) []Report {
	records := e.records()
	unrecorded := slices.DeleteFunc(slices.Clone(p.certain), func(runner string) bool {
		return slices.ContainsFunc(records, func(r record) bool { return r.runner == runner })
	})
	guess = len(records) == 0 && (guess || slices.Contains(unrecorded, anyRunner))
	var output []string
	if guess || len(unrecorded) > 0 {
		output = lines(e.Output)
	}
	var reports []Report
	for _, reader := range readers {
		report := Report{Runner: reader.title, Required: slices.Contains(p.certain, reader.runner)}
		mine := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.runner != reader.runner && r.runner != anyRunner })
		if len(mine) == 0 && (guess || report.Required) {
			mine = []record{{lines: output, truncated: e.Truncated}}
		}
		calls, callsWithPass := 0, 0
		for _, r := range mine {
			part := e.read(r, reader.runner, reader.read)
			if r.runner == reader.runner && reader.runner != maven { // a quiet Maven leaves only files, which no one call owns
				part.Unfinished = part.Unfinished || r.succeeded && !part.seen
				calls++
				callsWithPass += min(1, part.Passed)
			}
			report.Required = report.Required || r.runner == reader.runner
			report.merge(part)
		}
		report.Idle = callsWithPass < min(calls, p.calls(reader.runner))
		if reader.runner == maven && len(mine) > 0 {
			report = withSurefireFiles(report, e.Written)
		}
		if report.seen || report.Required || report.Unfinished {
			reports = append(reports, report)
		}
	}
	return reports
}

func (e Evidence) records() []record {
	var records []record
	for _, folder := range names(e.Reports, ".") {
		runner, _, ok := strings.Cut(folder, ".")
		files := names(e.Reports, folder)
		if !ok || !slices.Contains(files, "stdout") || slices.Contains(files, "absent") {
			continue
		}
		stdout, cutOut := readFile(e.Reports, folder+"/stdout")
		stderr, cutErr := readFile(e.Reports, folder+"/stderr")
		records = append(records, record{runner, folder, lines(stdout + "\n" + stderr), cutOut || cutErr, slices.Contains(files, "succeeded")})
	}
	return records
}

// read prefers what a hook recorded to what the runner printed.
func (e Evidence) read(r record, runner string, readLines func([]string) Report) Report {
	var report Report
	hooked, unfinished := false, false
	for _, name := range names(e.Reports, r.folder) {
		unfinished = unfinished || r.succeeded && strings.HasPrefix(name, "unfinished."+runner+".")
		if !strings.HasPrefix(name, runner+".") {
			continue
		}
		text, truncated := readFile(e.Reports, path.Join(r.folder, name))
		hooked = true
		if runner == goTest {
			report.merge(readVerboseGo(lines(text), r.lines))
		} else {
			report.merge(readEvents(text))
		}
		if truncated {
			report.Fault = "it reported more than can be read: make the tests print less"
		}
	}
	if !hooked {
		report = readLines(r.lines)
		if r.truncated && report.seen {
			report.Partial, report.Uncounted = true, true
		}
	}
	report.Unfinished = unfinished
	return report
}

var eventStatus = map[string]Status{"pass": Passed, "fail": Failed, "skip": Skipped, "broken": Broken}

// readEvents reads what the Python and Node hooks write: a JSON array of status and name on each line.
func readEvents(text string) Report {
	report := Report{seen: true}
	for line := range strings.Lines(text) {
		var event [2]string
		err := json.Unmarshal([]byte(line), &event)
		if status, ok := eventStatus[event[0]]; ok && err == nil {
			report.add(event[1], status)
		} else {
			report.Fault = "its record of the tests is damaged"
		}
	}
	return report
}

func names(files fs.FS, folder string) []string {
	if files == nil || folder == "" {
		return nil
	}
	entries, _ := fs.ReadDir(files, folder)
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

// readFile returns nothing for a file that cannot be read: no test is then seen to pass.
func readFile(files fs.FS, name string) (text string, truncated bool) {
	file, err := files.Open(name)
	if err != nil {
		return "", false
	}
	defer file.Close()
	var b strings.Builder
	n, _ := io.Copy(&b, io.LimitReader(file, maxFile))
	return b.String(), n == maxFile
}
