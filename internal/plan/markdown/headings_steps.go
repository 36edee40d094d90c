package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// steps is what the lines under a task's heading hold.
type steps struct {
	badBoxes []int // the lines, from 0, of the boxes that cannot be ticked
	boxes    []box
	fields   map[string]field // those of tasks.md
	// verifies holds each Test of a Definition of Done.
	verifies []field
	runs     []run
	files    []string
	// namesNoFiles says that Files has only entries that are not to be written.
	namesNoFiles bool
	commit       string
	hasTitles    bool // some step has a title, such as "Step 1"
	// unlabelled is the line, from 1, of an Expected that looks for a pass and follows no Run.
	unlabelled int
}

func (p *page) steps(h head) steps {
	s := steps{fields: map[string]field{}}
	title := ""     // of the step that is being read
	inDone := false // under a Definition of Done
	afterRun := false
	filesEnd := 0
	for i := h.index + 1; i < h.end; i++ {
		if p.kinds[i] == codeLine && p.kinds[i-1] != codeLine {
			s.noteCommit(fence{language: fenceLanguage(p.lines[i-1]), text: dedent(strings.Join(p.lines[i:p.codeEnd(i)], "\n"))}.command())
		}
		if p.kinds[i] != proseLine {
			continue
		}
		s.noteBox(p, i)
		if match := stepHeading.FindStringSubmatch(p.lines[i]); match != nil {
			title, s.hasTitles, afterRun = match[1], true, false
		}
		name, rest, emphasised := p.labelAt(i)
		switch {
		case i < filesEnd: // an entry of Files may have any label
		case name == "expected":
			if !afterRun && expects(rest) == success {
				s.unlabelled = i + 1
			}
			afterRun = false
		case name == "run":
			afterRun = true
			s.runs = append(s.runs, p.run(i, h.end, title))
			s.noteCommit(s.runs[len(s.runs)-1].check.Command)
		case name == "test" && inDone:
			s.verifies = append(s.verifies, p.field(i, p.fieldEnd(i, h.end)))
		case name == "files" || name == "file" || strings.HasPrefix(name, "files to "):
			filesEnd = p.fieldEnd(i, h.end)
			if !reads.MatchString(strings.TrimPrefix(name, "files to ")) {
				s.addFiles(p.field(i, filesEnd))
			}
		case slices.Contains(fieldNames, name):
			s.fields[name] = s.fields[name].and(p.field(i, p.fieldEnd(i, h.end)))
		case slices.Contains(writes, name) && title == "" && len(s.boxes) == 0 && len(s.fields) == 0 && listMarker.MatchString(p.lines[i]):
			s.files = append(s.files, filesIn(listMarker.ReplaceAllString(p.lines[i], ""), false)...)
		}
		inDone = name == "definition of done" || inDone && (name == "test" || !emphasised) && listMarker.MatchString(p.lines[i])
	}
	s.files = text.Unique(s.files)
	if len(s.files) > 0 {
		s.fields["files"] = field{line: h.index + 1, items: []string{"`" + strings.Join(s.files, "`, `") + "`"}}
	}
	return s
}

var bulletLead = lazyregexp.New(`^\s*[-*+]`)

// noteBox keeps the box on a line, if it has one.
func (s *steps) noteBox(p *page, i int) {
	line := p.lines[i]
	b, ok := p.boxAt(i)
	isBox := ok && (!b.malformed || bulletLead.MatchString(line)) || stepBox.MatchString(line)
	switch state := boxState.FindString(line); {
	case !isBox:
	case state == "":
		s.badBoxes = append(s.badBoxes, i)
	default:
		s.boxes = append(s.boxes, box{index: i, ticked: strings.EqualFold(state, "[x]")})
	}
}

// isEmpty reports whether a heading has nothing of its own to do.
func (s steps) isEmpty() bool {
	return len(s.boxes)+len(s.badBoxes)+len(s.fields)+len(s.runs)+len(s.verifies) == 0 && !s.hasTitles
}

// fieldEnd returns the line after the value whose label is on line from: the rest
// of its paragraph, and the list or fence that it leads to.
func (p *page) fieldEnd(from, to int) int {
	_, rest, _ := p.labelAt(from)
	depth := indent(p.lines[from])
	isItem := listMarker.MatchString(p.lines[from])
	waits := strings.TrimSpace(rest) == "" || strings.HasSuffix(rest, ":") // for its value
	inSpan, inList := opensSpan(rest), false
	end := from + 1
	for i := end; i < to; i++ {
		line := p.lines[i]
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, _, emphasised := p.labelAt(i)
		listed := listMarker.MatchString(line)
		opensField := emphasised && slices.Contains(fieldNames, name)
		switch {
		case p.kinds[i] != proseLine:
			waits = waits && p.kinds[i] == commentLine
		case inSpan && i == end:
			inSpan = !opensSpan(line)
		case p.hasHeading(i, i+1), strings.HasPrefix(line, "---"), stepHeading.MatchString(line),
			name == "run" && !waits, expectedLabel.MatchString(line):
			return end
		case indent(line) > depth:
			waits, inSpan = false, opensSpan(line)
		case listed && !isItem && (waits || inList || i == end) && !opensField && (waits || !stepBox.MatchString(line)):
			inList = true
			waits = waits && stepBox.MatchString(line) // a list of boxes may go on
		case listed, name != "", i > end && !waits:
			return end
		default:
			waits, inSpan = false, opensSpan(line)
		}
		end = i + 1
	}
	return end
}

// noteCommit keeps the message of a command's `git commit -m`.
func (s *steps) noteCommit(command string) {
	if !strings.Contains(command, "commit") {
		return
	}
	for _, c := range calls(command) {
		i := slices.IndexFunc(c.Args, func(arg string) bool { return arg == "-m" || arg == "-am" })
		if c.Program() == "git" && gitVerb(c.Args) == "commit" && i >= 0 && i+1 < len(c.Args) && !strings.Contains(c.Args[i+1], "$") {
			s.commit = c.Args[i+1]
		}
	}
}

// complete adds to a task what only this format has, and reports its faults.
func (s steps) complete(t *Task, b box, at place) {
	for _, i := range s.badBoxes { // it may be open, though the others say that the task is done
		place{plan: at.plan, line: i + 1, task: t.ID}.fail("write it as `- [ ]` or `- [x]`", "this step's box cannot be ticked")
	}
	if _, has := s.fields["commit"]; !has {
		t.Commit = s.commit
	}
	t.MayChangeNothing = t.MayChangeNothing || s.namesNoFiles && len(t.Files) == 0
	t.lintCheck(at, b)
	for _, f := range s.verifies {
		check := readCheck(f)
		switch {
		case !t.OnHost && NeedsHost(check.Command), t.OnHost && check.Command != "":
			at.on(f.line).warn("put it in the task's Verify", "only a task's Verify may run on the host, so this Test is not run")
		case check.Command != "" && !isCall(check.Command) && !strings.Contains(check.Command, " "):
			at.on(f.line).warn("give the whole command that runs it", "`%s` is a name and not a command, so it is not run", check.Command)
		default:
			check.lint(at, f)
			check.lintStrength(at)
			t.Verify = allOf(t.Verify, check)
		}
	}
	t.addRun(s.runs, at)
}
