package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/model"
)

const (
	maxResultBytes   = 24 << 10
	maxCallsPerReply = 100
	maxSameCall      = 3
)

var writingTools = []string{"write_file", "edit_file", "delete_file"}

// brokenError is a failure of the machinery under a tool. Any other error is the model's to deal with.
type brokenError struct{ error }

// toolbox runs the tool calls of one round.
type toolbox struct {
	*attempt
	round *round
	limit int // bytes in one result

	// How often each call has given the same result. Looking again is no
	// loop once a file has changed, but writing the same again always is.
	looks, writes map[[3]string]int
}

func newToolbox(a *attempt, r *round, limit int) *toolbox {
	return &toolbox{attempt: a, round: r, limit: max(min(limit, maxResultBytes), minRoom),
		looks: map[[3]string]int{}, writes: map[[3]string]int{}}
}

// runAll gives every call a result. cut says that the calls are from an unfinished reply.
func (t *toolbox) runAll(ctx context.Context, calls []model.Call, cut bool) ([]model.Result, error) {
	var results []model.Result
	for i, call := range calls {
		t.log.call(call)
		t.round.calls = append(t.round.calls, describe(call))
		var text string
		var err error
		switch {
		case cut:
			err = errors.New("not run, because your reply was cut off at the output limit. Make smaller edits, one at a time")
		case i >= maxCallsPerReply:
			err = fmt.Errorf("not run: one reply may hold %d calls", maxCallsPerReply)
		case t.round.gaveUp != "":
			err = errors.New("not run: you have given up")
		default:
			text, err = t.run(ctx, call)
		}
		var broken brokenError
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if errors.As(err, &broken) {
			return nil, broken.error
		} else if err != nil {
			text = "Error: " + err.Error()
		}
		result := model.Result{CallID: call.ID, Text: head(text, t.limit+minRoom), Failed: err != nil}
		t.log.write(entry{Kind: "result", Tool: call.Name, Text: result.Text, Failed: result.Failed})
		t.watchForLoop(call, result)
		results = append(results, result)
	}
	return results, nil
}

func (t *toolbox) run(ctx context.Context, call model.Call) (string, error) {
	args, err := readArguments(call)
	if err != nil {
		return "", err
	}
	switch call.Name {
	case "read_file":
		return t.readFile(args)
	case "list_files":
		return t.listFiles(args.Glob)
	case "search":
		return t.search(ctx, args)
	case "write_file":
		return t.writeFile(ctx, args)
	case "edit_file":
		return t.editFile(ctx, args)
	case "delete_file":
		return t.deleteFile(ctx, args.Path)
	case "run_command":
		return t.runCommand(ctx, args.Command)
	default: // give_up
		t.round.gaveUp = cmp.Or(oneLine(args.Reason, 1000), "it gave no reason.")
		return "The task has ended.", nil
	}
}

// watchForLoop ends the round of a model that keeps making the same call.
func (t *toolbox) watchForLoop(call model.Call, result model.Result) {
	counts, key := t.looks, [3]string{call.Name, call.Arguments, incidental.ReplaceAllString(result.Text, "")}
	if slices.Contains(writingTools, call.Name) && !result.Failed {
		counts = t.writes
	}
	if counts[key]++; counts[key] >= maxSameCall {
		t.round.trouble = fmt.Sprintf("the same call (%s) gave the same result %d times", describe(call), maxSameCall)
	}
}
