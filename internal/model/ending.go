package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/problem"
)

// ending is what a finish reason means. providers.yaml lists the reasons of each.
type ending string

const (
	endedWhole    ending = "whole"
	endedUnsaid   ending = "unsaid" // it is taken for whole, since some servers never give a reason
	endedCut      ending = "cut"
	endedOverflow ending = "overflow"
	endedRefused  ending = "refused"
	endedSlip     ending = "slip"
	endedBroken   ending = "" // any reason that we do not know
)

func (e ending) isGood() bool { return e == endedWhole || e == endedUnsaid }

func endingOf(reason string) ending {
	name, _, _ := strings.Cut(strings.ToLower(reason), ":")
	for meaning, names := range providers().Endings {
		if slices.Contains(names, strings.TrimSpace(name)) {
			return meaning
		}
	}
	return endedBroken
}

// laterReason returns the finish reason that stands once another has come.
// Proxies close every stream with "stop", which must not hide a cut.
func laterReason(before, now string) string {
	if !endingOf(before).isGood() || before != "" && endingOf(now) == endedUnsaid {
		return before
	}
	return now
}

// addRefusal takes what an OpenAI format holds in a field for refusals, if anything.
func (d *decoded) addRefusal(words string) {
	if words == "" {
		return
	}
	d.finish = laterReason(d.finish, "refusal")
	d.explanation += words
	d.otherBytes += len(words)
}

// conclude judges a complete reply by why it ended, and marks it if it is cut or
// refused. outputCap is the request's, or 0. It returns nil for a reply that stands.
func (d *decoded) conclude(outputCap int64) *Error {
	stopped := fmt.Sprintf("the reply stopped part-way, for the reason %q", d.finish)
	switch endingOf(d.finish) {
	case endedUnsaid:
		d.reply.Unconfirmed = len(d.reply.Calls) == 0
		fallthrough
	case endedWhole:
		// Some servers call a reply complete that ran into the cap.
		d.reply.Cut = outputCap > 0 && d.reply.Usage.OutputTokens == outputCap
	case endedCut:
		d.reply.Cut = true
	case endedRefused:
		d.reply.Cut = true
		d.reply.Refusal = cmp.Or(d.explanation, stopped)
	case endedOverflow:
		return newError(overflow, stopped)
	case endedSlip:
		return newError(slip, stopped)
	case endedBroken:
		return &Error{kind: temporary, problem: problem.Problem{Cause: stopped}}
	}
	return nil
}

// restarted is the failure of a stream that begins a second reply, as a proxy's does
// when it has lost its server. What had come would run into what follows.
func restarted() *Error {
	return &Error{kind: temporary, problem: problem.Problem{Cause: "the stream started over in the middle of a reply"}}
}
