package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// play returns once every job and plan is in its state. stop ends the plan that is still running.
func (n night) play(ctx context.Context) (stop func(), err error) {
	n.say("Running a night's jobs and plans...")
	local, err := service.OpenLocal(n.options.Config, n.options.Logger)
	if err != nil {
		return func() {}, err
	}
	scenes, sceneCtx := errgroup.WithContext(ctx)
	for _, scene := range []func(context.Context) error{
		n.ending("price", ""), n.ending("shipping", ""), n.ending("slug", ""),
		n.ending("coupon", proto.ReasonBlindTestsFailed), n.ending("vat", proto.ReasonAllowlistTooNarrow), n.ending("question", proto.ReasonNoContract),
		n.retried, n.refusedKey, n.cancelled, n.killed, n.running, n.unserved, n.lined,
		n.plan(local, "baskets", "", execute.GoalAchieved), n.plan(local, "gift-cards", "codes", execute.PartiallyAchieved),
	} {
		scenes.Go(func() error { return scene(sceneCtx) })
	}
	if err := scenes.Wait(); err != nil {
		return func() {}, err
	}
	return n.runningPlan(ctx, local)
}

// script has the model answer a prompt with the rounds under replies/<task>, after any that are given.
func (n night) script(task, prompt string, rounds ...scripted.Round) error {
	for i := 1; hostpath.Exists(n.path("replies", task, strconv.Itoa(i))); i++ {
		calls, err := n.sample.writes("replies/"+task, strconv.Itoa(i))
		if err != nil {
			return err
		}
		rounds = append(rounds, scripted.Round{Calls: calls, Text: "I have changed " + fmt.Sprint(calls[0].Args["path"]) + "."})
	}
	n.model.Script(prompt, rounds...)
	return nil
}

// job scripts a task's model, and returns its job.
func (n night) job(task string, first ...scripted.Round) ([]byte, error) {
	text, err := os.ReadFile(n.path("jobs", task+".yaml"))
	if err != nil {
		return nil, err
	}
	job := jobfile.Read(text).Job
	if err := n.script(task, job.Prompt, first...); err != nil {
		return nil, err
	}
	return jobfile.ToJSON(text, map[string]any{"task_id": task, "cwd": n.path(job.Cwd), "timeout_seconds": int(longest.Seconds())})
}

func (n night) submit(ctx context.Context, task, queue string, first ...scripted.Round) (jobID string, err error) {
	job, err := n.job(task, first...)
	if err != nil {
		return "", err
	}
	return n.jobs.Submit(ctx, service.Job{Text: job, Queue: queue})
}

// run is submit for a job that must end for a reason, which is empty for a pass.
func (n night) run(ctx context.Context, task string, reason proto.Reason, first ...scripted.Round) (jobID string, err error) {
	jobID, err = n.submit(ctx, task, "", first...)
	if err != nil {
		return "", err
	}
	return jobID, n.await(ctx, jobID, reason)
}

func (n night) await(ctx context.Context, jobID string, reason proto.Reason) error {
	result, err := n.jobs.Wait(ctx, jobID, nil)
	if err == nil && result.Reason != reason {
		return endedEarly(result)
	}
	return err
}

func endedEarly(r *proto.Result) error {
	return fmt.Errorf("%w: %s ended as %s %s; `code-runner doctor` may say why. %s", ErrWrongEnding, r.TaskID, r.Status, r.Reason, r.Error)
}

// reach waits until a job has an event of some kind, and leaves it running.
func (n night) reach(ctx context.Context, jobID string, kind proto.EventKind) error {
	waiting, reached := context.WithCancel(ctx)
	defer reached()
	result, _ := n.jobs.Wait(waiting, jobID, func(e proto.Event) {
		if e.Kind == kind {
			reached()
		}
	})
	if result != nil {
		return endedEarly(result)
	}
	return context.Cause(ctx)
}

// thinking is a round that never ends. asked is closed when the model first gets to it.
func thinking() (_ scripted.Round, asked <-chan struct{}) {
	reached := make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	return scripted.Round{Before: func(ctx context.Context) {
		reach()
		<-ctx.Done()
	}}, reached
}

func (n night) ending(task string, reason proto.Reason) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := n.run(ctx, task, reason)
		return err
	}
}

