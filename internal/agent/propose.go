package agent

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/proof"
)

var (
	proposeTests = model.Tool{
		Name:        "propose_check",
		Description: "Hand in your tests. command runs just them. allowlist names the source files or folders that a fix may need to write.",
		Parameters: json.RawMessage(`{"type": "object", "required": ["command", "allowlist"], "properties": ` +
			`{"command": {"type": "string"}, "allowlist": {"type": "array", "items": {"type": "string"}}}}`),
	}
	proposeBlindTests = model.Tool{
		Name:        "propose_check",
		Description: "Hand in your tests. command runs just them. hint is all that the programmer is told if they fail: the kind of case, with no values.",
		Parameters: json.RawMessage(`{"type": "object", "required": ["command"], "properties": ` +
			`{"command": {"type": "string"}, "hint": {"type": "string"}}}`),
	}
)

// proposeCheck is the tool with which a role that writes tests ends its round.
func proposeCheck(blind bool) loop.Tool {
	spec := proposeTests
	if blind {
		spec = proposeBlindTests
	}
	return loop.Tool{Spec: spec, Run: func(_ context.Context, use loop.Use) (string, error) {
		var proposal proof.Proposal
		if err := tools.ReadArguments(spec, use.Arguments, &proposal); err != nil {
			return "", err
		}
		use.Round.Proposal = encode(proposal)
		return "The command will now be run.", nil
	}}
}

var proposalLine = lazyregexp.New("(?m)^[ *>-]*(CHECK|ALLOW|HINT):\\**[ \t]*(\\S.*?)\r?$")

// writtenProposal reads the proposal in the closing words of a model that has no such tool, or returns "".
func writtenProposal(reply string) string {
	var proposal proof.Proposal
	for _, match := range proposalLine.FindAllStringSubmatch(reply, -1) {
		switch match[1] {
		case "CHECK":
			proposal.Command = unquoted(match[2])
		case "HINT":
			proposal.Hint = match[2]
		case "ALLOW":
			for entry := range strings.SplitSeq(match[2], ", ") {
				proposal.Allowlist = append(proposal.Allowlist, unquoted(entry))
			}
		}
	}
	if proposal.Command == "" {
		return ""
	}
	return encode(proposal)
}

// unquoted takes text out of a Markdown code span.
func unquoted(s string) string {
	s = strings.TrimSpace(s)
	if len(s) > 2 && s[0] == '`' && s[len(s)-1] == '`' {
		return s[1 : len(s)-1]
	}
	return s
}

func encode(proposal proof.Proposal) string {
	encoded, _ := json.Marshal(proposal) // strings always encode
	return string(encoded)
}
