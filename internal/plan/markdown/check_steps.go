package markdown

import (
	"regexp"
	"slices"
	"strings"
)

// A VE task's Do runs on the host. A step gives a command as "`a`", "Run `a`",
// "Start the server with `a`" or "What it is for: `a`".
var (
	startsStep = regexp.MustCompile(`(?i)(?:^|[.;,]\s)\s*(?:and\s+|then\s+)*(?:(?:re-?)?run|execute|start|launch|stop|kill|wait)\b(?:[^.;]*(?:\b(?:with|using|via|running)|:))?\s*$`)
	endsStep   = regexp.MustCompile(`^\s*(?:$|[.,;(–—→\n]|-+\s|and\b|then\b)`)
	// withholds matches words that speak of a command without asking for it. They can
	// only keep it from running, and validation then says so.
	withholds = regexp.MustCompile(`(?i)\b(?:not|never|no need|avoid|skip|without|instead|rather|unless|if|otherwise|example|e\.g|expect\w*|output|prints?|contains?|mentions?|says?|shows?|documents?|write)\b|n['’]t\b`)
)

// mentioned returns the commands that a VE task's Do gives to run, in order.
func mentioned(do field) []string { return readSteps(do).commands }

// lintSteps reports a command in a VE task's Do that is not run.
func lintSteps(at place, do field) { readSteps(do).warn(at.on(do.line), "Do") }

func readSteps(do field) reading {
	var r reading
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
			r.addFence(fences[0], placed && asked)
			isFirst = false
		}
	}
	return r
}

// addSteps reads one item. Unless it is a step, and not an entry of some other list,
// only what it orders outright counts.
func (r *reading) addSteps(found []span, placed, isStep bool) {
	for i := 0; i < len(found); {
		end := i + 1
		for end < len(found) && joins.MatchString(found[end].before) {
			end++
		}
		before, after := found[i].before, found[end-1].after
		sentence := before[strings.LastIndex(before, ". ")+1:]
		ordered := startsStep.MatchString(before) && !withholds.MatchString(sentence)
		labelled := strings.HasSuffix(strings.TrimRight(before, " *_\n"), ":") && !withholds.MatchString(sentence)
		alone := isStep && endsStep.MatchString(after) && !disowns.MatchString(after)
		for _, s := range found[i:end] {
			asked := ordered || alone && i == 0 && before == "" || alone && labelled && !needsHost(s.code)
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
var disowns = regexp.MustCompile(`(?i)^\W*(?:never|do not|don['’]t|must not|not)\b`)

func isBackground(code string) bool { return strings.HasSuffix(code, " &") && parses(code) }
