package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// mostTasks is how many of a plan's tasks a page lists. Of more, it lists those that have not passed first.
const mostTasks = 500

type planPage struct {
	frame
	Alerts      []alert
	Recorded    execute.Recorded
	Badge       badge
	RunAgain    string // the command
	IsDismissed bool

	// These are empty if the plan's file cannot be read.
	Goal    string
	Closure *execute.Closure
	Asks    []execute.Ask
	Answers []execute.TakenAnswer
	Tasks   []task
	Count   int // of all the tasks
	Passed  int
	Spent   proto.Usage
	Graph   *graph // nil if the plan is too large to draw
}

// task is one of a plan's tasks as it stands.
type task struct {
	ID, Title string
	Badge     badge
	Evidence  execute.Evidence
	DependsOn []string
	Doing     string // the last event of its job, while that runs
	PullURL   string
}

// Href leads to the task's latest job, or to its line in the list if it has had none.
func (t task) Href() string {
	if jobs := t.Evidence.Jobs; len(jobs) > 0 {
		return "/jobs/" + jobs[len(jobs)-1]
	}
	return "#task-" + t.ID
}

func (s *Server) findPlan(r *http.Request) (*execute.Recorded, error) {
	for _, p := range s.catalog.List() {
		if p.Key == r.PathValue("key") {
			return &p, nil
		}
	}
	return nil, &refusal{Status: http.StatusNotFound, Title: "There is no such plan", Advice: "Its run directory may have been removed."}
}

// loadPlan reads a plan as its last run did.
func loadPlan(ctx context.Context, p *execute.Recorded) (*plan.Plan, error) {
	options := planfile.Options{Gate: p.Reading.Gate, WriteTests: p.Reading.WriteTests}
	return planfile.Load(p.Plan, options.WithTestsOf(ctx, p.Root))
}

func (s *Server) plan(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	recorded, err := s.findPlan(r)
	if err != nil {
		return err
	}
	snapshot, err := s.options.Board.Snapshot(ctx, fleetWait)
	if err != nil {
		return err
	}
	page := planPage{
		frame: frame{Title: fit(200, recorded.Title), Section: "plans"}, Recorded: *recorded, Badge: planRow{Plan: *recorded}.Badge(),
		RunAgain: s.options.Commands.Repeat(slices.Concat([]string{"plan", "run", recorded.Plan}, recorded.Flags)...),
	}
	page.IsDismissed = s.dismissals()[planMark(recorded)]
	if recorded.Running {
		page.Alerts = s.alerts(snapshot)
	}
	now, err := s.planSnapshots.of(ctx, recorded, s.options.Config)
	if err != nil {
		page.Alerts = append(page.Alerts, alert{"bad", "The plan cannot be read as it is now", text.Sentence(err.Error())})
	} else {
		page.add(now, snapshot)
	}
	return render(w, r, http.StatusOK, "plan", page)
}

func (p *planPage) add(now *execute.Snapshot, snapshot *service.Snapshot) {
	p.Goal = now.Plan.Goal
	p.Closure = now.Closure
	p.Answers = now.Answers
	jobs := unendedJobs(snapshot)
	tasks := map[string]task{}
	for _, t := range now.Plan.Tasks {
		shown := taskOf(t, now, jobs)
		tasks[t.ID] = shown
		p.Tasks = append(p.Tasks, shown)
		p.Spent = p.Spent.Add(shown.Evidence.Usage)
		if shown.Evidence.Status == execute.Passed {
			p.Passed++
		}
	}
	p.Count = len(p.Tasks)
	if p.Count > mostTasks {
		slices.SortStableFunc(p.Tasks, func(a, b task) int { return cmp.Compare(taskRanks[a.Evidence.Status], taskRanks[b.Evidence.Status]) })
		p.Tasks = p.Tasks[:mostTasks]
	}
	p.Graph = drawGraph(now.Plan, tasks)
	if p.Closure == nil {
		return
	}
	for _, ask := range now.Asks {
		if ask.ID != "" || ask.Task == "" || p.Closure.Outcome == execute.WrongPlan { // the others only ask for another run
			p.Asks = append(p.Asks, ask)
		}
	}
	takesAnswer := func(ask execute.Ask) bool { return ask.ID != "" }
	p.Badge = planBadge(false, p.Closure.Outcome, slices.ContainsFunc(p.Asks, takesAnswer), len(p.Answers) > 0)
}

var taskRanks = map[execute.Status]int{execute.Failed: -4, execute.Running: -3, execute.Blocked: -2, execute.Pending: -1}

var taskBadges = map[execute.Status]badge{
	execute.Pending: {"idle", "Pending"}, execute.Running: {"busy", "Running"}, execute.Passed: {"good", "Passed"},
	execute.Failed: {"bad", "Failed"}, execute.Blocked: {"warn", "Blocked"}, execute.Skipped: {"idle", "Skipped"},
}

func taskOf(t *plan.Task, now *execute.Snapshot, unended map[string]*service.JobStatus) task {
	e := now.Tasks[t.ID]
	shown := task{ID: t.ID, Title: cmp.Or(t.Title, t.ID), Badge: taskBadges[e.Status], Evidence: e, DependsOn: t.DependsOn, PullURL: pullURL(e.PullRequest)}
	switch {
	case e.Status == execute.Passed && e.NotProved:
		shown.Badge = badge{"warn", "Not proved"}
	case e.Status == execute.Running && now.Closure != nil: // in a process that has gone
		shown.Badge = badge{"warn", "Stopped"}
	}
	for _, jobID := range e.Jobs {
		job := unended[jobID]
		if job == nil {
			continue
		}
		shown.Badge = badgeOf(job)
		shown.Evidence.Usage = shown.Evidence.Usage.Add(spentBy(job))
		shown.Doing = doing(job)
	}
	return shown
}
