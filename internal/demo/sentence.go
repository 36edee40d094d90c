package demo

import (
	"context"
	"errors"

	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/proto"
)

// draftAndRun does what the do command does with a scene's sentence.
func (d *demo) draftAndRun(ctx context.Context, scene scene) (*proto.Result, error) {
	if d.model != nil {
		err := errors.Join( // of two scripts that match, the later one answers
			d.sample.script(d.model, scene.task, scene.sentence),
			d.sample.scriptDraft(d.model, proto.RoleTests, scene.sentence),
			d.sample.scriptDraft(d.model, proto.RoleBlindTests, scene.sentence),
		)
		if err != nil {
			return nil, err
		}
	}
	asked, err := request.New(ctx, d.sample.repo(), request.Words{Text: scene.sentence}, request.Options{Apply: true})
	if err != nil {
		return nil, err
	}
	asked.Task.TaskID = scene.task
	execution, err := asked.Begin(d.options.Config.StateDir, d.jobs)
	if err != nil {
		return nil, err
	}
	defer execution.Close()
	execution.Show = func(doing string) (func(proto.Event), func()) {
		d.say("%s", doing)
		return d.options.Progress()
	}

	draft, err := drafting.Write(ctx, execution, asked.Task, drafting.Options{Scope: asked.Scope})
	if err != nil || draft.Stopped != nil {
		return draft.Stopped, err
	}
	return execution.Job(ctx, "change", draft.Job)
}
