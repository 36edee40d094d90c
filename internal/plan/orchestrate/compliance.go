package orchestrate

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
)

var (
	compliance = lazyregexp.New(`\b(SPARTA|CAE)\b|(?i:claims.arguments.evidence|compliance verdict|posture assessment)`)
	certifies  = lazyregexp.New(`(?i)\bauto[- ]?(approve|pass|certif)|\b(mark|set|declare|write|label|record)\b[^.\n]{0,60}\b(certified|compliant|approved)\b`)
	humanGate  = lazyregexp.New(`(?i)\b(human|officer|NEEDS_VERIFICATION)`)
)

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

// AddComplianceBlock gives a plan that deals with compliance the block that it needs, and tells each such
// task of it. A task that certifies is left as it is, so that validation still refuses it.
func AddComplianceBlock(p *plan.Plan) {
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
