package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
)

// Snapshot is where a recorded plan stands now. It holds no output of a command that could see a blind test.
type Snapshot struct {
	Plan *plan.Plan // with its amendments
	// Tasks has each task's evidence. Its Jobs end with one that is under way, if there is one.
	Tasks map[string]Evidence
	// Closure is as [Assess] gives it, and nil while the plan runs.
	Closure *Closure
	// Asks are the closure's questions that have no answer yet, and one for each other task that has failed.
	Asks []Ask
	// Answers are those that wait for the next run, and still hold.
	Answers []TakenAnswer
}

// Ask is a question, and the key by which an answer is tied to its very words.
type Ask struct {
	Question
	Key string
}

const withheld = "What it printed is not shown here, as that may quote a blind test. The plan's summary in a terminal has it."

// Options returns those with which the plan's progress is found.
func (rec *Recorded) Options(cfg *config.Config) Options {
	return Options{Config: cfg, Cwd: rec.Root, RunDir: rec.RunDir}
}

// Snapshot looks at the plan, which the caller has read as rec says. Like [Assess], it runs nothing and stores no progress.
func (rec *Recorded) Snapshot(ctx context.Context, p *plan.Plan, cfg *config.Config) (*Snapshot, error) {
	r, err := inspect(p, rec.Options(cfg))
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Plan: r.plan}
	if rec.Running {
		s.Tasks = r.assess(ctx, &plan.Report{}, nil).Evidence
	} else {
		s.Closure, err = r.closureFromEvidence(ctx)
		if err != nil {
			return nil, err
		}
		s.Tasks = s.Closure.Evidence
	}
	for id, e := range s.Tasks {
		s.Tasks[id] = r.shownEvidence(ctx, r.graph.Task(id), e)
	}
	if s.Closure != nil {
		s.Answers = slices.DeleteFunc(slices.Clone(rec.Answers), func(a TakenAnswer) bool { return a.Subject != r.subjectOf(a.ID) })
		s.Asks = r.asks(ctx, s.Closure, s.Answers)
		s.Closure.Questions = nil
	}
	if ctx.Err() != nil { // git was cut short, so a pass may have been taken on its record
		return nil, context.Cause(ctx)
	}
	return s, nil
}

func (r *run) shownEvidence(ctx context.Context, t *plan.Task, e Evidence) Evidence {
	if e.Status == Running {
		e.Jobs = r.progress.record(t.ID).jobIDs()
	}
	if r.mayQuoteSecrets(ctx, t) {
		e.Output, e.Criteria, e.Facts = "", nil, nil
		if e.Status == Failed {
			e.Why = withheld
		}
	}
	return e
}

// asks words the questions from a closure whose evidence is fit to be shown.
func (r *run) asks(ctx context.Context, c *Closure, answers []TakenAnswer) (asks []Ask) {
	questions := r.questions(ctx, c)
	for _, id := range c.Order {
		isAsked := slices.ContainsFunc(questions, func(q Question) bool { return q.Task == id })
		if c.Evidence[id].Status == Failed && !isAsked && c.Outcome != WrongPlan {
			questions = append(questions, r.failureQuestion(ctx, r.graph.Task(id), c.Evidence[id]))
		}
	}
	for _, q := range unanswered(questions, answers) {
		if t := r.graph.Task(q.Task); t != nil && c.Evidence[t.ID].Why == withheld {
			q.Context = withheld
		}
		words, _ := json.Marshal(q) // its patch was read as JSON
		asks = append(asks, Ask{Question: q, Key: statedir.Key(string(words))})
	}
	return asks
}

// ErrQuestionChanged means that an answer was to other words than the plan now asks.
var ErrQuestionChanged = errors.New("the question has changed, or has been answered, since it was shown; read it again")

// Answer is [TakeAnswers] for one answer, provided that the plan still asks just what the [Ask] with this key did.
func (rec *Recorded) Answer(ctx context.Context, p *plan.Plan, cfg *config.Config, key, choice string) error {
	r, unlock, err := claimForAnswers(p, rec.Options(cfg))
	if err != nil {
		return err
	}
	defer unlock()
	now, err := readRecorded(rec.dir)
	if err != nil {
		return fmt.Errorf("read the plan's progress: %w", err)
	}
	snapshot, err := now.Snapshot(ctx, p, cfg)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(snapshot.Asks, func(ask Ask) bool { return ask.Key == key && ask.ID != "" })
	if at < 0 {
		return ErrQuestionChanged
	}
	if strings.EqualFold(choice, Approve) && len(snapshot.Asks[at].Choices) > 0 && !slices.Contains(snapshot.Asks[at].Choices, Approve) {
		return errors.New("the question shows nothing to approve")
	}
	_, err = r.takeAnswers(ctx, p, []Answer{{ID: snapshot.Asks[at].ID, Choice: choice}})
	return err
}
