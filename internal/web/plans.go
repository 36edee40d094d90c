package web

import (
	"context"
	"net/http"

	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/text"
)

// mostPlans is how many plans the list has.
const mostPlans = 200

// planRow is a plan in a list.
type planRow struct {
	Plan       execute.Recorded
	CanDismiss bool
}

// Asks returns the first question that takes an answer, or "".
func (r planRow) Asks() string {
	for _, q := range r.Plan.Questions {
		if q.ID != "" {
			return q.Question
		}
	}
	if len(r.Plan.Failed) > 0 {
		return "Try again or skip what has failed: task " + text.List(r.Plan.Failed) + "."
	}
	return ""
}

// Badge is the plan's state by its last run.
func (r planRow) Badge() badge {
	return planBadge(r.Plan.Running, r.Plan.Outcome, r.Asks() != "", len(r.Plan.Answers) > 0)
}

func planBadge(isRunning bool, outcome execute.Outcome, asks, isAnswered bool) badge {
	switch {
	case isRunning:
		return badge{"busy", "Running"}
	case outcome == execute.GoalAchieved:
		return badge{"good", "Achieved"}
	case asks:
		return badge{"warn", "Asks you"}
	case isAnswered:
		return badge{"warn", "Answered"}
	case outcome == "", outcome == execute.InsufficientEvidence:
		return badge{"warn", "Unfinished"}
	}
	return badge{"bad", "Fell short"}
}

// listPlans returns the catalog's plans, less the answers that an edit has made lapse.
func (s *Server) listPlans(ctx context.Context) []execute.Recorded {
	plans := s.catalog.List()
	for i := range plans {
		if !plans[i].AnswersMayHaveLapsed() {
			continue
		}
		now, err := s.planSnapshots.of(ctx, &plans[i], s.options.Config)
		if err == nil { // the plan's own page says why it cannot be read
			plans[i].KeepAnswers(now.Answers)
		}
	}
	return plans
}

type plansPage struct {
	frame
	Plans []planRow
	Count int
}

func (s *Server) plans(w http.ResponseWriter, r *http.Request) error {
	page := plansPage{frame: frame{Title: "Plans", Section: "plans"}}
	all := s.listPlans(r.Context())
	page.Count = len(all)
	for _, p := range all[:min(len(all), mostPlans)] {
		page.Plans = append(page.Plans, planRow{Plan: p})
	}
	return render(w, r, http.StatusOK, "plans", page)
}
