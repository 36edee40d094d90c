package model

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coderunner/code-runner/internal/problem"
)

const (
	// maxPingedTimeouts bounds, in idle timeouts, how long pings alone count as progress.
	maxPingedTimeouts = 12
	// hiddenTokensPerSecond is a rough figure for a model that works while its server only pings.
	hiddenTokensPerSecond = 50
)

const fixFormat = "check that api is the format that the server speaks"

// attempt is one request on its way, and as much of its reply as has come.
type attempt struct {
	decoder   decoder
	raw       bytes.Buffer
	outputCap int64 // the request's, or 0

	delivered atomic.Bool // the whole request has gone out
	accepted  bool        // the server has answered with status 200
	abandoned bool        // we hung up

	idle        *time.Timer
	idleTimeout time.Duration
	wrote       time.Time     // the last output, or the start
	heard       time.Time     // the last progress, which may be a ping
	silence     time.Duration // for which the model worked while its server only pinged
}

func newAttempt(d decoder, idleTimeout time.Duration, onIdle func()) *attempt {
	now := time.Now()
	return &attempt{decoder: d, idleTimeout: idleTimeout, idle: time.AfterFunc(idleTimeout, onIdle), wrote: now, heard: now}
}

// take is for each event of the reply. A nil one is a comment.
func (a *attempt) take(data []byte) (err error) {
	output := false
	if data != nil {
		output, err = a.decoder.event(data)
	}
	switch {
	case output:
		a.wrote = time.Now()
	case a.decoder.working() && time.Since(a.wrote)/maxPingedTimeouts < a.idleTimeout:
		a.silence += time.Since(a.heard)
	default:
		return err
	}
	a.heard = time.Now()
	a.idle.Reset(a.idleTimeout)
	return err
}

// finish takes the error with which the response ended, if any. It returns the
// reply so far, and the failure unless the reply stands.
func (a *attempt) finish(err error) (decoded, *Error) {
	result := a.decoder.result()
	failure, explained := errors.AsType[*Error](err)
	switch {
	case explained:
		result.otherBytes += failure.said.output
	case result.complete:
		failure = result.conclude(a.outputCap)
	case a.abandoned:
		failure = &Error{kind: temporary, problem: problem.Problem{Cause: fmt.Sprintf("no output for %s", a.idleTimeout), Fix: "raise idle_timeout if the model is that slow"}}
	case err != nil:
		failure = transportError(err)
	case bytes.HasPrefix(a.raw.Bytes(), []byte("{")) && result.outputBytes() == 0: // an error in a shape of its own
		failure = serverError(0, a.raw.Bytes())
		failure.problem.Fix = cmp.Or(failure.problem.Fix, fixFormat)
	default:
		failure = &Error{kind: temporary, problem: problem.Problem{Cause: "the reply ended before its closing event", Fix: fixFormat}}
	}
	return result, failure
}

// billable reports whether the model may have worked on the request, whatever came back.
func (a *attempt) billable(result decoded, failure *Error) bool {
	switch {
	case result.complete, result.outputBytes() > 0, result.reply.Usage.InputTokens > 0, a.silence > 0, failure.kind == slip:
		return true
	case failure.kind != temporary || !a.accepted && !a.delivered.Load():
		return false
	}
	turnedAway := failure.response != nil || failure.said.words != ""
	heldLong := time.Since(a.wrote) >= a.idleTimeout/10 // as by a proxy that gave up waiting for the model
	return heldLong || !turnedAway && (a.accepted || a.abandoned)
}

// hiddenTokens guesses what the model wrote while its server only pinged.
func (a *attempt) hiddenTokens() int64 {
	most := cmp.Or(a.outputCap, int64(providers().OutputCap.Most))
	return min(int64(a.silence.Seconds()*hiddenTokensPerSecond), most)
}
