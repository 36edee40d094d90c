package terminal

import (
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/proto"
)

// proof says how far a job's checks can be trusted.
func (p *page) proof(r *proto.Result) {
	if r.NotProved && r.Status == proto.StatusPass {
		p.row(Yellow, "proof", "none: the checks show that nothing broke, but not that the task is done")
	}
	if len(r.ModelWritten) > 0 {
		p.row(Yellow, "origin", "a model wrote these checks, and no person has confirmed them: "+CheckNames(r.ModelWritten))
	}
	switch {
	case len(r.UntestedHunks) > 0:
		p.row(Yellow, "untested", "no check turns red without "+some(HunkNames(r.UntestedHunks)))
	case r.UntestedHunks != nil:
		p.row(Dim, "strength", "every hunk is tested: a check turns red without it")
	}
}

// CheckNames lists the checks of a result's model_written in words.
func CheckNames(names []string) string {
	var list []string
	for _, name := range names {
		if name == "definition_of_done" || name == "regression_check" {
			name = strings.ReplaceAll(name, "_", " ")
		}
		list = append(list, name)
	}
	return Line(strings.Join(list, ", "))
}

// HunkNames gives each hunk as its path and lines.
func HunkNames(hunks []proto.Hunk) []string {
	var names []string
	for _, h := range hunks {
		switch {
		case h.EndLine > h.StartLine:
			names = append(names, fmt.Sprintf("%s:%d-%d", h.Path, h.StartLine, h.EndLine))
		case h.StartLine > 0:
			names = append(names, fmt.Sprintf("%s:%d", h.Path, h.StartLine))
		default:
			names = append(names, h.Path)
		}
	}
	return names
}

// proposal is the contract that a job of the tests role hands in.
func (p *page) proposal(proposal *proto.Proposal) {
	if proposal == nil {
		return
	}
	p.verbatim(Dim, "command", strings.Split(strings.TrimSpace(Clean(proposal.Command)), "\n")...)
	p.row(Dim, "allows", Line(strings.Join(proposal.Allowlist, ", ")))
}