func (n night) retried(ctx context.Context) error {
	jobID, err := n.run(ctx, "stock", proto.ReasonRoundsExhausted)
	if err != nil {
		return err
	}
	retry, err := request.Retry(ctx, n.jobs, request.Earlier{JobID: jobID}, "Keep the count when some are left.", "", request.Options{})
	if err != nil {
		return err
	}
	jobID, err = n.jobs.Submit(ctx, service.Job{Text: retry.Text})
	if err != nil {
		return err
	}
	return n.await(ctx, jobID, "")
}

func (n night) refusedKey(ctx context.Context) error {
	_, err := n.run(ctx, "greeting", proto.ReasonBackendUnavailable, scripted.Round{Status: http.StatusUnauthorized, Text: "this key has expired"})
	return err
}

// start submits a job whose model never answers, and waits until that has been asked.
func (n night) start(ctx context.Context, task string) (jobID string, err error) {
	round, _ := thinking()
	jobID, err = n.submit(ctx, task, "", round)
	if err != nil {
		return "", err
	}
	return jobID, n.reach(ctx, jobID, proto.EventRoundStart)
}

func (n night) running(ctx context.Context) error {
	_, err := n.start(ctx, "search")
	return err
}

func (n night) cancelled(ctx context.Context) error {
	jobID, err := n.start(ctx, "sitemap")
	if err == nil {
		_, err = service.CancelAndWait(ctx, n.jobs, jobID)
	}
	return err
}

func (n night) unserved(ctx context.Context) error {
	_, err := n.submit(ctx, "images", "gpu")
	return err
}

// lined leaves one job in its blind tests at the head of a line, and another behind it.
func (n night) lined(ctx context.Context) error {
	head, err := n.submit(ctx, "version", "")
	if err != nil {
		return err
	}
	if err := n.reach(ctx, head, proto.EventBlindTests); err != nil {
		return err
	}
	next, err := n.submit(ctx, "changelog", "")
	if err != nil {
		return err
	}
	return n.reach(ctx, next, proto.EventWait)
}

// killed runs a job in a process of its own, and kills that while the model thinks.
func (n night) killed(ctx context.Context) error {
	round, asked := thinking()
	job, err := n.job("invoice", round)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.WriteFile(n.path("invoice.json"), job, 0o600); err != nil {
		return err
	}
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	cmd := exec.CommandContext(ctx, self, "run", n.path("invoice.json"), "--config", n.path("config.json"))
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + n.dir, "GIT_CONFIG_NOSYSTEM=1"}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Run() }()
	select {
	case <-asked:
		kill()
		<-ended
		return nil
	case err := <-ended:
		return fmt.Errorf("%w: the job that was to be killed ended first: %w", ErrWrongEnding, err)
	}
}

// runPlan gives any task that has no replies the round that is given.
func (n night) runPlan(ctx context.Context, local *service.Local, name, from string, otherwise scripted.Round) (*execute.Closure, error) {
	p, err := planfile.Load(n.path("plans", name+".yaml"), planfile.Options{})
	if err != nil {
		return nil, err
	}
	for _, t := range p.Tasks {
		switch {
		case t.CallsNoModel():
		case !hostpath.Exists(n.path("replies", t.ID)):
			n.model.Script(t.Job.Prompt, otherwise)
		default:
			if err := n.script(t.ID, t.Job.Prompt); err != nil {
				return nil, err
			}
		}
	}
	return execute.Run(ctx, p, execute.Options{Config: n.options.Config, Local: local, Fleet: n.jobs, Queue: service.DefaultQueue, From: from})
}

func (n night) plan(local *service.Local, name, from string, want execute.Outcome) func(context.Context) error {
	return func(ctx context.Context) error {
		closure, err := n.runPlan(ctx, local, name, from, scripted.Round{})
		if err == nil && closure.Outcome != want {
			return fmt.Errorf("%w: the plan %s ended as %s: %v", ErrWrongEnding, name, closure.Outcome, closure.Errors)
		}
		return err
	}
}

func (n night) runningPlan(ctx context.Context, local *service.Local) (stop func(), err error) {
	round, asked := thinking()
	ended := make(chan error, 1)
	stop = background.Start(ctx, func(ctx context.Context) {
		_, err := n.runPlan(ctx, local, "newsletter", "", round)
		ended <- err
	})
	select {
	case <-asked:
		return stop, nil
	case err := <-ended:
		return stop, errors.Join(fmt.Errorf("%w: the plan that was to keep running has ended", ErrWrongEnding), err)
	}
}
