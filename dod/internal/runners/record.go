package runners

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// maxFile bounds how much of one record or report is read.
const maxFile = 64 << 20

// record is one call of a runner or launcher. Without a folder, it is the whole command.
type record struct {
	runner string
	// files is the call's folder, and names lists what it holds, in the order of the calls within.
	files fs.FS
	names []string
	// lines is what the call printed. For a launcher, quoters says who quotes each line.
	lines, quoters []string
	truncated      bool
}

func (r record) has(name string) bool { return slices.Contains(r.names, name) }

func (r record) text(name string) string {
	if !r.has(name) {
		return ""
	}
	text, _ := readFile(r.files, name)
	return text
}

// begun returns when the call started, or the zero time.
func (r record) begun() time.Time {
	if !r.has("begun") {
		return time.Time{}
	}
	return modified(r.files, "begun")
}

// quoters returns, for each line, the runner that quotes it, or "".
func quoters(output []string) []string {
	owners := make([]string, len(output))
	inside := -1
	for n, line := range output {
		if inside >= 0 && quotes[inside].closes.MatchString(line) {
			inside = -1
		}
		for i := 0; inside < 0 && i < len(quotes); i++ {
			if quotes[i].opens.MatchString(line) {
				inside = i
			}
		}
		if inside >= 0 {
			owners[n] = quotes[inside].owner
		}
	}
	return owners
}

// readBy returns the record without the output that other runners merely quote.
func (r record) readBy(id string) record {
	if !slices.ContainsFunc(r.quoters, func(owner string) bool { return owner != "" && owner != id }) {
		return r
	}
	var kept []string
	for n, line := range r.lines {
		if r.quoters[n] == "" || r.quoters[n] == id {
			kept = append(kept, line)
		}
	}
	r.lines, r.quoters = kept, nil
	return r
}

// records returns the calls in the order in which they began.
func (e Evidence) records() []record {
	var records []record
	for _, folder := range names(e.Reports, ".") {
		runner, _, ok := strings.Cut(folder, ".")
		files, err := fs.Sub(e.Reports, folder)
		r := record{runner: runner, files: files, names: names(e.Reports, folder)}
		if !ok || err != nil || !r.has("stdout") || r.has("absent") {
			continue
		}
		stdout, cutOut := readFile(files, "stdout")
		stderr, cutErr := readFile(files, "stderr")
		r.lines = lines(stdout + "\n" + stderr)
		if runner == anyRunner {
			r.quoters = quoters(r.lines)
		}
		r.truncated = cutOut || cutErr
		records = append(records, r)
	}
	return records
}

// names lists a folder. The hooks start a name with RUNNER.N, where N gives the order.
func names(files fs.FS, folder string) []string {
	if files == nil {
		return nil
	}
	entries, _ := fs.ReadDir(files, folder)
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	place := func(name string) int {
		_, rest, _ := strings.Cut(name, ".")
		digits, _, _ := strings.Cut(rest, ".")
		return number(digits)
	}
	slices.SortStableFunc(all, func(a, b string) int { return cmp.Compare(place(a), place(b)) })
	return all
}

// stem returns a file's name without its ending. The files of one run share it.
func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func modified(files fs.FS, name string) time.Time {
	info, err := fs.Stat(files, name)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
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
