package mirror

import (
	"fmt"

	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
)

// The codes of the problems that a source can have. They are classed by their remedy.
const (
	NotAllowed  problem.Code = "source_not_allowed" // the host's policy excludes it
	Unusable    problem.Code = "source_unusable"    // it is no repository that we can work on, and will stay so
	Unavailable problem.Code = "source_unavailable" // it is out of reach, perhaps for a moment
	Busy        problem.Code = "source_busy"        // a person is in the middle of something in its checkout
	Locked      problem.Code = "source_locked"      // a lock file keeps a ref from changing
	Full        problem.Code = "source_full"        // its disk, on this host, has no room for an update, which did not happen
	Declined    problem.Code = "push_declined"      // it turned a push down for no known rule, as in an outage
	Rejected    problem.Code = "push_rejected"      // it turned a push down by a rule, which will hold next time too
)

const tryAgain = "submit the job again"

// DirtyError names files whose uncommitted changes stand in a landing's way.
type DirtyError struct {
	Checkout string
	Paths    []string
}

func (e *DirtyError) Error() string {
	return fmt.Sprintf("%s has uncommitted changes to %s", e.Checkout, text.List(e.Paths))
}
