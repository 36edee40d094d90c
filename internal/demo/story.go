package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

// scene is one job, and how the demo says it will end.
type scene struct {
	task, headline, detail string
	sentence               string // if set, the job is drafted from it
	ending                 ending
}

type ending struct {
	Status           proto.Status
	Reason           proto.Reason
	Landed, Reverted bool
}

const firstSentence = "The ordinal of 11 is 11st, and should be 11th"

var scenes = []scene{{
	task:     "ordinals",
	sentence: firstSentence,
	headline: `code-runner do "` + firstSentence + `" --apply`,
	detail:   "The model writes a test, which is seen to fail, and then blind tests. Its change passes both, and lands with the visible one.",
	ending:   ending{Status: proto.StatusPass, Landed: true},
}, {
	task:     "leap-years",
	headline: "A change that only fits the visible test is reverted",
	detail:   "A person wrote this job. The change gets 1900 right, but the blind test asks about 2000.",
	ending:   ending{Status: proto.StatusFail, Reason: proto.ReasonBlindTestsFailed, Landed: true, Reverted: true},
}, {
	task:     "question",
	headline: "A job that nothing could check is rerouted",
	detail:   "It has no allowlist and no test, so it costs no model call.",
	ending:   ending{Status: proto.StatusPreflightFail, Reason: proto.ReasonNoContract},
}}

func (d *demo) play(ctx context.Context) error {
	var wrong []error
	for i, scene := range scenes {
		d.heading(fmt.Sprintf("%d/%d  %s", i+1, len(scenes), scene.headline))
		d.say("%s", scene.detail)
		result, err := d.submit(ctx, scene)
		if err != nil {
			return err
		}
		if err := d.show(result); err != nil {
			return err
		}
		wrong = append(wrong, d.judge(scene, result))
	}
	history, err := gitIn(d.sample.repo()).Run(ctx, "log", "--format=%h %s", "--abbrev=12")
	if err != nil {
		return err
	}
	d.heading("The sample's main branch now")
	fmt.Fprintln(d.options.Story, indent(history))
	if err := errors.Join(wrong...); err != nil {
		return err
	}
	d.heading("Next")
	d.say("In a repository of your own, run: %s", `code-runner do "what is wrong"`)
	return nil
}

func (d *demo) submit(ctx context.Context, scene scene) (*proto.Result, error) {
	if scene.sentence != "" {
		return d.draftAndRun(ctx, scene)
	}
	job, err := d.sample.job(scene.task)
	if err != nil {
		return nil, err
	}
	if d.model != nil {
		if err := d.sample.script(d.model, scene.task, jobfile.Read(job).Job.Prompt); err != nil {
			return nil, err
		}
	}
	id, err := d.jobs.Submit(ctx, service.Job{Text: job})
	if err != nil {
		return nil, err
	}
	show, stop := d.options.Progress()
	defer stop()
	return d.jobs.Wait(ctx, id, show)
}

func (d *demo) show(result *proto.Result) error {
	if err := d.options.Result(result); err != nil || !result.SourceRollbackApplied {
		return err
	}
	correction, err := json.MarshalIndent(result.CourseCorrection, "", "  ")
	if err != nil {
		return err
	}
	fmt.Fprintln(d.options.Story)
	d.say("The planner gets this course correction, which never quotes the blind test:")
	_, err = fmt.Fprintln(d.options.Story, d.options.Story.Paint(terminal.Dim, indent(string(correction))))
	return err
}

// judge holds a scripted job to its scene. A real model may do better or worse,
// so then only broken machinery counts.
func (d *demo) judge(scene scene, r *proto.Result) error {
	got := ending{Status: r.Status, Reason: r.Reason, Landed: r.SourceCommit != "", Reverted: r.SourceRollbackApplied}
	if got == scene.ending || d.model == nil && r.Status != proto.StatusError {
		return nil
	}
	return fmt.Errorf("%w: %s ended as %+v, not %+v; `code-runner doctor` may say why", ErrWrongEnding, scene.task, got, scene.ending)
}

func (d *demo) heading(text string) {
	fmt.Fprintln(d.options.Story, "\n"+d.options.Story.Paint(terminal.Bold, text))
}

func indent(text string) string {
	return "  " + strings.ReplaceAll(terminal.Clean(text), "\n", "\n  ")
}
