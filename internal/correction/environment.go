package correction

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Environment returns the correction for a check that needs what the sandbox lacks.
// There must be at least one error, and the first gives the rationale.
func Environment(stage proto.Stage, errs ...proto.FieldError) *proto.CourseCorrection {
	rationale := errs[0].Error
	if errs[0].Fix != "" {
		rationale += "; " + errs[0].Fix
	}
	c := New(stage, proto.ReasonEnvironment, text.Sentence(rationale))
	c.Errors = errs
	RouteToHost(c)
	return c
}

// RouteToHost makes the action of an environment's correction reroute_or_amend if
// only the host's config can help. That is so if each error's field is one of its sandbox settings.
func RouteToHost(c *proto.CourseCorrection) {
	jobCanHelp := slices.ContainsFunc(c.Errors, func(e proto.FieldError) bool { return !strings.HasPrefix(e.Field, "sandbox.") })
	if c.Reason == proto.ReasonEnvironment && !jobCanHelp {
		c.RecommendedAction = proto.ActionRerouteOrAmend
	}
}
