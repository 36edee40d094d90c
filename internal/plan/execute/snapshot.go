package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
)

// Standing is where a recorded plan stands now. It holds no output of a command that could see a blind test.
type Standing struct {
	Plan *plan.Plan // with its amendments
	// Tasks has each task's evidence. Its Jobs end with one that is under way, if there is one.
	Tasks map[string]Evidence
	// Closure is as [Assess] gives it, and nil while the plan runs.
	Closure *Closure
	// Asks are the closure's questions that have no answer yet, and one for each other task that has failed.
	Asks []Ask
}

// Ask is a question, and the key by which an answer is tied to its very words.
type Ask struct {
	Question
	Key string
}

const withheld = "What it printed is not shown here, as that may quote a blind test. `code-runner plan assess` shows it."

// Options returns those with which the plan's progress is found.
func (rec *Recorded) Options(cfg *config.Config) Options {
	return Options{Config: cfg, Cwd: rec.Root, RunDir: rec.RunDir}
}

// Standing looks at the plan, which the caller has read as rec says. It runs nothing and changes nothing.
func (rec *Recorded) Standing(ctx context.Context, p *plan.Plan, cfg *config.Config) (*Standing, error) {
	r, err := inspect(p, rec.Options(cfg))
	if err != nil {
		return nil, err
	}
	s := &Standing{Plan: r.plan}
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
		r.withholdGate(s.Closure)
		s.Asks = rec.asks(ctx, r, s.Closure)
		s.Closure.Questions = nil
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

// withholdGate drops the output of the last gate if that has seen hidden files.
func (r *run) withholdGate(c *Closure) {
	hides := slices.ContainsFunc(r.plan.Tasks, func(t *plan.Task) bool { return len(t.Job.Hidden) > 0 })
	if c.Gate != nil && hides {
		gate := *c.Gate
		gate.Output = withheld
		c.Gate = &gate
	}
}

// asks words the questions from a closure whose evidence is fit to be shown.
func (rec *Recorded) asks(ctx context.Context, r *run, c *Closure) (asks []Ask) {
	questions := r.questions(ctx, c)
	for _, id := range c.Order {
		isAsked := slices.ContainsFunc(questions, func(q Question) bool { return q.Task == id })
		if c.Evidence[id].Status == Failed && !isAsked && c.Outcome != WrongPlan {
			questions = append(questions, failureQuestion(r.graph.Task(id), c.Evidence[id]))
		}
	}
	for _, q := range rec.unanswered(questions) {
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
	standing, err := now.Standing(ctx, p, cfg)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(standing.Asks, func(ask Ask) bool { return ask.Key == key && ask.ID != "" })
	if at < 0 {
		return ErrQuestionChanged
	}
	_, err = r.takeAnswers(ctx, []Answer{{ID: standing.Asks[at].ID, Choice: choice}})
	return err
}
