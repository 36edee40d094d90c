// Package fault names each transition of a landing, so that a test can fail just
// that one, or change the world at that moment. Outside tests it does nothing.
package fault

import "context"

// Point is the moment just after a step has taken effect.
type Point string

// The points, in the order in which a job that merges meets them.
const (
	TurnTaken         Point = "turn-taken"
	Merged            Point = "merged"
	CheckedOut        Point = "checked-out" // the job's base, or the tip that it merges onto
	SetUp             Point = "set-up"
	Verified          Point = "verified" // on the tip
	CandidateRecorded Point = "candidate-recorded"
	ObjectsSent       Point = "objects-sent" // to a checkout, before its refs move
	Landed            Point = "landed"
	BlindTested       Point = "blind-tested"
	VerdictRecorded   Point = "verdict-recorded"
	RevertMade        Point = "revert-made"
	Reverted          Point = "reverted"
	Released          Point = "released"
)

// Points lists those points.
var Points = []Point{
	TurnTaken, Merged, CheckedOut, SetUp, Verified, CandidateRecorded, ObjectsSent,
	Landed, BlindTested, VerdictRecorded, RevertMade, Reverted, Released,
}

// The points that only a pull request has, in their order.
const (
	PullRequestLeased   Point = "pull-request-leased"
	PullRequestRecorded Point = "pull-request-recorded" // the commit has passed, and is yet to be pushed
	HeadPushed          Point = "head-pushed"
	PullRequestSought   Point = "pull-request-sought" // there is none, so one is about to be opened
	PullRequestOpened   Point = "pull-request-opened" // or updated
	StatusSet           Point = "status-set"
)

// PullRequestPoints lists those points.
var PullRequestPoints = []Point{PullRequestLeased, PullRequestRecorded, HeadPushed, PullRequestSought, PullRequestOpened, StatusSet}

type key struct{}

// With returns a context in which every point calls hook, and fails with its error.
func With(ctx context.Context, hook func(Point) error) context.Context {
	return context.WithValue(ctx, key{}, hook)
}

// At marks a point.
func At(ctx context.Context, point Point) error {
	if hook, ok := ctx.Value(key{}).(func(Point) error); ok {
		return hook(point)
	}
	return nil
}
