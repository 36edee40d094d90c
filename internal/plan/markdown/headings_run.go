package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
)

// expectation is what a plan says that a Run comes to.
type expectation int

const (
	unstated expectation = iota
	failure
	output // it describes what is printed, and no failure
	success
)

// run is a Run line of a task's step.
type run struct {
	check   Check
	field   field
	expects expectation
	// commits says that it is a step of committing, which is done for the task.
	commits bool
	// zeroCount says that [isZeroCount] holds for it.
	zeroCount bool
}

var (
	expectedLabel = lazyregexp.New(`(?i)^[\s>*_(,.;–—→-]*expect(?:ed|s)?\b(?:[\w ]{0,24}[*_]*[:：])?[*_\s]*`)
	opensWithPass = lazyregexp.New(`(?i)^\W*(?:pass(?:e[sd])?|ok|success|green)\b`)
	noFailure     = lazyregexp.New(`(?i)\b(?:no|0|zero|without|not)\s+(?:[\w/-]+\s+){0,2}(?:fail|error)\w*(?:\s+or\s+\w+)?|\b(?:fail|error)\w*[:=]\s*0\b|\b(?:previously|formerly)[ -]fail\w*`)
	// mended matches what is said of a test that failed at an earlier step.
	mended      = lazyregexp.New(`(?i)\bfail(?:ing|ed)((?: \w+){1,2} (?:now pass|should now pass))`)
	runsTests   = lazyregexp.New(`(?i)^\W*(?:re-?)?run\b.*\btests?\b`)
	saysFailure = lazyregexp.New(`(?i:\bfail(?:s|ed|ing|ures?)?\b|\bnon-?zero|\bexits?\s+(?:with\s+)?(?:code\s+|status\s+)?[1-9]|(?:\bnot|n't|\bno longer)\s+(?:yet\s+)?(?:pass|compile|build)|^\W*red\b)|\bRED\b|失[败敗]`)
	saysSuccess = lazyregexp.New(`(?i)\b(?:pass(?:e[sd]|ing)?|succe\w+|green|ok|exits?\s+(?:with\s+)?(?:code\s+|status\s+)?0)\b|通过|成功`)
	saysError   = lazyregexp.New(`(?i)(?:error|exception)s?\b|\b(?:panic|traceback|undefined|not (?:defined|found)|cannot|crash)`)
	saysNothing = lazyregexp.New(`(?i)^\W*(?:no (?:output|match|result|hit)|nothing\b|empty\W*$|empty output)`)
	remark      = lazyregexp.New(`\([^()]*\)|\bincluding\b.*`)
	commitStep  = lazyregexp.New(`(?i)^\W*commit\W*$`)
)

// run reads the Run on a line, and the Expected that follows it. step is the title of its step.
func (p *page) run(from, to int, step string) run {
	end := p.fieldEnd(from, to)
	f := p.field(from, end)
	expected := p.expected(from, to)
	if found := spans(f.items[0]); len(found) > 0 { // it may be on the same line
		last := found[len(found)-1]
		if _, held := findingNothing(last.code, last.after); held { // readCheck sees to that
			expected = "PASS"
		} else if label := expectedLabel.FindString(last.after); expected == "" && (label != "" || expects(last.after) != output) {
			expected = last.after[len(label):]
		}
	}
	if strings.HasPrefix(f.items[0], "`") {
		f.items[0] = "Run " + f.items[0] // the label is an order, whatever words follow
	}
	r := run{check: readCheck(f), field: f, expects: expects(expected)}
	r.zeroCount = isZeroCount(r.check.Command, expected)
	if r.expects == unstated || r.expects == output { // the step's title may say it
		switch {
		case saysFailure.MatchString(step):
			r.expects = failure
		case saysSuccess.MatchString(step):
			r.expects = success
		case runsTests.MatchString(step):
			r.expects = output
		}
	}
	if r.check.Inverted {
		r.expects = failure
	}
	r.commits = commitStep.MatchString(step) || callsGit(r.check.Command, "add", "commit", "tag", "merge")
	search, findsNothing := findingNothing(r.check.Command, expected)
	switch found := spans(expected); {
	case r.check.Command == "":
	case findsNothing:
		r.check.Command = search
		r.expects = max(r.expects, output)
	case saysNothing.MatchString(expected) && !excepts.MatchString(expected):
		// A search that finds nothing exits 1 in silence, which a program that fails does not.
		r.check.Command = shell.Silent("{ " + r.check.Command + "\n} 2>&1")
	case expects(expected) == output && len(found) == 1 && (found[0].before == "" || expectsText.MatchString(found[0].before)) && strings.Trim(found[0].after, ". ") == "":
		r.check.Prints = append(r.check.Prints, found[0].code)
	}
	return r
}

