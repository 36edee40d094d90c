package markdown

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
)

// A VE task's Do runs on the host. A step gives a command as "`a`", "Run `a`",
// "Start the server with `a`" or "What it is for: `a`".
var (
	startsStep = lazyregexp.New(`(?i)(?:^|[.;,]\s)\s*(?:and\s+|then\s+)*(?:(?:re-?)?run|execute|start|launch|stop|kill|wait)\b(?:[^.;]*(?:\b(?:with|using|via|running)|:))?\s*$`)
	endsStep   = lazyregexp.New(`^\s*(?:$|[.,;(–—→\n]|-+\s|and\b|then\b)`)
)

// readSteps finds the commands that a Do and its repeats give to run, in order.
func readSteps(do field) reading {
	var r reading
	for _, part := range do.each() {
		r.addDo(part)
	}
	return r
}

func (r *reading) addDo(do field) {
	fences := do.fences
	allowed := make([]bool, len(do.items)) // nothing above or in the item withholds what is below it
	for i, item := range do.items {
		placed := i == 0 || allowed[do.parents[i]]
		allowed[i] = placed && !withholds.MatchString(item)
		parent := do.items[do.parents[i]]
		isStep := i == 0 || parent == "" || startsStep.MatchString(parent)
		r.addSteps(spans(item), placed, isStep)
		for isFirst := true; len(fences) > 0 && fences[0].item == i; fences = fences[1:] {
			lead := fences[0].lead
			asked := lead == "" && isFirst && isStep || startsStep.MatchString(lead) && !withholds.MatchString(lead) && !strings.Contains(lead, "`")
			here := quoted
			if placed && asked {
				here = given
			}
			r.addFence(fences[0], here)
			isFirst = false
		}
	}
}

// addSteps reads one item. Unless it is a step, and not an entry of some other list,
// only what it orders outright counts.
func (r *reading) addSteps(found []span, placed, isStep bool) {
	for i := 0; i < len(found); {
		end := seriesEnd(found, i)
		before, after := found[i].before, found[end-1].after
		ordered := startsStep.MatchString(before) && !withholds.MatchString(lastSentence(before))
		alone := isStep && endsStep.MatchString(after) && !disowns.MatchString(after)
		for _, s := range found[i:end] {
			isMeans := pointsAt(before) && (isCommand(s.code) || isBackground(s.code)) && !NeedsHost(s.code)
			asked := ordered || alone && (i == 0 && before == "" || isMeans)
			switch {
			case !placed || !asked || !isCall(s.code):
				r.skip(s)
			case !slices.Contains(r.commands, s.code):
				r.commands = append(r.commands, s.code)
			}
		}
		i = end
	}
}

// disowns matches a remark that takes back the command before it.
var disowns = lazyregexp.New(`(?i)^\W*(?:never|do not|don['’]t|must not|not)\b`)

func isBackground(code string) bool { return strings.HasSuffix(code, " &") && parses(code) }

func (t Task) isEndToEnd() bool { return t.Kind == EndToEnd || t.Kind == CleanUp }

// takeSteps makes the commands of a VE task's Do its setup, or else its check.
func (t *Task) takeSteps(steps []string) {
	switch {
	case len(steps) == 0:
	case t.Verify.Command != "":
		t.Setup = steps
		if last := len(steps) - 1; opensWith(t.Verify.Command, steps[last]) { // it may not work twice
			t.Setup = steps[:last]
		}
	case t.Kind == CleanUp && len(steps) > 1:
		// A step that fails fails the task, but must not keep the rest from cleaning up.
		t.Verify.Command = "failed=0\n"
		for _, step := range steps {
			t.Verify.Command += "{ " + step + "\n} || failed=1\n"
		}
		t.Verify.Command += "test $failed = 0"
	case slices.ContainsFunc(steps, setsErrexit.MatchString):
		for i, step := range steps {
			steps[i] = keepErrexit(step)
		}
		t.Verify.Command = keepErrexit(shell.Sequence(steps))
	default:
		t.Verify.Command = shell.Sequence(steps)
	}
}

// opensWith reports whether a command runs step first, and fails if that does.
func opensWith(command, step string) bool {
	return command == step || slices.ContainsFunc(andChain(command), func(and *syntax.BinaryCmd) bool {
		return strings.TrimSpace(command[:and.OpPos.Offset()]) == step
	})
}

// andChain returns the operators of a command of the form `a && b && c`, the last one first.
func andChain(command string) []*syntax.BinaryCmd {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 || file.Stmts[0].Background {
		return nil
	}
	var chain []*syntax.BinaryCmd
	and, ok := file.Stmts[0].Cmd.(*syntax.BinaryCmd)
	for ; ok && and.Op == syntax.AndStmt; and, ok = and.X.Cmd.(*syntax.BinaryCmd) {
		chain = append(chain, and)
	}
	return chain
}

var setsErrexit = lazyregexp.New(`\bset\s.*(?:-[a-zA-Z]*e|errexit)`)

// keepErrexit rewrites a [shell.Sequence] so that `set -e` holds within each of its
// commands. The shell ignores that option in whatever stands left of && or ||.
func keepErrexit(sequence string) string {
	for _, and := range andChain(sequence) {
		at := and.OpPos.Offset()
		if rest, ok := strings.CutPrefix(sequence[at:], "&&\n"); ok {
			sequence = sequence[:at] + "\ntest $? = 0 && " + rest
		}
	}
	return sequence
}

// SetupScript runs a VE task's Setup in one shell, and names each step that fails. That
// fails a check. A start-up or a clean-up goes on, since its steps often stop what may not be running.
func (t Task) SetupScript() string {
	errexit := slices.ContainsFunc(t.Setup, setsErrexit.MatchString)
	var lines []string
	for _, step := range t.Setup {
		report := `echo "this step of Do failed with status $?:" ` + shell.Quote(text.FitLine(step, 80))
		switch {
		case t.Kind == CleanUp || startsUp.MatchString(t.Title):
			lines = append(lines, "{ "+step+"\n} || { "+report+"; }")
		case errexit: // the shell may then exit within the step, so a trap names it
			lines = append(lines,
				"trap "+shell.Quote("case $- in *e*) "+report+" ;; esac")+" ERR",
				keepErrexit(step),
				"case $? in 0) ;; *) "+report+"; exit 1 ;; esac")
		default:
			lines = append(lines, "{ "+step+"\n} || { "+report+"; exit 1; }")
		}
	}
	return strings.Join(lines, "\n")
}

// StartsServer reports whether a VE task leaves something running for later ones.
func (t Task) StartsServer() bool {
	return t.Kind == EndToEnd && (startsUp.MatchString(t.Title) || inBackground.MatchString(strings.Join(t.Setup, "\n")+"\n"+t.Verify.Command))
}

var (
	startsUp     = lazyregexp.New(`(?i)^\W*(?:E2E\W+)?(?:start|boot|launch)|^[^:]*\b(?:start(?:[ -]?up)?|boot|launch)\W*(?::|\(|$)`)
	inBackground = lazyregexp.New(`(?m)[^&>|]&(?:\s|$)|\bup\b.* (?:-d|--detach)\b`)
)
