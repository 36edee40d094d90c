package orchestrate

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
)

// preamble is what a plan says about itself, with its lines. Any of it may be nil.
type preamble struct{ metadata, overlap *yaml.Node }

func (pre preamble) asJSON() plan.Preamble {
	metadata := map[string]json.RawMessage{}
	for key, value := range document.Fields(pre.metadata) {
		metadata[key.Value] = asJSON(value)
	}
	return plan.Preamble{Metadata: metadata, CapabilityOverlap: asJSON(pre.overlap), Line: pre.line()}
}

// line is where a finding about the preamble as a whole is placed.
func (pre preamble) line() int {
	if pre.metadata == nil {
		return 1
	}
	return pre.metadata.Line
}

var noBlocker = lazyregexp.New(`(?i)^\W*(none|n/?a|nil|nothing|no (open |known )?(blockers?|questions?)( or \w+)?|\[x\].*|(resolved|answered)\b.*)?\W*$` +
	`|^none( (known|identified|so far|yet|remaining|at \w+( \w+)?))?\s*([-–—:;.,(]|$)|\b(resolved|answered): (true|yes)\b|\bstatus: (resolved|answered|closed)\b`)

// openMark starts an entry that is open, whatever else it says.
const openMark = "Open question: "

// AsOpen words a question so that it cannot read as settled.
func AsOpen(question string) string {
	if noBlocker.MatchString(question) {
		return openMark + question
	}
	return question
}

// openBlockers lists the entries of questions_blockers that do not say that they are settled.
func openBlockers(list *yaml.Node) (open []plan.Blocker) {
	for _, item := range document.Items(list) {
		if text := strings.Join(prose(item), "; "); strings.HasPrefix(text, openMark) || !noBlocker.MatchString(strings.ToLower(text)) {
			open = append(open, plan.Blocker{ID: fmt.Sprintf("q%d", len(open)+1), Text: text, Line: item.Line})
		}
	}
	return open
}

// check applies the rules that only orchestrate plans have.
func (pre preamble) check(p *plan.Plan) (findings []plan.Finding) {
	if len(p.Tasks) == 0 {
		return nil
	}
	if len(prose(document.Get(pre.metadata, "primary_persona"))) == 0 {
		findings = append(findings, plan.Warnf(pre.line(), "add metadata.primary_persona, with a name and a role", "the plan names no persona, so it does not say who the work is for").As(plan.NoPersona))
	}
	if len(prose(pre.overlap)) == 0 {
		findings = append(findings, plan.Warnf(pre.line(), "list in capability_overlap what you looked at", "capability_overlap is missing, so the plan does not say what exists already"))
	}
	return append(findings, pre.checkCompliance(p.Title+"\n"+p.Goal, p.Tasks)...)
}
