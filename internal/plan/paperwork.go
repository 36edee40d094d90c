package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
)

// paperwork is what a YAML plan says about itself. Any of it may be nil.
type paperwork struct{ metadata, overlap, blockers *yaml.Node }

var (
	noBlocker = regexp.MustCompile(`(?i)^\W*(none|n/?a|nil|nothing|no (open |known )?(blockers?|questions?)( or \w+)?|\[x\].*|(resolved|answered)\b.*)?\W*$` +
		`|^none( (known|identified|so far|yet|remaining|at \w+( \w+)?))?\s*([-–—:;.,(]|$)|\b(resolved|answered): (true|yes)\b|\bstatus: (resolved|answered|closed)\b`)
	compliance = regexp.MustCompile(`\b(SPARTA|CAE)\b|(?i:claims.arguments.evidence|compliance verdict|posture assessment)`)
	certifies  = regexp.MustCompile(`(?i)\bauto[- ]?(approve|pass|certif)|\b(mark|set|declare|write|label|record)\b[^.\n]{0,60}\b(certified|compliant|approved)\b`)
	humanGate  = regexp.MustCompile(`(?i)\b(human|officer|NEEDS_VERIFICATION)`)
)

// checkPaperwork applies the rules that only orchestrate plans have.
func (p *Plan) checkPaperwork() (problems []Problem) {
	if p.Format != Orchestrate || len(p.Tasks) == 0 {
		return nil
	}
	top := &Task{Line: cmp.Or(p.paperwork.metadata, scalar("", 1)).Line}
	if len(prose(document.Get(p.paperwork.metadata, "primary_persona"))) == 0 {
		problems = append(problems, top.Warnf("add metadata.primary_persona, with a name and a role", "the plan names no persona, so it does not say who the work is for"))
	}
	if len(prose(p.paperwork.overlap)) == 0 {
		problems = append(problems, top.Warnf("list in capability_overlap what you looked at", "capability_overlap is missing, so the plan does not say what exists already"))
	}
	for _, item := range document.Items(p.paperwork.blockers) {
		if text := strings.Join(prose(item), "; "); !noBlocker.MatchString(strings.ToLower(text)) {
			problems = append(problems, Problem{Line: item.Line, Message: fmt.Sprintf("a blocker is still open: %.200q", text),
				Fix: `settle it, then remove it from questions_blockers or start it with "Resolved:"`})
		}
	}
	return append(problems, p.checkCompliance(top)...)
}

// checkCompliance keeps a plan that judges compliance from doing so without a person.
func (p *Plan) checkCompliance(top *Task) (problems []Problem) {
	governance := document.Get(p.paperwork.metadata, "compliance_governance")
	trigger := complianceTerm(p.Title + "\n" + p.Goal)
	for _, t := range p.Tasks {
		text := t.Title + "\n" + t.Job.Prompt
		term := complianceTerm(text)
		trigger = cmp.Or(trigger, term)
		if trigger == "" && governance == nil || t.Runner.OnHost() || humanGate.MatchString(text) {
			continue
		}
		const fix = "say in the prompt that verdicts default to NEEDS_VERIFICATION, and that a human reviews each change of status"
		if certifies.MatchString(text) {
			problems = append(problems, t.errorAt("prompt", fix, "compliance governance: the task certifies or approves with no human review"))
		} else if term != "" {
			problems = append(problems, t.Warnf(fix, "compliance governance: the prompt does not mention human review"))
		}
	}
	for _, key := range []string{"principle", "verdicts", "human_gate"} {
		if trigger != "" && len(prose(document.Get(governance, key))) == 0 {
			return append(problems, top.Errorf("give metadata.compliance_governance a principle, verdicts and a human_gate",
				"the plan deals with compliance (it mentions %q), but has no compliance_governance.%s", trigger, key))
		}
	}
	return problems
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