// expected returns what the first Expected after a Run says, if no other step comes first.
func (p *page) expected(from, to int) string {
	for i := from + 1; i < to; i++ {
		if p.kinds[i] != proseLine {
			continue
		}
		if name, _, _ := p.labelAt(i); name == "run" || stepHeading.MatchString(p.lines[i]) || stepBox.MatchString(p.lines[i]) {
			break
		}
		if label := expectedLabel.FindString(p.lines[i]); label != "" {
			said := strings.TrimSpace(p.lines[i][len(label):])
			if saysFailure.MatchString(label) {
				return "fails"
			}
			for j := i + 1; said == "" && j < min(i+5, len(p.lines)); j++ {
				if p.kinds[j] != fenceLine {
					said = strings.TrimSpace(p.lines[j])
				}
			}
			return said
		}
	}
	return ""
}

// expects sorts the first sentence of an Expected. Any doubt makes it a failure,
// which is never run.
func expects(said string) expectation {
	said, _, _ = strings.Cut(mended.ReplaceAllString(said, "$1"), ". ")
	if main := remark.ReplaceAllString(said, ""); saysSuccess.MatchString(main) || noFailure.MatchString(main) {
		said = main
	}
	rest := noFailure.ReplaceAllString(said, "")
	switch {
	case strings.Trim(said, ". ") == "":
		return unstated
	case saysFailure.MatchString(rest) && (!opensWithPass.MatchString(said) || strings.Contains(rest, "FAIL")):
		return failure
	case saysSuccess.MatchString(rest):
		return success
	case saysError.MatchString(rest):
		return failure
	case rest != said:
		return success
	}
	return output
}

// addRun makes the last Run that expects a pass a part of the task's check. One
// that only describes its output serves if none says so outright. No Run leaves the sandbox.
func (t *Task) addRun(runs []run, at place) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return r.commits && !NeedsHost(r.check.Command) && r.expects != success })
	best := -1
	failed := map[string]bool{}
	for i := range runs {
		r := &runs[i]
		if r.expects == unstated && failed[r.check.Command] { // it is run again to see it pass
			r.expects = success
		}
		failed[r.check.Command] = r.expects == failure
		usable := r.check.Command != "" && r.expects >= output && !r.commits && !NeedsHost(r.check.Command) && !r.cannotFail()
		if usable && !t.OnHost && t.Kind != Red && t.Kind != Reproduce && (best < 0 || r.expects >= runs[best].expects) {
			best = i
		}
	}
	if best >= 0 {
		if runs[best].zeroCount {
			refuseZeroCount(at.on(runs[best].field.line), runs[best].check.Command)
		}
		t.Verify = allOf(t.Verify, runs[best].check)
		readCommands(runs[best].field).warn(at.on(runs[best].field.line), "Run")
	}
	// What comes after the check is the plan's last word on the task, so it is not dropped in silence.
	for _, r := range slices.Backward(runs[best+1:]) {
		if r.warn(*t, at.on(r.field.line), best >= 0) {
			break
		}
	}
}

func (r run) cannotFail() bool { return CannotFail(r.check.Command) && len(r.check.Prints) == 0 }

// warn says why a Run is not a task's check, if that may come as a surprise.
func (r run) warn(t Task, at place, hasRun bool) bool {
	command := text.FitLine(r.check.Command, 80)
	switch {
	case command == "":
		at.warn("start it with a command in backticks", "Run names no command, so it is not a check")
	case NeedsHost(r.check.Command), t.OnHost:
		at.warn("if it should run outside the sandbox, give it in a Verify", "a Run never runs on the host, so `%s` is not run", command)
	case r.commits:
		at.warn("give the check a Run of its own", "a Run that commits is never a check, so `%s` is not run", command)
	case r.expects == failure && t.Kind != Red && t.Kind != Reproduce:
		at.warn("if the task should end with a failing test, put [RED] before its title; if not, write `Expected: PASS`",
			"the task's last Run expects a failure, so it is not a check")
	case r.cannotFail():
		at.warn("drop the `|| true`, `|| echo` or closing `| wc`", "`%s` cannot fail, so it is not a check", command)
	case r.expects == output && hasRun, r.expects == unstated:
		at.warn("if it should be the check, put `Expected: PASS` under it", "`%s` is not run, since nothing says that it should pass", command)
	default:
		return false
	}
	return true
}
