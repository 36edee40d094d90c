package terminal

import (
	"strings"

	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Applied prints what became of a job's change in a working tree. next is the command that follows.
func (s *Screen) Applied(r *proto.Result, out *proto.ApplyOutput, next string) error {
	p := &page{screen: s}
	switch out.Outcome {
	case proto.Applied:
		p.heading(s.Paint(Green, "✓ applied"), r)
		p.row(Dim, "changed", text.Count(len(out.Paths), "file")+", neither staged nor committed: "+some(out.Paths))
	case proto.AlreadyApplied:
		p.heading(s.Paint(Green, "✓ already applied"), r)
		p.row(Dim, "changed", "nothing: the change is there already")
	default:
		p.heading(s.Paint(Red, "✗ not applied"), r)
		p.row(Red, "reason", Clean(out.Error))
		p.row(Dim, "changed", "nothing")
	}
	if len(out.MergedPaths) > 0 {
		p.row(Yellow, "merged", "with edits that the job never saw or tested: "+some(out.MergedPaths))
	}
	if len(out.Replaced) > 0 {
		p.row(Dim, "replaced", "the change of job "+Line(strings.Join(out.Replaced, ", ")))
	}
	for _, c := range out.Conflicts {
		p.row(Red, "conflict", Line(c.Path)+": "+Line(c.Why))
	}
	for _, warning := range out.Warnings {
		p.row(Yellow, "warning", Clean(warning))
	}
	p.row(Cyan, "advice", Clean(out.Fix))
	p.verbatim(Cyan, "next", Clean(next))
	return p.flush()
}
