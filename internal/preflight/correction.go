package preflight

import (
	"slices"

	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// precedence orders the reasons for refusing a job.
var precedence = []proto.Reason{
	proto.ReasonNotACodeTask, proto.ReasonNoContract, proto.ReasonIncompleteContract, proto.ReasonInvalidJob,
	proto.ReasonLiveEndpoint, proto.ReasonRepoNotAllowed, proto.ReasonRepoUnusable, proto.ReasonForgeUnusable, proto.ReasonSourceDirty,
	proto.ReasonEnvironment, proto.ReasonSetupFailed, proto.ReasonDoDBroken, proto.ReasonBlindTestBroken,
	proto.ReasonDoDTooWeak, proto.ReasonDoDAlreadyPasses,
}

func rank(code problem.Code) int {
	if i := slices.Index(precedence, proto.Reason(code)); i >= 0 {
		return i
	}
	return len(precedence)
}

// Correction returns nil unless the job is refused. It carries a plan_patch only
// if that mends every problem. The caller fills in the ids.
func (r *Report) Correction() *proto.CourseCorrection {
	problems := r.Problems()
	if len(problems) == 0 {
		return nil
	}
	c := correction.New(proto.StagePreflight, proto.Reason(problems[0].Code), rationale(problems))
	c.MissingFields = append(c.MissingFields, r.missing...)
	c.Evidence = r.evidence
	for _, p := range problems {
		c.Errors = append(c.Errors, p.FieldError())
	}
	if slices.ContainsFunc(r.refusals, func(f refusal) bool { return f.reason() != c.Reason }) {
		c.Retryable = false // waiting cures no other problem
	}
	if !slices.ContainsFunc(r.refusals, func(f refusal) bool { return !f.mended }) {
		correction.Propose(c, r.patch)
	}
	correction.RouteToHost(c)
	if c.Reason == proto.ReasonLiveEndpoint {
		correction.Split(c, r.split)
	}
	return c
}

func rationale(problems []*problem.Problem) string {
	first := problems[0].FieldError()
	sentence := first.Error
	namesItsSubject := problems[0].Code == problem.Code(proto.ReasonEnvironment)
	if first.Field != "" && first.Field != "job" && !namesItsSubject {
		sentence = first.Field + ": " + sentence
	}
	if more := len(problems) - 1; more > 0 {
		sentence += " (and " + text.Count(more, "more problem") + ")"
	}
	return sentence
}
