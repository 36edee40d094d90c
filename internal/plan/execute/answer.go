package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
)

// The choices that answer a question about a task.
const (
	Approve = "approve"
	Retry   = "retry"
	Skip    = "skip"
	Note    = "note:" // and then the text
)

// Answer is a person's reply to the question with an id: a task's, or a blocker's.
type Answer struct {
	ID     string `json:"id"`
	Choice string `json:"choice"`
	// Effect says what the next run will do about it.
	Effect string `json:"effect"`
	// OnHost is the text that it lets run outside the sandbox.
	OnHost []string `json:"on_host,omitempty"`
}

// TakeAnswers puts answers on record for the next run, and returns them with their
// effects. If any is refused, none is taken.
func TakeAnswers(ctx context.Context, p *plan.Plan, o Options, answers []Answer) ([]Answer, error) {
	r, unlock, err := claimForAnswers(p, o)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return r.takeAnswers(ctx, p, answers)
}

func claimForAnswers(p *plan.Plan, o Options) (_ *run, unlock func(), err error) {
	r, err := newRun(p, o)
	if err != nil {
		return nil, nil, err
	}
	unlock, err = r.progress.claim()
	if err != nil {
		return nil, nil, err
	}
	r.adoptRecordedRoot()
	r.use(r.progress.applyTo(p))
	return r, unlock, nil
}

func (r *run) takeAnswers(ctx context.Context, original *plan.Plan, answers []Answer) ([]Answer, error) {
	if faults := r.plan.CheckGraph(r.graph); len(faults) > 0 {
		return nil, fmt.Errorf("line %d: %s", faults[0].Problem.Line, faults[0])
	}
	if err := r.lookAgainIfPassed(ctx, answers); err != nil {
		return nil, err
	}
	report := plan.Validate(r.plan, HostOf(r.options.Config))
	answers = slices.Clone(answers)
	var writes []func() error
	for i, a := range answers {
		effect, write, err := r.consider(ctx, a, report)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.ID, err)
		}
		answers[i].Effect, answers[i].OnHost = effect, r.approvedBy(ctx, a)
		writes = append(writes, write)
	}
	for _, write := range writes {
		if err := write(); err != nil {
			return nil, err
		}
	}
	r.use(r.progress.applyTo(original))
	return answers, r.noteAnswers(answers)
}

// lookAgainIfPassed asks git before an answer is refused for a task that has passed, since a person may have undone its work.
func (r *run) lookAgainIfPassed(ctx context.Context, answers []Answer) error {
	if slices.ContainsFunc(answers, func(a Answer) bool { return r.progress.record(a.ID).Status == Passed }) {
		return r.survey(ctx)
	}
	return nil
}

// approvedBy returns the text that an answer lets run on the host.
func (r *run) approvedBy(ctx context.Context, a Answer) []string {
	t := r.graph.Task(a.ID)
	if t == nil || !strings.EqualFold(strings.TrimSpace(a.Choice), Approve) {
		return nil
	}
	return cmp.Or(r.requestOf(ctx, t), &request{}).question.OnHost
}

const skipEffect = "it will not run, and does not count, until it is edited or retried"

// consider checks an answer, and returns what it does and the write that does it.
func (r *run) consider(ctx context.Context, a Answer, report *plan.Report) (effect string, write func() error, err error) {
	choice := strings.TrimSpace(a.Choice)
	if i := slices.IndexFunc(r.plan.Blockers, func(b plan.Blocker) bool { return b.ID == a.ID }); i >= 0 {
		return r.answerBlocker(r.plan.Blockers[i], choice)
	}
	t := r.graph.Task(a.ID)
	if t == nil {
		return "", nil, errors.New("the plan has no task or open blocker of that id; `code-runner plan assess` lists the questions")
	}
	if r.isDone(ctx, t) {
		return "", nil, fmt.Errorf("the task has passed, so it asks nothing; `code-runner plan run --redo %s` does it again", t.ID)
	}
	r.marked[t.ID] = t.Done
	word, note, _ := strings.Cut(choice, ":")
	switch {
	case strings.EqualFold(choice, Approve):
		return r.approve(ctx, t, report)
	case strings.EqualFold(choice, Retry):
		return "it will be tried again", func() error { return r.retry(t) }, nil
	case strings.EqualFold(choice, Skip):
		return skipEffect, func() error { return r.drop(t) }, nil
	case !strings.EqualFold(word+":", Note):
		return "", nil, fmt.Errorf("%.60q is not a choice; answer approve, retry, skip or note:TEXT", choice)
	case strings.TrimSpace(note) == "":
		return "", nil, errors.New("the note is empty; write it as note:TEXT")
	case t.CallsNoModel():
		return "", nil, errors.New("the task calls no model, so nobody would read a note; edit its command, or answer retry or skip")
	}
	return "it will be tried again, and its model told this", func() error { return r.addNote(t, strings.TrimSpace(note)) }, nil
}

