package markdown

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/plan"
)

var (
	boxLine = regexp.MustCompile(`^[-*][ \t]+\[([ xX])\][ \t]+(?:\*\*|__)?([A-Za-z0-9][\w.-]*)(.*)$`)
	// A plain id is one wherever it stands. A doubtful one, such as the 3 of
	// "3 tests pass", needs fields or markers to make a task.
	plainID     = regexp.MustCompile(`^(?:VF|VE?-?\d+[a-z]?|[A-Z]{0,2}\d+[a-z]?(?:\.[A-Za-z]*\d+[a-z]?|\.[a-zA-Z])+|T-?\d+[a-z]?)$`)
	referenceID = regexp.MustCompile(`^(?:AC|FR|NFR|US)-`)
	markers     = regexp.MustCompile(`^(?:\s*(?:\*\*)?\[([A-Z][A-Z\d]*)(?: [\w.-]+)?\](?:\*\*)?)`)
	taskHeading = regexp.MustCompile(`^\W*(?i:task)\s+[A-Z]{0,2}\d`)
	fieldNames  = []string{"do", "files", "file", "done when", "verify", "commit"}
)

// box is a task's checkbox line, and the range of the lines that belong to it.
type box struct {
	index, end int
	id, typed  string // id is unique in the file
	rest       string // the markers and the title
	ticked     bool
	fields     map[string]field
}

// boxes returns the tasks' boxes, in order.
func (p *page) boxes() []box {
	var found []box
	seen := map[string]int{}
	for i := 0; i < len(p.lines); i++ {
		match := boxLine.FindStringSubmatch(p.lines[i])
		if match == nil || p.kinds[i] != proseLine {
			continue
		}
		id := strings.TrimRight(match[2], "._-")
		if referenceID.MatchString(id) || id != "VF" && !strings.ContainsAny(id, "0123456789") || len(id) > 40 {
			continue
		}
		rest := strings.TrimLeft(match[3], "*_:)")
		if rest != "" && rest[0] != ' ' && rest[0] != '\t' {
			continue
		}
		b := box{index: i, id: id, typed: id, rest: strings.TrimSpace(rest), ticked: match[1] != " "}
		if strings.Count(p.lines[i], "**") == 2 && !strings.Contains(p.lines[i][:len(p.lines[i])-len(rest)], id+"**") && strings.Contains(p.lines[i], "**"+id) {
			b.rest = strings.Replace(b.rest, "**", "", 1) // the id and the title share one emphasis
		}
		b.end, b.fields = p.body(i + 1)
		if !plainID.MatchString(id) && len(b.fields) == 0 && !markers.MatchString(b.rest) {
			continue
		}
		for seen[b.id] > 0 {
			seen[id]++
			b.id = fmt.Sprintf("%s-%d", id, seen[id])
		}
		seen[b.id]++
		found = append(found, b)
		i = b.end - 1
	}
	return found
}

// body reads the fields of the task whose text starts on a line, and finds its end.
func (p *page) body(from int) (end int, fields map[string]field) {
	fields = map[string]field{}
	// These describe the field that is being read.
	var name string
	var start, depth int
	var inSpan bool
	closeField := func() {
		if _, taken := fields[name]; !taken && slices.Contains(fieldNames, name) {
			fields[name] = p.field(start, end)
		}
	}
	for end = from; end < len(p.lines); end++ {
		line := p.lines[end]
		if p.kinds[end] != proseLine || strings.TrimSpace(line) == "" {
			continue
		}
		next, _, emphasised := p.labelAt(end)
		known := slices.Contains(fieldNames, next)
		// Only a Verify's command may run on over lines that look like something else.
		if boxLine.MatchString(line) || !inSpan && !known && p.leavesTask(end) {
			break
		}
		isItem := listMarker.MatchString(line)
		nested := indent(line) > depth
		opensKnown := known && (name == "" || emphasised && isItem || !nested)
		opensOther := !inSpan && !nested && (emphasised || isItem && depth > 0)
		if opensKnown || opensOther {
			closeField()
			name = next
			start = end
			depth = indent(line)
			inSpan = false
		}
		inSpan = name == "verify" && inSpan != opensSpan(line)
	}
	closeField()
	return end, fields
}

// leavesTask reports whether a line is a heading, or starts new text at the margin.
func (p *page) leavesTask(i int) bool {
	line := p.lines[i]
	return p.hasHeading(i, i+1) || indent(line) == 0 && (strings.TrimSpace(p.lines[i-1]) == "" || strings.HasPrefix(line, "---") || strings.HasPrefix(line, "- [") || strings.HasPrefix(line, "* ["))
}

// holdsTasks reports whether the page is a tasks.md, well formed or not.
func (p *page) holdsTasks(boxes []box) bool {
	return len(boxes) > 0 || slices.ContainsFunc(p.headings, func(h heading) bool { return taskHeading.MatchString(h.text) })
}

// Mark ticks or unticks a task's boxes.
func Mark(path string, t Task, done bool) error {
	if !done {
		return fmt.Errorf("the box of task %s cannot be unticked", t.ID)
	}
	return Tick(path, t.ID)
}

// Tick ticks a task's box in the file as it is now. It writes that one byte in
// place, so the encoding, the line ends, links to the file and edits made since
// it was read all stay.
func Tick(path, id string) error {
	data, err := document.ReadFile(path, plan.MaxPartBytes)
	if err != nil {
		return err
	}
	offset, err := boxOffset(data, id)
	if err != nil || offset < 0 {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err := file.WriteAt([]byte{'x'}, int64(offset)); err != nil {
		file.Close()
		return err
	}
	return file.Close()
}

// boxOffset returns where in a file the space in a task's box is, or -1 if it is ticked.
func boxOffset(data []byte, id string) (int, error) {
	page, err := load(data)
	if err != nil {
		return 0, err
	}
	boxes := page.boxes()
	i := slices.IndexFunc(boxes, func(b box) bool { return b.id == id })
	if i < 0 {
		return 0, fmt.Errorf("task %s is no longer in the file", id)
	}
	if boxes[i].ticked {
		return -1, nil
	}
	index := boxes[i].index
	earlier := strings.Count(strings.Join(page.lines[:index], "\n"), "[ ]")
	page.lines[index] = strings.Replace(page.lines[index], "[ ]", "[x]", 1)
	want := strings.Join(page.lines, "\n")

	// These are an empty box in UTF-8, UTF-16 and UTF-32, in either byte order. The
	// right one is that whose ticking decodes to the text that is wanted.
	for _, empty := range []string{"[ ]", "[\x00 \x00]", "[\x00\x00\x00 \x00\x00\x00]"} {
		at := 0
		for passed := 0; ; passed++ {
			next := bytes.Index(data[at:], []byte(empty))
			if next < 0 {
				break
			}
			at += next + len(empty)/2
			if passed < earlier {
				continue
			}
			ticked := bytes.Clone(data)
			ticked[at] = 'x'
			if got, err := document.Text(ticked); err == nil && got == want {
				return at, nil
			}
		}
	}
	return 0, fmt.Errorf("the box of task %s cannot be found in the file's encoding; save it as UTF-8", id)
}
