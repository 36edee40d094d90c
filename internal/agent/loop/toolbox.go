package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/worktree"
)

const (
	maxResultBytes   = 24 << 10
	maxCallsPerReply = 100
	maxSameCall      = 3
)

// Tool is one thing that a model can do.
type Tool struct {
	Spec model.Tool
	// Writes says that the tool's purpose is to change a file.
	Writes bool
	// Run returns the result. Its error goes to the model too, unless it is a [BrokenError].
	Run func(ctx context.Context, use Use) (string, error)
	// Prepare may be nil. It runs before the calls of each reply, whichever tools they are for.
	Prepare func()
	// Subject may be nil. It picks from a call's arguments what the call is about, such as a path.
	Subject func(arguments string) string
}

// Use is one call of a tool.
type Use struct {
	Arguments string // as the model wrote them
	Round     *Round
	Limit     int // the bytes that the result should fit in
}

// BrokenError is a failure of the machinery under a tool. It ends the run with Err.
type BrokenError struct{ Err error }

func (e BrokenError) Error() string { return e.Err.Error() }

// Toolbox runs the tool calls of one round.
type Toolbox struct {
	task  *worktree.Task
	tools []Tool
	log   *Transcript
	round *Round
	limit int

	// These count how often each call has given the same result. Looking again is
	// no loop once a file has changed, but writing the same again always is.
	looks, writes map[outcome]int
}

type outcome struct{ tool, arguments, result string }

// NewToolbox returns a Toolbox whose results take about limit bytes each, at most.
func NewToolbox(role Role, log *Transcript, r *Round, limit int) *Toolbox {
	t := &Toolbox{task: role.Task, tools: role.Tools, log: log, round: r, looks: map[outcome]int{}, writes: map[outcome]int{}}
	t.fit(limit)
	return t
}

func (t *Toolbox) fit(limit int) { t.limit = max(min(limit, maxResultBytes), MinRoom) }

// RunAll gives every call a result. cut says that the calls are from an unfinished reply.
func (t *Toolbox) RunAll(ctx context.Context, calls []model.Call, cut bool) ([]model.Result, error) {
	for _, tool := range t.tools {
		if tool.Prepare != nil {
			tool.Prepare()
		}
	}
	var results []model.Result
	for i, call := range calls {
		description := describe(t.tools, call)
		t.log.call(call, description)
		t.round.Calls = append(t.round.Calls, description)
		var output string
		var err error
		switch {
		case cut:
			err = errors.New("not run, because your reply was cut off at the output limit. Make smaller edits, one at a time")
		case i >= maxCallsPerReply:
			err = fmt.Errorf("not run: one reply may hold %d calls", maxCallsPerReply)
		case t.round.GaveUp != "":
			err = errors.New("not run: you have given up")
		default:
			output, err = t.run(ctx, call)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if broken, ok := errors.AsType[BrokenError](err); ok {
			return nil, broken.Err
		}
		if err != nil {
			output = "Error: " + err.Error()
		}
		result := model.Result{CallID: call.ID, Text: text.Fit(output, t.limit+MinRoom), Failed: err != nil}
		t.log.write(entry{Kind: "result", Tool: call.Name, Text: result.Text, Failed: result.Failed})
		if times := t.count(call, result); times >= maxSameCall {
			t.round.Trouble = fmt.Sprintf("the same call (%s) gave the same result %d times", description, maxSameCall)
		}
		results = append(results, result)
	}
	return results, nil
}

func (t *Toolbox) run(ctx context.Context, call model.Call) (string, error) {
	tool := find(t.tools, call.Name)
	if tool.Run == nil {
		var names []string
		for _, known := range t.tools {
			names = append(names, known.Spec.Name)
		}
		return "", fmt.Errorf("there is no tool %q. The tools are %s", text.Fit(call.Name, 80), strings.Join(names, ", "))
	}
	before := t.task.Snapshot()
	output, err := tool.Run(ctx, Use{Arguments: call.Arguments, Round: t.round, Limit: t.limit})
	if !t.task.Snapshot().Equal(before) {
		clear(t.looks)
	}
	return output, err
}

// count records a call's result, and returns how often the call has given it.
func (t *Toolbox) count(call model.Call, result model.Result) int {
	counts := t.looks
	if wrote(t.tools, call, result) {
		counts = t.writes
	}
	key := outcome{call.Name, call.Arguments, Stable(result.Text)}
	counts[key]++
	return counts[key]
}

// find returns the zero Tool if none has that name.
func find(tools []Tool, name string) Tool {
	if i := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Spec.Name == name }); i >= 0 {
		return tools[i]
	}
	return Tool{}
}

// wrote reports whether a call was a write that worked.
func wrote(tools []Tool, call model.Call, result model.Result) bool {
	return find(tools, call.Name).Writes && !result.Failed
}

// describe names a call in one short line.
func describe(tools []Tool, call model.Call) string {
	subject := ""
	if tool := find(tools, call.Name); tool.Subject != nil {
		subject = tool.Subject(call.Arguments)
	}
	return text.FitLine(call.Name+" "+subject, 120)
}
