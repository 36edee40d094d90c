package orchestrate

import (
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/plan"
)

// ReadBlockersAndWaivers gives a plan the blockers and waivers that a map lists. A waiver that
// cannot be used gives a warning, and waives nothing.
func ReadBlockersAndWaivers(p *plan.Plan, root *yaml.Node) {
	blockers := document.Get(root, "questions_blockers")
	p.Blockers, p.Preamble.Blockers = openBlockers(blockers), asJSON(blockers)
	for _, node := range document.Items(document.Get(root, "waivers")) {
		field := func(key string) string {
			lines := prose(document.Get(node, key))
			if len(lines) != 1 {
				return ""
			}
			return lines[0]
		}
		w := plan.Waiver{Task: field("task"), Check: field("check"), Reason: field("reason"), Line: node.Line}
		if w.Check == "" || w.Reason == "" {
			p.Findings = append(p.Findings, plan.Warnf(node.Line, "write it as {task: ID, check: NAME, reason: TEXT}", "a waiver needs a check and a reason, so this one is ignored"))
			continue
		}
		p.Waivers = append(p.Waivers, w)
	}
}