// isDone reports whether a task stands as passed, by a run or by its mark.
func (r *run) isDone(ctx context.Context, t *plan.Task) bool {
	rec := r.progress.record(t.ID)
	if rec.Status != Passed {
		return t.Done && !rec.Overruled
	}
	return !r.isUnticked(t) && r.currentEvidence(ctx, t).Status == Passed
}

func (r *run) answerBlocker(blocker plan.Blocker, answer string) (effect string, write func() error, err error) {
	if answer == "" {
		return "", nil, fmt.Errorf("the answer is empty; the blocker is %.200q", blocker.Text)
	}
	return "the blocker is settled, and each task's model is told the answer", func() error {
		return r.progress.edit(func(h *header) {
			h.Settled = append(h.Settled, settlement{Blocker: blocker.Text, Answer: answer})
		})
	}, nil
}

// approve grants a task's request, or else makes its correction.
func (r *run) approve(ctx context.Context, t *plan.Task, report *plan.Report) (effect string, write func() error, err error) {
	if asked := r.requestOf(ctx, t); asked != nil {
		return asked.effect, asked.grant, r.isDue(ctx, t)
	}
	correction := report.Corrections[t.ID]
	if rec := r.progress.record(t.ID); correction == nil && rec.Digest == r.digest(t) {
		correction = rec.Correction
	}
	amendment := orchestrate.Approve(t, correction)
	if amendment == nil {
		return "", nil, errors.New("no correction, revision or command of the task waits for approval; answer retry, skip or note:TEXT")
	}
	return "it will run as " + amendment.Describe(), func() error {
		return r.progress.edit(func(h *header) { h.Amendments = append(h.Amendments, *amendment) })
	}, nil
}

// retry lets a task that failed start afresh, with new tests and no planner's advice. The next run tries it anyway.
func (r *run) retry(t *plan.Task) error {
	rec := r.progress.record(t.ID)
	switch {
	case rec.Status == Passed || rec.Dropped:
		return r.redo(t)
	case rec.Status == Failed:
		rec.Tests, rec.WithoutTests = nil, false
		return cmp.Or(r.forgetAdvice(t), r.progress.save(rec))
	}
	return nil
}

func (r *run) addNote(t *plan.Task, note string) error {
	if err := r.retry(t); err != nil {
		return err
	}
	rec := r.progress.record(t.ID)
	if rec.Digest != r.digest(t) && len(rec.Steps) == 0 {
		rec = r.nextRecord(t)
		rec.Status = Pending
	}
	rec.Guidance = append(slices.Clip(rec.Guidance), note)
	return r.progress.save(rec)
}

// drop keeps what a review found, since the tasks after it now run.
func (r *run) drop(t *plan.Task) error {
	old := r.progress.record(t.ID)
	if err := r.takeBack(t, r.nextRecord(t)); err != nil {
		return err
	}
	rec := r.progress.record(t.ID)
	rec.Dropped = true
	rec.Steps = old.Steps // so that the next run ends a job that is still on the fleet
	rec.Evidence = Evidence{Status: Skipped, Why: "a person chose to skip it", Answer: old.Answer}
	return r.progress.save(rec)
}
