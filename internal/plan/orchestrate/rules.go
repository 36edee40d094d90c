package orchestrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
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

var (
	noBlocker = regexp.MustCompile(`(?i)^\W*(none|n/?a|nil|nothing|no (open |known )?(blockers?|questions?)( or \w+)?|\[x\].*|(resolved|answered)\b.*)?\W*$` +
		`|^none( (known|identified|so far|yet|remaining|at \w+( \w+)?))?\s*([-–—:;.,(]|$)|\b(resolved|answered): (true|yes)\b|\bstatus: (resolved|answered|closed)\b`)
	compliance = regexp.MustCompile(`\b(SPARTA|CAE)\b|(?i:claims.arguments.evidence|compliance verdict|posture assessment)`)
	certifies  = regexp.MustCompile(`(?i)\bauto[- ]?(approve|pass|certif)|\b(mark|set|declare|write|label|record)\b[^.\n]{0,60}\b(certified|compliant|approved)\b`)
	humanGate  = regexp.MustCompile(`(?i)\b(human|officer|NEEDS_VERIFICATION)`)
)

// openBlockers lists the entries of questions_blockers that do not say that they are settled.
func openBlockers(list *yaml.Node) (open []plan.Blocker) {
	for _, item := range document.Items(list) {
		if text := strings.Join(prose(item), "; "); !noBlocker.MatchString(strings.ToLower(text)) {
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

// checkCompliance keeps a plan that judges compliance from doing so without a person.
func (pre preamble) checkCompliance(purpose string, tasks []*plan.Task) (findings []plan.Finding) {
	governance := document.Get(pre.metadata, "compliance_governance")
	trigger := complianceTerm(purpose)
	for _, t := range tasks {
		text := t.Title + "\n" + t.Job.Prompt
		term := complianceTerm(text)
		trigger = cmp.Or(trigger, term)
		if trigger == "" && governance == nil || t.Runner.OnHost() || humanGate.MatchString(text) {
			continue
		}
		const fix = "say in the prompt that verdicts default to NEEDS_VERIFICATION, and that a human reviews each change of status"
		if certifies.MatchString(text) {
			found := t.Errorf(fix, "compliance governance: the task certifies or approves with no human review")
			found.Problem.Line = t.FieldLine("prompt")
			findings = append(findings, found)
		} else if term != "" {
			findings = append(findings, t.Warnf(fix, "compliance governance: the prompt does not mention human review"))
		}
	}
	for _, key := range []string{"principle", "verdicts", "human_gate"} {
		if trigger != "" && len(prose(document.Get(governance, key))) == 0 {
			return append(findings, plan.Errorf(pre.line(), "give metadata.compliance_governance a principle, verdicts and a human_gate",
				"the plan deals with compliance (it mentions %q), but has no compliance_governance.%s", trigger, key))
		}
	}
	return findings
}

// AddGovernance gives a plan that deals with compliance the block that it needs, and tells each such
// task of it. A task that certifies is left as it is, so that validation still refuses it.
func AddGovernance(p *plan.Plan) {
	texts := p.Title + "\n" + p.Goal
	for _, t := range p.Tasks {
		texts += "\n" + t.Title + "\n" + t.Job.Prompt
	}
	if complianceTerm(texts) == "" {
		return
	}
	p.Preamble.Metadata["compliance_governance"] = json.RawMessage(`{"principle": "The product gathers evidence for an analyst, and decides nothing",` +
		` "verdicts": "Each starts as NEEDS_VERIFICATION", "human_gate": "A compliance officer reviews each change of status"}`)
	for _, t := range p.Tasks {
		if !t.Runner.OnHost() && !certifies.MatchString(t.Title+"\n"+t.Job.Prompt) {
			t.Job.Prompt += "\n\nEvery verdict starts as NEEDS_VERIFICATION, and only a human changes that. " +
				"In what the product shows, say what was found or retrieved, and never that it was verified or confirmed."
		}
	}
}

// complianceTerm spares most prompts the regular expression, which is slow on long ones.
func complianceTerm(text string) string {
	lower := strings.ToLower(text)
	for _, hint := range []string{"sparta", "cae", "claims", "compliance", "posture"} {
		if strings.Contains(lower, hint) {
			return compliance.FindString(text)
		}
	}
	return ""
}
